package report

import (
	"context"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/sink"
)

// verdict is what became of a state since the baseline.
type verdict string

const (
	rose      verdict = "rose"
	fell      verdict = "fell"
	steady    verdict = "within noise"
	unchanged verdict = "unchanged"
	untested  verdict = "not testable"
	appeared  verdict = "new"
	gone      verdict = "gone"
)

// Changes counts the states of both results by what became of them.
type Changes struct {
	Rose        int64 `json:"rose"`
	Fell        int64 `json:"fell"`
	WithinNoise int64 `json:"within_noise"`
	Unchanged   int64 `json:"unchanged"`
	NotTestable int64 `json:"not_testable"`
	New         int64 `json:"new"`
	Gone        int64 `json:"gone"`
}

// comparison judges each state against a baseline.
type comparison struct {
	Changes
	Baseline *sink.Result
	Relation relation
	Tests    int64

	header    *sink.Header
	threshold threshold
	// returnSize sets the size of a difference that is only rounding.
	returnSize float64

	moved, unproven, appeared, gone top
}

// newComparison reads both results once, because the threshold depends on the number of tests.
func newComparison(ctx context.Context, result, baseline *sink.Result, types []column.Type) (_ *comparison, err error) {
	long := top{limit: longList}
	c := &comparison{Baseline: baseline, header: result.Header, moved: long, unproven: long, appeared: long, gone: long}
	c.returnSize = max(-result.Header.Summary.Returns.Min, result.Header.Summary.Returns.Max)
	if c.Relation, err = relate(ctx, result, baseline); err != nil {
		return nil, err
	}
	err = join(ctx, result, baseline, types, func(now, before *sink.Row) {
		if s, _ := c.measure(now, before); s.Verdict == steady {
			c.Tests++
		}
	})
	c.threshold = newThreshold(c.Tests)
	return c, err
}

// measure gives the verdict steady to every state that can be tested.
func (c *comparison) measure(now, before *sink.Row) (s state, g gap) {
	s = state{Now: absent, Before: absent, Added: absent}
	if before != nil {
		s.key, s.Before = before.Key, newEstimate(c.Baseline.Header, before.Value, before.Stats)
	}
	if now != nil {
		s.key, s.Now = now.Key, newEstimate(c.header, now.Value, now.Stats)
	}
	switch change := math.Abs(s.Change()); {
	case now == nil:
		s.Verdict = gone
	case before == nil:
		s.Verdict = appeared
	case finite(change) && change <= 1e-12*max(c.returnSize, math.Abs(s.Now.Value)):
		s.Verdict = unchanged
	default:
		a, b := s.Before, s.Now
		switch {
		case c.Relation == extended:
			added := subtract(now.Stats, before.Stats)
			s.Added = newEstimate(c.header, added.Value(), &added)
			b = s.Added
		case c.header.Settings.Method == sink.TD:
			b = withSpreadOf(a, b)
		case c.Baseline.Header.Settings.Method == sink.TD:
			a = withSpreadOf(b, a)
		}
		var ok bool
		if g, ok = measureGap(a, b); ok {
			s.Verdict = steady
		} else {
			s.Verdict = untested
		}
	}
	return s, g
}

// withSpreadOf takes a TD estimate to be as noisy as Monte Carlo would be on as many episodes.
// Episodes that all agree say nothing of that noise.
func withSpreadOf(monteCarlo, td estimate) estimate {
	if monteCarlo.StdErr > 0 {
		td.StdErr = monteCarlo.StdErr * math.Sqrt(monteCarlo.Evidence/td.Evidence)
	}
	return td
}

// judge gives a state its verdict, and counts it.
func (c *comparison) judge(now, before *sink.Row) state {
	s, g := c.measure(now, before)
	size := rank{score: math.Abs(s.Change())}
	switch {
	case s.Verdict == appeared:
		c.New++
		c.appeared.offer(rank{score: s.Now.Evidence}, &s)
	case s.Verdict == gone:
		c.Gone++
		c.gone.offer(rank{score: s.Before.Evidence}, &s)
	case s.Verdict == unchanged:
		c.Unchanged++
	case s.Verdict == steady && c.threshold.exceededBy(g):
		if g.t > 0 {
			s.Verdict, c.Rose = rose, c.Rose+1
		} else {
			s.Verdict, c.Fell = fell, c.Fell+1
		}
		c.moved.offer(size, &s)
	default:
		if s.Verdict == steady {
			c.WithinNoise++
		} else {
			c.NotTestable++
		}
		if size.tier = int(column.Bit(s.Now.Thin() || s.Before.Thin())); finite(size.score) {
			c.unproven.offer(size, &s)
		}
	}
	return s
}

// Borrows reports whether just one side is TD, and so borrows the other's spread.
func (c *comparison) Borrows() bool {
	return (c.header.Settings.Method == sink.TD) != (c.Baseline.Header.Settings.Method == sink.TD)
}

// Moved is the number of states that moved by more than noise.
func (c *Changes) Moved() int64 { return c.Rose + c.Fell }
