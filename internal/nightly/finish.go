package nightly

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// JoinTables writes the table of the episodes of several, which come in the order in which those ended.
type JoinTables func(context.Context, io.Writer, []*sink.Result, sink.Summary) error

// Finish adds the drafts to the periods, and stores the history. It returns tables that add up to the result's, in order.
func (p *Pass) Finish(ctx context.Context, joinTables JoinTables, annex *sink.Annex) ([]*sink.Result, error) {
	periods := slices.DeleteFunc(slices.Clone(p.Periods), (*Period).stale)
	onlyAdds := !p.Repairs()
	for _, period := range periods {
		period.Last = p.renumbered(period.Last)
		if !period.Outside && !period.overlaps(p.window()) {
			period.leaveWindow()
			onlyAdds = false
		}
	}
	var added []*Period
	for _, draft := range p.drafts {
		period, err := p.toPeriod(draft)
		if err != nil {
			return nil, err
		}
		added = append(added, period)
	}
	periods = append(periods, added...)
	slices.SortStableFunc(periods, func(a, b *Period) int { return cmp.Compare(a.From, b.From) })
	periods, err := p.age(ctx, periods, joinTables)
	if err != nil {
		return nil, err
	}
	if err := p.storeHistory(periods, annex); err != nil {
		return nil, err
	}
	p.setHeader(periods, onlyAdds)
	// Adding to the last table is quicker than adding up all periods, but alpha needs them in order.
	if !onlyAdds || p.prior == nil || p.log.Alpha > 0 {
		return p.openTables(ctx, periods)
	}
	tables, err := p.openTables(ctx, added)
	return append(tables, p.prior.Result), err
}

func (p *Pass) openTables(ctx context.Context, periods []*Period) (tables []*sink.Result, err error) {
	location := "the result"
	if p.prior != nil {
		location = p.prior.Location
	}
	for _, period := range periods {
		table, err := period.openTable(ctx, location)
		if err != nil {
			return nil, err
		}
		if table != nil {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

// age makes one period of those that should share a span by now, and lets ids expire. The periods are in order.
func (p *Pass) age(ctx context.Context, periods []*Period, joinTables JoinTables) (aged []*Period, err error) {
	for len(periods) > 0 {
		whole := periods[0]
		n := 1
		for !whole.Legacy && n < len(periods) && p.spanFor(whole.From).has(periods[n].From) {
			n++
		}
		if n > 1 || whole.original != nil {
			whole, err = p.join(ctx, periods[:n], joinTables)
			if err != nil {
				return nil, err
			}
		}
		p.expireIDs(whole)
		aged = append(aged, whole)
		periods = periods[n:]
	}
	return aged, nil
}

func (p *Pass) join(ctx context.Context, periods []*Period, joinTables JoinTables) (_ *Period, err error) {
	first := periods[0]
	whole := emptyPeriod()
	whole.Legacy = first.Legacy
	whole.Forgotten = first.Forgotten
	for _, period := range periods {
		whole.absorb(period)
		if len(period.table) > 0 { // it stays if it is the only one
			whole.table = period.table
		}
	}
	whole.crossing, err = p.stillCrossing(&whole)
	if err != nil {
		return nil, err
	}
	whole.ids, err = whole.ids.compactRanges(p.spill)
	if err != nil {
		return nil, err
	}
	tables, err := p.openTables(ctx, periods)
	if err != nil || len(tables) <= 1 && first.original == nil {
		return &whole, err
	}
	whole.table, err = writeChunks(p.spill, func(w io.Writer) error { return joinTables(ctx, w, tables, whole.Summary) })
	return &whole, err
}

// stillCrossing returns the crossing episodes of a period's parts, less those that lie within the whole.
func (p *Pass) stillCrossing(whole *Period) (chunks, error) {
	crossing := rangeWriter{store: p.spill}
	err := whole.crossing.eachRange(func(r *episode.IDRange) error {
		if !p.log.dropsStream(r) && whole.has(p.log.dayOf(r.From)) && whole.has(p.log.dayOf(r.Last)) {
			return nil
		}
		return crossing.add(r)
	})
	if err != nil {
		return nil, err
	}
	return crossing.close()
}

// DefaultKeepIDs stands for a --keep-ids that is not given, in a log whose ids can have several episodes.
const DefaultKeepIDs = spec.Duration(7 * episode.DayLength)

// expireIDs drops the ids of a period once no row that is in time by --keep-ids can reach it.
func (p *Pass) expireIDs(period *Period) {
	// Where an id is one episode, nothing else tells that a new row belongs to an episode of long ago.
	if p.log.KeepIDs == 0 && !p.log.cuts() {
		return
	}
	keep := int64(cmp.Or(p.log.KeepIDs, DefaultKeepIDs))
	if p.clock == episode.NoClock || len(period.ids) == 0 || period.To >= p.log.reach(episode.DayOf(p.watermark-keep)).From {
		return
	}
	period.ids = nil
	period.Expired = true
	if period.Legacy {
		period.Forgotten = new(period.To)
	}
}

func (p *Pass) storeHistory(periods []*Period, annex *sink.Annex) error {
	p.keepMisdated()
	if err := p.storeMisdated(annex); err != nil {
		return err
	}
	needsClock := p.log.Idle > 0 || p.log.Window > 0
	if needsClock && (len(periods) == 0 || !periods[0].Legacy) {
		if err := ledger.StoreCalendar(annex, p.calendar); err != nil {
			return err
		}
	}
	for _, f := range p.files {
		f.Gone = !f.listed
	}
	next := stored{Files: p.files, Periods: periods, TiedDays: union(p.TiedDays, p.tiedDays)}
	for _, w := range p.workers {
		if open := w.parts[p.open]; open != nil {
			next.OpenDays = union(next.OpenDays, slices.Collect(maps.Keys(open.days)))
		}
	}
	return next.write(annex)
}

// setHeader accounts for the rows of all periods, and the open ones. It is told whether this update has only added to the result.
func (p *Pass) setHeader(periods []*Period, onlyAdds bool) {
	header := p.Header
	header.Summary = sink.Summary{Objects: len(p.files)}
	header.Forgotten = nil
	for _, period := range periods {
		header.Summary.Add(&period.Summary)
		if period.Expired || period.Forgotten != nil {
			lastDay := *cmp.Or(period.Forgotten, &period.To)
			header.Forgotten = new(int64(lastDay+1)*episode.DayLength - 1)
		}
	}
	header.Summary.Add(&p.open.Summary)
	header.Clock = nil
	if p.clock != episode.NoClock {
		header.Clock = new(p.clock)
	}
	header.Nightly.Applied = nil
	if !onlyAdds {
		header.Nightly.Revision++
	}
}
