package nightly

import (
	"io"
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// Draft takes the episodes that a pass counts in one span of days, and becomes a period or a part of one.
// One draft of each pass takes the open rows.
type Draft struct {
	// Summary accounts for its rows. The caller sets it, and writes the table, before Finish.
	Summary sink.Summary
	table   chunks

	span Span
	// number counts from one. That of the open rows is zero.
	number int
	// base is the period to which it adds, if there is one.
	base *Period
	// applied, if not nil, is when the last episode ended that the draft's must follow.
	applied *episode.Moment
	// ids gets its ranges from the audit, in order.
	ids spill.Queue
}

// Drafts returns all drafts of the pass. All workers must be closed.
func (p *Pass) Drafts() []*Draft { return append([]*Draft{p.open}, p.drafts...) }

// WriteTable keeps the table of a draft that has episodes.
func (p *Pass) WriteTable(d *Draft, write func(io.Writer) error) (err error) {
	d.table, err = writeChunks(p.spill, write)
	return err
}

// draftOf returns the draft of a day. Its span is that of the day's period, or else overlaps no other.
func (p *Pass) draftOf(day episode.Day) *Draft {
	// Without a clock every day has a draft. A first update of years does better to learn the clock and start again.
	const maxDraftsWithoutClock = 32
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var taken []Span
	for _, d := range p.drafts {
		if d.span.has(day) {
			return d
		}
		taken = append(taken, d.span)
	}
	if !p.surveyed && len(p.drafts) >= maxDraftsWithoutClock {
		p.surveyOnly.Store(true)
		return p.drafts[0]
	}
	d := &Draft{span: p.spanFor(day), number: len(p.drafts) + 1}
	p.drafts = append(p.drafts, d)
	for _, period := range p.Periods {
		if period.stale() {
			continue
		}
		if period.blocked != nil && period.From <= day {
			d.applied = p.renumbered(period.Last)
		}
		if period.Legacy {
			continue
		}
		taken = append(taken, period.Span)
		if period.has(day) {
			d.base = period
		}
	}
	if d.base != nil {
		d.span = d.base.Span
		return d
	}
	for _, other := range taken {
		if other.To < day {
			d.span.From = max(d.span.From, other.To+1)
		} else {
			d.span.To = min(d.span.To, other.From-1)
		}
	}
	return d
}

// toPeriod gathers what the workers have recorded of a draft.
func (p *Pass) toPeriod(d *Draft) (*Period, error) {
	period := emptyPeriod()
	crossing := rangeWriter{store: p.spill}
	for _, w := range p.workers {
		part := w.parts[d]
		if part == nil {
			continue
		}
		part.Days = slices.Sorted(maps.Keys(part.days))
		period.absorb(&part.Period)
		if err := part.crossingIDs.Drain(p.Spill, crossing.write); err != nil {
			return nil, err
		}
	}
	// The span has the days on which episodes ended. It is no wider than the rows of those that do not cross it need.
	for _, day := range period.Days {
		if d.span.has(day) {
			period.cover(Span{day, day})
		}
	}
	if d.base != nil {
		period.Span = d.span
	}
	period.Summary = d.Summary
	period.table = d.table
	period.Tied = period.Tied || period.Summary.Rows.Tied > 0
	period.Outside = !period.overlaps(p.window())
	var err error
	period.crossing, err = crossing.close()
	if err != nil {
		return nil, err
	}
	ids := rangeWriter{store: p.spill}
	if err := d.ids.Drain(p.Spill, ids.write); err != nil {
		return nil, err
	}
	period.ids, err = ids.close()
	return &period, err
}
