package reader

import (
	"github.com/zeebo/xxh3"
	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/returns"
)

// emitter has a Transformer's buffers for the episode that it is handing on.
type emitter struct {
	// outcome is added to the last reward, and segments spells the episode's value of each --by.
	outcome  float64
	segments [][]byte

	labeller                     keys.Labeller
	label                        []byte
	filler                       returns.Filler
	rewards, returns, increments []float64
	extra                        [][]uint64
	text                         []byte
}

// emit removes or drops an episode of the batch, or gives it to the estimator.
func (t *Transformer) emit(e *episode.Episode, rows span) error {
	steps := span{rows.from, rows.to - int(column.Bit(e.Cut))}
	finalOutcome := t.takeFinalOutcome(e)
	kept, rejected := t.isKept(rows)
	if kept {
		rejected = t.readEpisodeValues(e, rows, finalOutcome)
	}
	if kept && rejected == nil {
		rejected = t.checkSteps(steps, rows)
	}
	switch {
	case rejected != nil:
		if t.Tally.Findings[rejected.cause].Count == 0 {
			t.Advice[rejected.cause] = rejected.advice
		}
		t.Tally.Reject(e, rejected.cause)
		return nil
	case !kept:
		t.Tally.Filter(e)
		return nil
	}
	if err := t.checkRatios(e, steps); err != nil {
		return err
	}
	t.setColumns(e, steps, rows)
	for e.Metric = range t.values.rewards {
		t.setReturns(e, steps, rows)
		if err := t.emitSegments(e, steps, rows); err != nil {
			return err
		}
	}
	return nil
}

// isKept applies --where-episode.
func (t *Transformer) isKept(rows span) (bool, *rejection) {
	where := t.values.where
	if where == nil {
		return true, nil
	}
	row, rejected := t.oneValue(t.scanner.deferred.where, where, rows)
	if row < 0 {
		return false, rejected
	}
	values, at := where.At(row)
	return values.Words[at] != 0, nil
}

// readEpisodeValues sets the episode's outcome, unit and segments.
func (t *Transformer) readEpisodeValues(e *episode.Episode, rows span, finalOutcome float64) *rejection {
	v := &t.values
	d := &t.scanner.deferred
	o := &t.out
	o.outcome = 0
	if v.outcome != nil && !e.Cut { // an episode that is cut has not come to its outcome
		outcome, rejected := t.outcomeOf(e, rows, finalOutcome)
		if rejected != nil {
			return rejected
		}
		o.outcome = outcome
	}
	if v.unit != nil {
		row, rejected := t.oneValue(d.unit, v.unit, rows)
		if rejected != nil {
			return rejected
		}
		e.Unit = e.ID.Hash() // an episode without a unit is its own
		if row >= 0 {
			o.text = column.AppendRowText(o.text[:0], []*column.Vector{v.unit}, row)
			e.Unit = xxh3.Hash(o.text)
		}
	}
	for i := range column.Grow(&o.segments, len(v.by)) {
		row, rejected := t.oneValue(d.by[i], v.by[i], rows)
		switch {
		case rejected != nil:
			return rejected
		case row < 0:
			o.segments[i] = append(o.segments[i][:0], nullSegment...)
		default:
			o.segments[i] = column.AppendRowText(o.segments[i][:0], v.by[i:i+1], row)
		}
	}
	return nil
}

func floatAt(v *column.Vector, row int) float64 {
	values, at := v.At(row)
	return values.Floats()[at]
}

// setColumns points the episode at its rows of the columns that all metrics share.
func (t *Transformer) setColumns(e *episode.Episode, steps, rows span) {
	e.Ratios = within(t.values.ratios, steps)
	t.Tally.TakeAsLogged(e.Ratios)
	e.Refs = within(t.rows.Words[episode.RowRef], steps)
	e.Steps = within(t.rows.Words[episode.Step], steps)
	t.out.extra = t.out.extra[:0]
	for _, columns := range [...][][]uint64{t.rows.Extra, t.values.features} {
		for _, words := range columns {
			t.out.extra = append(t.out.extra, within(words, rows))
		}
	}
	e.Extra = t.out.extra
}

