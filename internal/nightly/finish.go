package nightly

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// Tables makes the tables of periods, which are results themselves.
type Tables interface {
	// Summary accounts for the rows of a slot.
	Summary(*Slot) sink.Summary
	// Write writes the table of a slot's episodes, or nothing if it has none.
	Write(context.Context, io.Writer, *Slot, sink.Summary) error
	// Join writes the table of the episodes of several, which come in the order in which those ended.
	Join(context.Context, io.Writer, []*sink.Result, sink.Summary) error
}

// Finish adds the slots to the periods, and stores the history. It returns tables that add up to the result's, in order.
func (p *Pass) Finish(ctx context.Context, tables Tables, annex *sink.Annex) ([]*sink.Result, error) {
	h := p.history
	periods := slices.DeleteFunc(slices.Clone(h.Periods), func(period *Period) bool { return period.undone != "" })
	grows := !h.Repairs()
	for _, period := range periods {
		period.Last = p.renumbered(period.Last)
		if !period.Outside && !period.overlaps(h.window(p.traits)) {
			period.leaveWindow()
			grows = false
		}
	}
	var added []*Period
	for _, slot := range p.slots {
		period, err := p.periodOf(ctx, slot, tables)
		if err != nil {
			return nil, err
		}
		added = append(added, period)
	}
	periods = append(periods, added...)
	slices.SortStableFunc(periods, func(a, b *Period) int { return cmp.Compare(a.From, b.From) })
	periods, err := p.join(ctx, periods, tables)
	if err != nil {
		return nil, err
	}
	if err := p.store(periods, annex); err != nil {
		return nil, err
	}
	p.setHeader(periods, grows)
	p.Header.Summary.Add(new(tables.Summary(p.open)))
	// Adding to the last table is quicker than adding up all periods, but alpha needs them in order.
	if !grows || h.prior == nil || p.traits.Alpha > 0 {
		return p.openAll(ctx, periods)
	}
	parts, err := p.openAll(ctx, added)
	return append(parts, h.prior.Result), err
}

