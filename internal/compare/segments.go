package compare

import (
	"bytes"
	"context"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// controlRow is a row of the control segment. Its key lacks the leading columns.
type controlRow struct {
	state    []byte
	estimate Estimate
}

// pairSegments holds the control's rows in memory, so that the table is not read again for each segment.
func (c *Comparison) pairSegments(ctx context.Context, pick breakdown.Pick) error {
	if pick.Segment == c.Against {
		return fault.Usage("--segment and --against are both %q; name two segments", c.Against)
	}
	if err := (breakdown.Pick{Metric: pick.Metric, By: pick.By}).Apply(ctx, c.Result); err != nil {
		return err
	}
	if err := breakdown.Check(ctx, "--against", breakdown.Segment, c.Against, c.Result); err != nil {
		return err
	}
	controls := map[string][]controlRow{} // by metric
	splitter := breakdown.NewSplitter(c.Result.Header)
	err := c.Result.EachRow(ctx, column.Types(c.Key), func(row *sink.Row) error {
		group, state := splitter.Split(row.Key)
		if group.Segment == c.Against {
			control := controlRow{state: bytes.Clone(state)}
			control.estimate.Read(c.Result.Header, row)
			controls[group.Metric] = append(controls[group.Metric], control)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.Baseline = c.Result
	c.Relation = Segments
	c.join = func(ctx context.Context, use func(*Change) error) error { return c.joinSegments(ctx, controls, use) }
	return breakdown.Pick{Segment: pick.Segment}.Apply(ctx, c.Result)
}

// joinSegments pairs the rows of each segment with those of its metric's control.
func (c *Comparison) joinSegments(ctx context.Context, controls map[string][]controlRow, use func(*Change) error) error {
	var (
		change Change
		// prefix is the encoding of the current group, and unmatched the control's rows that it has not reached.
		prefix, key []byte
		unmatched   []controlRow
	)
	// emitGone emits the control's rows before a state, or all that are left if it is nil.
	emitGone := func(state []byte) error {
		for len(unmatched) > 0 && (state == nil || bytes.Compare(unmatched[0].state, state) < 0) {
			key = append(key[:0], prefix...)
			key = append(key, unmatched[0].state...)
			change = Change{Key: key, Now: absent, Before: unmatched[0].estimate, Added: absent, Verdict: Gone}
			unmatched = unmatched[1:]
			if err := use(&change); err != nil {
				return err
			}
		}
		return nil
	}
	splitter := breakdown.NewSplitter(c.Result.Header)
	err := c.Result.EachRow(ctx, column.Types(c.Key), func(row *sink.Row) error {
		group, state := splitter.Split(row.Key)
		if prefix == nil || !bytes.HasPrefix(row.Key, prefix) {
			if err := emitGone(nil); err != nil {
				return err
			}
			prefix = bytes.Clone(row.Key[:len(row.Key)-len(state)])
			unmatched = controls[group.Metric]
		}
		if err := emitGone(state); err != nil {
			return err
		}
		change = Change{Key: row.Key, Before: absent, Added: absent}
		change.Now.Read(c.Result.Header, row)
		switch {
		case len(unmatched) == 0 || !bytes.Equal(unmatched[0].state, state):
			change.Verdict = New
			return use(&change)
		case group.Segment == c.Against:
			change.Verdict = Control
		default:
			change.Before = unmatched[0].estimate
		}
		unmatched = unmatched[1:]
		return use(&change)
	})
	if err != nil {
		return err
	}
	return emitGone(nil)
}
