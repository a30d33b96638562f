package compare

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// EnoughEpisodes is the evidence below which an estimate is thin.
const EnoughEpisodes = 30

// Estimate is what one result says of a key. A NaN stands for a null.
type Estimate struct {
	interval.Estimate
	// Evidence is Episodes, or their effective sample size if they are weighted.
	Evidence        float64
	Count, Episodes int64
}

// absent stands in where a result lacks a key.
var absent = Estimate{Estimate: interval.Estimate{Value: math.NaN(), StdErr: math.NaN()}}

// Read sets e to a row's estimate. It works in place, as copies of estimates would be a third of a comparison's time.
func (e *Estimate) Read(h *sink.Header, row *sink.Row) {
	if row == nil {
		*e = absent
		return
	}
	stats := row.Stats
	stats.Estimate(&e.Estimate, row.Basis)
	e.Value = row.Value
	e.StdErr = row.StdErr
	e.Count = stats.Count
	e.Episodes = stats.Episodes
	e.Evidence = float64(stats.Episodes)
	if h.Settings.Weighting != "" {
		e.Evidence = min(stats.EffectiveSize(), e.Evidence)
	}
}

// Thin reports whether there is little evidence. It allows for rounding in an effective sample size.
func (e *Estimate) Thin() bool { return e.Evidence < EnoughEpisodes-1e-9 }

// withSpreadOf takes a TD estimate to be as noisy as Monte Carlo would be on as many episodes.
// Episodes that all agree say nothing of that noise.
func (e Estimate) withSpreadOf(monteCarlo *Estimate) Estimate {
	if monteCarlo.StdErr > 0 {
		e.StdErr = monteCarlo.StdErr * math.Sqrt(monteCarlo.Evidence/e.Evidence)
		e.Returns = monteCarlo.Returns.With(e.Value)
	}
	return e
}

// addedEpisodes returns the estimate from the episodes that whole has beyond part, and their share of whole's weight.
func addedEpisodes(h *sink.Header, whole, part *sink.Row) (added Estimate, share float64) {
	rest := subtract(whole.Stats, part.Stats)
	if rest.Episodes <= 0 {
		return absent, 0
	}
	rest.Estimate(&added.Estimate, whole.Basis)
	added.Read(h, &sink.Row{Value: added.Value, StdErr: added.StdErr, Stats: &rest, Basis: whole.Basis})
	return added, rest.Weight / whole.Stats.Weight
}

// subtract undoes a merge. Merging is linear, so a negated part does that.
func subtract(whole, part *reducer.Stats) (rest reducer.Stats) {
	negated := reducer.Stats{
		Count: -part.Count, Episodes: -part.Episodes, Sum: -part.Sum, Residue: -part.Residue, Weight: -part.Weight,
		Spread: -part.Spread, Cross: -part.Cross, Squares: -part.Squares,
		Mass: -part.Mass, MassSquares: -part.MassSquares, Scale: part.Scale, Weighted: part.Weighted,
	}
	for _, sum := range part.Groups.Sums() {
		negated.Groups.Add(sum.Group, -sum.Y, -sum.D)
	}
	rest.Merge(whole)
	rest.Merge(&negated)
	// A group of units without an added visit is no sample.
	sums := slices.Clone(rest.Groups.Sums())
	rest.Groups.Reset()
	for _, sum := range sums {
		if sum.D > 0 {
			rest.Groups.Add(sum.Group, sum.Y, sum.D)
		}
	}
	return rest
}

// Finite reports whether a number is neither null nor infinite.
func Finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