func (p *Pass) openAll(ctx context.Context, periods []*Period) (tables []*sink.Result, err error) {
	location := "the result"
	if prior := p.history.prior; prior != nil {
		location = prior.Location
	}
	for _, period := range periods {
		table, err := period.open(ctx, location)
		if err != nil {
			return nil, err
		}
		if table != nil {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

// leaveWindow drops the period's table, and counts its rows as filtered.
func (p *Period) leaveWindow() {
	rows := p.Summary.Rows.Read
	p.Summary = sink.Summary{Rows: episode.RowCounts{Read: rows, Filtered: rows}, FilteredReward: p.Summary.FilteredReward}
	p.Outside = true
	p.table = nil
}

// periodOf gathers what the workers have entered in a slot.
func (p *Pass) periodOf(ctx context.Context, slot *Slot, tables Tables) (*Period, error) {
	h := p.history
	period := &Period{Span: Span{-always, always}, Until: math.MinInt64}
	for _, w := range p.workers {
		g := w.pages[slot]
		if g == nil {
			continue
		}
		if err := g.claims.flush(h.spill); err != nil {
			return nil, err
		}
		g.Span = g.ends
		g.Days = slices.Sorted(maps.Keys(g.days))
		g.Period.claims = g.claims.blob
		period.absorb(&g.Period)
	}
	// The span is no wider than its unclaimed rows need.
	for _, day := range period.Days {
		if slot.span.has(day) {
			period.Span = Span{min(period.From, day), max(period.To, day)}
		}
	}
	if slot.base != nil {
		period.Span = slot.span
	}
	period.Summary = tables.Summary(slot)
	period.Tied = period.Tied || period.Summary.Rows.Tied > 0
	period.Outside = !period.overlaps(h.window(p.traits))
	if err := slot.ids.flush(h.spill); err != nil {
		return nil, err
	}
	period.ids = slot.ids.blob
	var err error
	period.table, err = writeBlob(h.spill, func(w io.Writer) error { return tables.Write(ctx, w, slot, period.Summary) })
	return period, err
}

// absorb adds all of another period but its table.
func (p *Period) absorb(other *Period) {
	p.Span = Span{min(p.From, other.From), max(p.To, other.To)}
	p.Summary.Add(&other.Summary)
	p.Days = union(p.Days, other.Days)
	p.Until = max(p.Until, other.Until)
	if p.Last == nil || other.Last != nil && p.Last.Before(other.Last) {
		p.Last = other.Last
	}
	p.Expired = p.Expired || other.Expired
	p.Outside = p.Outside || other.Outside
	p.Tied = p.Tied || other.Tied
	p.Lossy = p.Lossy || other.Lossy
	p.ids = append(p.ids, other.ids...)
	p.claims = append(p.claims, other.claims...)
}

func union(a, b []episode.Day) []episode.Day {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// join makes one period of those that share a block, and lets ids expire. The periods are in order.
func (p *Pass) join(ctx context.Context, periods []*Period, tables Tables) (joined []*Period, err error) {
	h := p.history
	for len(periods) > 0 {
		first := periods[0]
		n := 1
		for !first.Legacy && n < len(periods) && h.block(p.traits, first.From).has(periods[n].From) {
			n++
		}
		whole := first
		if n > 1 || first.original != nil {
			whole, err = p.joinAll(ctx, periods[:n], tables)
			if err != nil {
				return nil, err
			}
		}
		p.expire(whole)
		joined = append(joined, whole)
		periods = periods[n:]
	}
	return joined, nil
}

func (p *Pass) joinAll(ctx context.Context, periods []*Period, tables Tables) (*Period, error) {
	space := p.history.spill
	first := periods[0]
	whole := &Period{Span: first.Span, Until: math.MinInt64, Legacy: first.Legacy, Forgotten: first.Forgotten}
	for _, period := range periods {
		whole.absorb(period)
		if len(period.table) > 0 {
			whole.table = period.table
		}
	}
	var claims rangeWriter
	err := whole.claims.eachRange(func(r *episode.IDRange) error {
		spoilt := p.traits.cuts() && r.Until == episode.Forever
		if !spoilt && whole.has(p.dayOfOrder(r.From)) && whole.has(p.dayOfOrder(r.Last)) {
			return nil
		}
		return claims.add(space, r)
	})
	if err != nil {
		return nil, err
	}
	if err := claims.flush(space); err != nil {
		return nil, err
	}
	whole.claims = claims.blob
	whole.ids, err = joinRanges(space, whole.ids)
	if err != nil {
		return nil, err
	}
	parts, err := p.openAll(ctx, periods)
	if err != nil || len(parts) <= 1 && first.original == nil {
		return whole, err
	}
	whole.table, err = writeBlob(space, func(w io.Writer) error { return tables.Join(ctx, w, parts, whole.Summary) })
	return whole, err
}

// DefaultKeepIDs stands for a --keep-ids that is not given.
const DefaultKeepIDs = spec.Duration(7 * episode.DayLength)

// expire drops the ids of a period once no row that is in time by --keep-ids can reach it.
func (p *Pass) expire(period *Period) {
	h, t := p.history, p.traits
	const smallIDs = 16 << 10
	keep := int64(cmp.Or(t.KeepIDs, DefaultKeepIDs))
	if h.clock == episode.NoClock || len(period.ids) == 0 || period.To >= t.reach(episode.DayOf(h.frontier-keep)).From {
		return
	}
	// Only its id tells that a row belongs to an episode of long ago, so by default ids that cost little are kept.
	if t.KeepIDs == 0 && !t.cuts() && period.ids.size() <= smallIDs {
		return
	}
	period.ids = nil
	period.Expired = true
	if period.Legacy {
		period.Forgotten = new(period.To)
	}
}

func (p *Pass) store(periods []*Period, annex *sink.Annex) error {
	h := p.history
	p.keepStrays()
	if err := p.storeStrays(annex); err != nil {
		return err
	}
	next := stored{Files: p.files, Periods: periods}
	for _, f := range p.files {
		f.Gone = !f.listed
	}
	for _, w := range p.workers {
		if g := w.pages[p.open]; g != nil {
			next.OpenDays = union(next.OpenDays, slices.Collect(maps.Keys(g.days)))
		}
	}
	next.TiedDays = union(h.TiedDays, p.tiedDays)
	for number, period := range periods {
		for kind, data := range period.blobs() {
			if err := data.store(annex, kind, number); err != nil {
				return err
			}
		}
	}
	needsClock := p.traits.Idle > 0 || p.traits.Window > 0
	if needsClock && (len(periods) == 0 || !periods[0].Legacy) {
		if err := ledger.StoreCalendar(annex, h.calendar); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return annex.Add(historyBlock, 0, encoded)
}

// setHeader accounts for the rows of all periods. It is told whether tonight has only added to the result.
func (p *Pass) setHeader(periods []*Period, grows bool) {
	header := p.Header
	header.Summary = sink.Summary{Objects: len(p.files)}
	header.Forgotten = nil
	for _, period := range periods {
		header.Summary.Add(&period.Summary)
		if period.Expired || period.Forgotten != nil {
			header.Forgotten = new(int64(*cmp.Or(period.Forgotten, &period.To)+1)*episode.DayLength - 1)
		}
	}
	header.Clock = nil
	if p.history.clock != episode.NoClock {
		header.Clock = new(p.history.clock)
	}
	header.Nightly.Applied = nil
	if !grows {
		header.Nightly.Revision++
	}
}