// within returns some rows of a column that may be absent.
func within[T any](all []T, rows span) []T {
	if len(all) == 0 {
		return nil
	}
	return all[rows.from:rows.to]
}

// setReturns sets the rewards of the episode's metric and, unless plain gamma defines them, its returns and discounts.
func (t *Transformer) setReturns(e *episode.Episode, steps, rows span) {
	v := &t.values
	o := &t.out
	e.Rewards = within(v.rewards[e.Metric], steps)
	e.Returns = nil
	e.Discounts = nil
	o.filler.Discount = t.Discounts[e.Metric]
	plain := o.filler.Plain() && v.signs == nil
	if o.outcome != 0 || !plain {
		o.rewards = append(o.rewards[:0], e.Rewards...)
		o.rewards[len(o.rewards)-1] += o.outcome
		e.Rewards = o.rewards
	}
	if plain {
		return
	}
	times := within(v.times, rows)
	signs := within(v.signs, rows)
	if t.WholeEpisodes {
		o.increments = o.filler.Increments(o.increments, e.Rewards, times)
		if signs != nil {
			floats.Scale(signs[0], o.increments)
		}
		e.Rewards = o.increments
		return
	}
	o.returns = o.filler.Fill(o.returns, e.Rewards, times)
	e.Returns = o.returns
	if o.filler.Recursive() {
		e.Discounts = o.filler.Factors(len(e.Rewards), times)
	}
	if signs != nil {
		applySigns(e, signs)
	}
}

// applySigns values each step for the player who made it. A discount between steps of different signs turns negative.
func applySigns(e *episode.Episode, signs []float64) {
	floats.Mul(e.Returns, signs[:len(e.Returns)])
	floats.Mul(e.Rewards, signs[:len(e.Rewards)])
	floats.AddConst(0, e.Returns) // which turns -0 into 0
	floats.AddConst(0, e.Rewards)
	for step := range min(len(e.Discounts), len(signs)-1) {
		e.Discounts[step] *= signs[step] * signs[step+1]
	}
}

// emitSegments hands on the episode for the total of its metric, and for each of its segments.
func (t *Transformer) emitSegments(e *episode.Episode, steps, rows span) error {
	for e.Segment = 0; e.Segment <= len(t.out.segments); e.Segment++ {
		codes := within(t.values.keys, rows)
		e.Labels = t.labelsOf(e)
		if t.labelsKeys() {
			codes = t.out.labeller.Codes(t.out.labeller.Label(e.Labels), rows.from, rows.to)
		}
		e.Keys = codes[:steps.to-steps.from]
		e.CutKey = codes[len(codes)-1]
		if err := t.to(e); err != nil {
			return err
		}
	}
	return nil
}

// emitEmpty hands on an episode without steps for each metric, in total and for the null segments.
func (t *Transformer) emitEmpty(e *episode.Episode) error {
	segments := column.Grow(&t.out.segments, len(t.scanner.byNames))
	for i := range segments {
		segments[i] = append(segments[i][:0], nullSegment...)
	}
	for e.Metric = range t.values.rewards {
		for e.Segment = range len(segments) + 1 {
			e.Labels = t.labelsOf(e)
			if err := t.to(e); err != nil {
				return err
			}
		}
	}
	// The assembler uses the episode again.
	e.Metric = 0
	e.Segment = 0
	return nil
}

const nullSegment = "(null)"

// labelsOf is valid until the next call.
func (t *Transformer) labelsOf(e *episode.Episode) []byte {
	o := &t.out
	label := o.label[:0]
	metric := t.scanner.layout.metrics[e.Metric].Name
	if metric != "" {
		label = keys.AppendLabel(label, metric)
	}
	switch {
	case e.Segment > 0:
		label = keys.AppendLabel(label, t.scanner.byNames[e.Segment-1])
		label = keys.AppendLabel(label, o.segments[e.Segment-1])
	case len(o.segments) > 0:
		label = keys.AppendLabel(label, totalLabel)
		label = keys.AppendLabel(label, "")
	}
	o.label = label
	return label
}
