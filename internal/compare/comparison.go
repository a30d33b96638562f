// Package compare tests which values differ between two results, or between the segments of one.
// It serves batch diff and batch report. docs/comparing.md describes its methods.
package compare

import (
	"context"
	"math"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// Options says what to compare. With neither Baseline nor Against, the result stands alone.
type Options struct {
	// Result and Baseline are locations.
	Result, Baseline string
	breakdown.Pick
	// Against is the segment with which the others of Pick.By are compared.
	Against string
}

// Comparison is the picked rows of a result, each beside its baseline.
type Comparison struct {
	Result *sink.Result
	// Baseline is nil if the result stands alone. With Against, it is the same file as Result.
	Baseline *sink.Result
	Against  string
	// Key has types that hold the keys of both.
	Key      []column.Field
	Relation Relation
	// Counts is set by Each.
	Counts Counts

	// join gives use each key with its estimates. It gives a verdict only where there is nothing to compare.
	join      func(ctx context.Context, use func(*Change) error) error
	threshold threshold
}

// Change is one key of a comparison.
type Change struct {
	Key         []byte
	Now, Before Estimate
	// Added is the estimate from the episodes that the baseline lacks, if the result extends it and both have the key.
	// They have addedShare of the result's weight.
	Added      Estimate
	addedShare float64
	// Low and High bound the 95% interval of the difference.
	Low, High float64
	Verdict   Verdict
}

// Difference is the value minus the baseline's.
func (c *Change) Difference() float64 { return c.Now.Value - c.Before.Value }

// Open reads the results once, because the threshold depends on the number of tests.
func Open(ctx context.Context, store storage.Store, opts Options) (*Comparison, error) {
	switch {
	case opts.Against != "" && opts.Baseline != "":
		return nil, fault.Usage("--against compares the segments of one result; give it only one")
	case opts.Against != "" && opts.By == "":
		return nil, fault.Usage("--against needs --by, which says what %q is a segment of", opts.Against)
	}
	result, err := sink.OpenValues(ctx, store, opts.Result)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Result: result, Against: opts.Against, Key: result.Header.Key}
	switch {
	case opts.Against != "":
		err = c.pairSegments(ctx, opts.Pick)
	case opts.Baseline != "":
		err = c.pairResults(ctx, store, opts)
	default:
		c.join = c.joinResults
		return c, opts.Apply(ctx, result)
	}
	if err != nil {
		return nil, err
	}
	var tests int64
	err = c.join(ctx, func(change *Change) error {
		if c.measure(change).testable() {
			tests++
		}
		return nil
	})
	c.threshold = newThreshold(tests)
	return c, err
}

// Each gives use the keys in order. A change is valid only during the call.
func (c *Comparison) Each(ctx context.Context, use func(*Change) error) error {
	c.Counts = Counts{}
	return c.join(ctx, func(change *Change) error {
		g := c.measure(change)
		if c.threshold.exceededBy(g) {
			change.Verdict = Fell
			if g.t > 0 {
				change.Verdict = Rose
			}
		}
		c.Counts.add(change.Verdict)
		return use(change)
	})
}

// measure gives a change its interval, and the verdict WithinNoise if there is a gap to test.
func (c *Comparison) measure(change *Change) gap {
	if c.Baseline == nil || change.Verdict != "" {
		change.Low, change.High = math.NaN(), math.NaN()
		return gap{}
	}
	before, now := &change.Before, &change.Now
	share := 1.0
	switch {
	case c.Relation == Extended:
		now = &change.Added
		share = change.addedShare
	case c.Result.Header.Settings.Method == spec.TD:
		now = new(now.withSpreadOf(before))
	case c.Baseline.Header.Settings.Method == spec.TD:
		before = new(before.withSpreadOf(now))
	}
	g := measureGap(before, now)
	// Added episodes move the value by their share of their own difference.
	change.Low = share * g.low
	change.High = share * g.high
	switch {
	case c.Relation != Segments && change.onlyRounding():
		change.Verdict = Unchanged
		return gap{}
	case g.testable():
		change.Verdict = WithinNoise
	default:
		change.Verdict = NotTestable
	}
	return g
}

func (c *Change) onlyRounding() bool {
	size := math.Abs(c.Difference())
	return Finite(size) && size <= 1e-12*max(-c.Now.Returns.Min, c.Now.Returns.Max, math.Abs(c.Now.Value))
}

// Assumptions says what the test assumes of the two sides, and of their samples.
func (c *Comparison) Assumptions() []string {
	h, old := c.Result.Header, c.Baseline.Header
	sample := "Episodes are taken to be independent; if one user makes many, compute with --unit."
	if h.ByUnit() && old.ByUnit() {
		sample = "The unit, and not the episode, is the sample. Units that are on both sides make the test cautious."
	}
	all := []string{c.Relation.assumption(), sample}
	if (h.Settings.Method == spec.TD) != (old.Settings.Method == spec.TD) {
		all = append(all, "TD has no standard error, and is taken to be as noisy as Monte Carlo on as many episodes.")
	}
	return all
}
