package reducer

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/interval"
)

// Basis is what an interval needs to know of the whole table, beside one key's stats.
type Basis struct {
	// Returns is the range of the returns at all steps.
	Returns interval.Range
	// OffPolicy says that the stats are by importance sampling.
	OffPolicy bool
	// ByUnit makes the unit the sample, and not the episode.
	ByUnit bool
}

// Estimate sets e to the value, with all that its interval depends on. Returning it would cost a copy in each row of a table.
func (s *Stats) Estimate(e *interval.Estimate, basis *Basis) {
	e.Value = s.Value()
	e.Returns = basis.Returns
	e.Weights = interval.Weights{}
	switch {
	case s.Episodes < 2:
		e.StdErr = math.NaN()
		e.Samples = float64(s.Episodes)
	case basis.ByUnit:
		e.StdErr, e.Samples = s.unitError()
	default:
		e.StdErr = s.StdErr()
		e.Samples = s.Weight / s.Squares * s.Weight
	}
	if basis.OffPolicy {
		e.Samples = min(e.Samples, s.EffectiveSize())
		e.Weights = s.Weights()
	}
}

// Weights describes the importance weights of the visits.
func (s *Stats) Weights() interval.Weights {
	w := interval.Weights{Kind: interval.Unnormalized, Mean: s.Mass / float64(s.Count), Episodes: float64(s.Episodes)}
	if s.Weighted {
		w.Kind = interval.Normalized
	}
	if s.Scale != 0 {
		w.Mean = math.Ldexp(w.Mean, int(s.Scale))
	}
	if s.Mass != 0 {
		// This is exact for first visits. For every visit it is too large, as it counts the spread in their number too.
		n := w.Episodes
		w.StdErr = w.Mean * math.Sqrt(max(n/s.EffectiveSize()-1, 0)/max(n-1, 1))
	}
	return w
}
