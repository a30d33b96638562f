package nightly

import (
	"bytes"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// draftPart is what one goroutine has recorded of a draft.
type draftPart struct {
	draft *Draft
	// Period has the span of the days on which episodes ended, and Until, Last, Tied and Lossy.
	Period
	// days holds the days of the rows, of which lastDay was added last.
	days    map[episode.Day]bool
	lastDay episode.Day
	// first is when the first episode ended, if their sequence matters.
	first       *episode.Moment
	crossingIDs spill.Queue
}

// recorder assigns the episodes of one goroutine to drafts, and records their days and ids.
type recorder struct {
	pass  *Pass
	parts map[*Draft]*draftPart
	byDay map[episode.Day]*draftPart
	// current is the part of the last episode that was not open, which ended on day.
	current *draftPart
	day     episode.Day

	ids    *ledger.IDBuffer
	queues spill.QueueWriter
	// earliest is the least order of any entry.
	earliest  int64
	midStarts []midStart
	tiedDays  []episode.Day
	// droppedStream says that a whole stream is dropped, for a row without an order.
	droppedStream bool
	err           error
}

// midStart is a new episode of a stream that starts after its first step, and so may be the end of the one before.
type midStart struct {
	id episode.ID
	// The one before ended after from, and not after at. The audit sets before to it.
	from, at int64
	before   episode.IDRange
}

func newRecorder(p *Pass) recorder {
	return recorder{
		pass: p, parts: map[*Draft]*draftPart{}, byDay: map[episode.Day]*draftPart{}, earliest: math.MaxInt64,
		ids: p.ids.Buffer(p.SortMemory), queues: spill.QueueWriter{Store: p.Spill, Memory: p.SortMemory},
	}
}

// Enter records an entry, and returns its draft. Close reports any failure.
func (r *recorder) Enter(e *episode.Entry) *Draft {
	part := r.partOf(e)
	part.cover(Span{e.Day, e.Day})
	crosses := false
	for _, day := range e.Days {
		if day != part.lastDay {
			part.days[day] = true
			part.lastDay = day
		}
		crosses = crosses || !part.draft.span.has(day)
	}
	part.Lossy = part.Lossy || e.Late
	part.Tied = part.Tied || e.Tied
	if !e.Loose && r.err == nil {
		r.err = r.addID(e, part, crosses)
	}
	return part.draft
}

func (r *recorder) partOf(e *episode.Entry) *draftPart {
	if e.Open {
		return r.partIn(r.pass.open)
	}
	if r.current != nil && r.day == e.Day {
		return r.current
	}
	r.day = e.Day
	r.current = r.byDay[e.Day]
	if r.current == nil {
		r.current = r.partIn(r.pass.draftOf(e.Day))
		r.byDay[e.Day] = r.current
	}
	return r.current
}

func (r *recorder) partIn(d *Draft) *draftPart {
	if r.parts[d] == nil {
		r.parts[d] = &draftPart{draft: d, Period: emptyPeriod(), days: map[episode.Day]bool{}, lastDay: minDay}
	}
	return r.parts[d]
}

// Follows implements episode.Books.
func (r *recorder) Follows(end *episode.Moment) bool {
	part := r.current
	if part.draft.applied != nil && end.Before(part.draft.applied) {
		part.Lossy = true
		return false
	}
	if part.first == nil || end.Before(part.first) {
		part.first = cloneMoment(end)
	}
	if part.Last == nil || part.Last.Before(end) {
		part.Last = cloneMoment(end)
	}
	return true
}

func cloneMoment(m *episode.Moment) *episode.Moment {
	return &episode.Moment{Order: m.Order, OrderKey: bytes.Clone(m.OrderKey), RowRef: m.RowRef}
}

func (r *recorder) addID(e *episode.Entry, part *draftPart, crosses bool) error {
	log := &r.pass.log
	dropsStream := log.dropsStream(&e.IDRange)
	r.droppedStream = r.droppedStream || dropsStream
	if (crosses || dropsStream) && !e.Open {
		if err := enqueue(&r.queues, &part.crossingIDs, &e.IDRange); err != nil {
			return err
		}
	}
	part.Until = max(part.Until, e.Until)
	r.earliest = min(r.earliest, e.From)
	if r.pass.seen != nil {
		r.pass.seen.add(e.ID)
	}
	origin := draftOrigin(part.draft, e)
	if log.cuts() {
		return r.addEpisodeOfStream(e, origin)
	}
	return r.ids.Extend(&episode.IDRange{ID: e.ID, Until: episode.Forever, Open: e.Open, Origin: origin})
}

func enqueue(w *spill.QueueWriter, q *spill.Queue, r *episode.IDRange) error {
	return w.Add(q, func(dst []byte) []byte { return r.AppendValue(r.AppendKey(dst)) })
}

// addEpisodeOfStream is for an id that can have several episodes. They come in order, and those of one draft make one range.
func (r *recorder) addEpisodeOfStream(e *episode.Entry, origin int) error {
	log := &r.pass.log
	last := r.ids.Last()
	follows := last != nil && last.ID == e.ID
	if follows && last.Origin|originNewStart == origin|originNewStart {
		ledger.Cover(last, &e.IDRange)
		last.EndedAtFlag = e.EndedAtFlag
		return nil
	}
	if follows && log.HasOrder && last.Last == e.From {
		r.tiedDays = append(r.tiedDays, slices.Min(e.Days))
	}
	if e.StartsMidEpisode && (e.NewStart || r.pass.removes) {
		from := int64(math.MinInt64)
		if log.Idle > 0 {
			from = e.From - int64(log.Idle) - 1
		}
		if follows && last.Last <= e.From {
			from = max(from, last.Last)
		}
		r.midStarts = append(r.midStarts, midStart{id: e.ID, from: from, at: e.From})
	}
	next := e.IDRange
	next.Origin = origin
	if e.TiedStart && e.NewStart && log.HasStep { // its second row may be a copy of the last episode's end
		next.From--
	}
	return r.ids.Add(&next)
}

func (r *recorder) close() error {
	if r.err != nil {
		return r.err
	}
	if err := r.queues.Flush(); err != nil {
		return err
	}
	return r.ids.Flush()
}
