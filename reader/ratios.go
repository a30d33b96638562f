package reader

import (
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
)

// ratios caches the target policy's probability for each state and action.
type ratios struct {
	finder   policy.Finder
	numberer keys.Numberer
	// targets and pairs are indexed by the numbers of the numberer.
	targets      []float64
	pairs, codes []policy.Pair
	out          column.Vector
}

// weigh sets the ratios, from the state and the action in s.parts, and the keys if those are the policy's pairs.
func (s *Scanner) weigh(propensities *column.Vector) {
	r, y := &s.ratios, s.layout
	n := &s.coder.Numberer
	if y.needs.Pairs || y.ActionParts == 0 { // otherwise the coder has numbered the same parts
		n = &r.numberer
		n.Number(s.parts)
	}
	pairs, targets := r.finder.Find(s.parts, n.Fresh)
	keys.Learn(&r.targets, n, targets)
	if y.needs.Pairs {
		keys.Learn(&r.pairs, n, pairs)
		r.codes = column.Gather(r.codes, r.pairs, n.Numbers)
		s.batch.Words[episode.Key] = unsafecast.Slice[uint64](r.codes)
	}
	s.setRatios(n.Numbers, propensities)
}

func (s *Scanner) setRatios(numbers []int32, propensities *column.Vector) {
	r := &s.ratios
	r.out.Size(column.Float64, len(numbers))
	out, logged := r.out.Floats(), propensities.Floats()
	// The word of a null is zero, so divide stops at that too.
	for i := divide(out, r.targets, numbers, logged); i < len(out); i += 1 + divide(out[i+1:], r.targets, numbers[i+1:], logged[i+1:]) {
		if r.targets[numbers[i]] == policy.UnknownState {
			s.flags[i] |= episode.NoPolicy
			out[i] = logged[i]
		} else {
			s.flags[i] |= episode.BadPropensity
			out[i] = propensities.FloatOrNaN(i)
		}
	}
	s.batch.Words[episode.Ratio] = r.out.Words
}

// divide sets ratios up to the first row with an unknown state or a bad propensity, and returns that row.
func divide(out, targets []float64, numbers []int32, propensities []float64) int {
	numbers, propensities = numbers[:len(out)], propensities[:len(out)]
	for i, number := range numbers {
		if targets[number] < 0 || !(propensities[i] >= 0x1p-900 && propensities[i] <= 1) {
			return i
		}
		out[i] = targets[number] / propensities[i]
	}
	return len(out)
}
