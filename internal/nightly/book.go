package nightly

import (
	"bytes"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// recentDays is how many of the log's last days are a period each.
const recentDays = 8

// block returns the span of the period that a day should be in by now. Older days have longer ones, which are
// aligned powers of two, so that periods only ever join, and their number grows with the logarithm of the log's age.
func (h *History) block(t traits, day episode.Day) Span {
	block := Span{day, day}
	if h.clock == episode.NoClock {
		return block
	}
	edge := episode.DayOf(h.frontier) - recentDays + 1
	if t.Window > 0 {
		edge = h.window(t).From
	}
	for size := episode.Day(2); ; size *= 2 {
		from := day &^ (size - 1)
		if from+size+size/2 > edge {
			return block
		}
		block = Span{from, from + size - 1}
	}
}

// Slot takes the episodes that a pass counts in one span of days. One takes the open rows.
type Slot struct {
	span   Span
	number int
	// base is the period to which the slot adds, if there is one.
	base *Period
	// applied, if not nil, is when the last episode ended that the slot's must follow.
	applied *episode.Moment
	ids     rangeWriter
}

// slotOf returns the slot of a day. Its span is that of the day's period, or else overlaps no other.
func (p *Pass) slotOf(day episode.Day) *Slot {
	// Without a clock every day has a slot. A first update of years does better to learn the clock and start again.
	const maxGuessedSlots = 32
	h := p.history
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var taken []Span
	for _, s := range p.slots {
		if s.span.has(day) {
			return s
		}
		taken = append(taken, s.span)
	}
	if !h.surveyed && len(p.slots) >= maxGuessedSlots {
		p.void.Store(true)
		return p.slots[0]
	}
	s := &Slot{span: h.block(p.traits, day), number: len(p.slots) + 1}
	for _, period := range h.Periods {
		if period.undone != "" {
			continue
		}
		if period.blocked != nil && period.From <= day {
			s.applied = p.renumbered(period.Last)
		}
		if !period.Legacy {
			taken = append(taken, period.Span)
			if period.has(day) {
				s.base = period
			}
		}
	}
	for _, other := range taken {
		if other.To < day {
			s.span.From = max(s.span.From, other.To+1)
		} else {
			s.span.To = min(s.span.To, other.From-1)
		}
	}
	if s.base != nil {
		s.span = s.base.Span
	}
	p.slots = append(p.slots, s)
	return s
}

// page is what one goroutine has entered in a slot.
type page struct {
	slot *Slot
	days map[episode.Day]bool
	// last is the day that was last added to days, and ends spans the days on which episodes ended.
	last episode.Day
	ends Span
	// Of Period, it has Until, Last, Tied and Lossy.
	Period
	// First is when the first episode ended, if their sequence matters.
	First  *episode.Moment
	claims rangeWriter
}

// book takes the entries of one goroutine.
type book struct {
	pass  *Pass
	pages map[*Slot]*page
	byDay map[episode.Day]*page
	// page is that of the last entry, whose day was day.
	page *page
	day  episode.Day

	sorted *spill.Buffer
	// pending waits to see whether the next entry extends it.
	pending    episode.IDRange
	hasPending bool
	key, value []byte
	// earliest is the least order of any entry.
	earliest int64
	probes   []probe
	tiedDays []episode.Day
	// spoilt says that a row without an order has spoilt a whole stream.
	spoilt bool
	err    error
}

// probe is a new episode of a stream that starts after its first step, and so may be the end of the one before.
type probe struct {
	id episode.ID
	// That one ended after from, and not after at.
	from, at int64
	before   episode.IDRange
}

func newBook(p *Pass) book {
	return book{pass: p, pages: map[*Slot]*page{}, byDay: map[episode.Day]*page{}, sorted: p.ids.Buffer(p.SortMemory), earliest: math.MaxInt64}
}

// Enter records an entry, and returns its slot. Close reports any failure.
func (b *book) Enter(e *episode.Entry) *Slot {
	g := b.pageOf(e)
	g.ends = Span{min(g.ends.From, e.Day), max(g.ends.To, e.Day)}
	outside := false
	for _, day := range e.Days {
		if day != g.last {
			g.days[day] = true
			g.last = day
		}
		outside = outside || !g.slot.span.has(day)
	}
	g.Lossy = g.Lossy || e.Late
	g.Tied = g.Tied || e.Tied
	if e.Loose {
		return g.slot
	}
	t := &b.pass.traits
	spoilt := t.cuts() && e.Until == episode.Forever && !e.Open
	b.spoilt = b.spoilt || spoilt
	if (outside || spoilt) && !e.Open && b.err == nil {
		b.err = g.claims.add(b.pass.history.spill, &e.IDRange)
	}
	g.Until = max(g.Until, e.Until)
	b.earliest = min(b.earliest, e.From)
	if t.cuts() {
		b.addPart(e, g.slot)
	} else {
		b.add(&episode.IDRange{ID: e.ID, Until: episode.Forever, Open: e.Open, Origin: originOf(g.slot, e)})
	}
	return g.slot
}

func (b *book) pageOf(e *episode.Entry) *page {
	if e.Open {
		return b.pageIn(b.pass.open)
	}
	if b.page != nil && b.day == e.Day {
		return b.page
	}
	b.day = e.Day
	b.page = b.byDay[e.Day]
	if b.page == nil {
		b.page = b.pageIn(b.pass.slotOf(e.Day))
		b.byDay[e.Day] = b.page
	}
	return b.page
}

func (b *book) pageIn(s *Slot) *page {
	if b.pages[s] == nil {
		b.pages[s] = &page{slot: s, days: map[episode.Day]bool{}, last: always, ends: Span{-always, always}, Period: Period{Until: math.MinInt64}}
	}
	return b.pages[s]
}

// Follows implements episode.Books.
func (b *book) Follows(end *episode.Moment) bool {
	g := b.page
	if g.slot.applied != nil && end.Before(g.slot.applied) {
		g.Lossy = true
		return false
	}
	if g.First == nil || end.Before(g.First) {
		g.First = &episode.Moment{Order: end.Order, OrderKey: bytes.Clone(end.OrderKey), RowRef: end.RowRef}
	}
	if g.Last == nil {
		g.Last = new(*g.First)
	}
	if g.Last.Before(end) {
		*g.Last = episode.Moment{Order: end.Order, OrderKey: bytes.Clone(end.OrderKey), RowRef: end.RowRef}
	}
	return true
}

// The Origin of a range of the pool is below zero, and holds its slot and these bits. That of a period's is its number from one.
const (
	originNewStart = 1 << iota
	originLate
	originSlot
)

func originOf(s *Slot, e *episode.Entry) int {
	origin := s.number * originSlot
	if e.NewStart {
		origin |= originNewStart
	}
	if e.Late {
		origin |= originLate
	}
	return ^origin
}

// addPart adds an episode of an id that can have several. They come in order, and those of one slot make one range.
func (b *book) addPart(e *episode.Entry, s *Slot) {
	t := &b.pass.traits
	next := e.IDRange
	next.Origin = originOf(s, e)
	last := &b.pending
	follows := b.hasPending && last.ID == e.ID
	if follows && last.Origin|originNewStart == next.Origin|originNewStart {
		last.From = min(last.From, e.From)
		last.Last = max(last.Last, e.Last)
		last.Until = max(last.Until, e.Until)
		last.EndedAtFlag = e.EndedAtFlag
		return
	}
	if follows && t.HasOrder && last.Last == e.From {
		b.tiedDays = append(b.tiedDays, slices.Min(e.Days))
	}
	if e.StartsMidEpisode && (e.NewStart || b.pass.removes) {
		from := int64(math.MinInt64)
		if t.Idle > 0 {
			from = e.From - int64(t.Idle) - 1
		}
		if follows && last.Last <= e.From {
			from = max(from, last.Last)
		}
		b.probes = append(b.probes, probe{id: e.ID, from: from, at: e.From})
	}
	if e.TiedStart && e.NewStart && t.HasStep { // its second row may be a copy of the last episode's end
		next.From--
	}
	b.add(&next)
}

func (b *book) add(next *episode.IDRange) {
	if b.hasPending && !b.pass.traits.cuts() && b.pending.Absorb(next) {
		return
	}
	b.flush()
	b.pending = *next
	b.hasPending = true
}

func (b *book) flush() {
	if !b.hasPending || b.err != nil {
		return
	}
	b.key = b.pending.AppendKey(b.key[:0])
	b.value = b.pending.AppendValue(b.value[:0])
	b.err = b.sorted.Add(b.key, b.value)
}

// Close hands on all that the book holds.
func (b *book) Close() error {
	b.flush()
	if b.err != nil {
		return b.err
	}
	return b.sorted.Flush()
}
