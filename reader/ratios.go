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
	targets          []float64
	pairs, codes     []policy.Pair
	out, flatTargets column.Vector
}

// weighted reports whether steps get ratios.
func (y *Layout) weighted() bool { return y.needs.Policy != nil || y.Roles.Target != "" }

// weigh sets the ratios, by --target or else by the policy.
func (s *Scanner) weigh(eval evaluator) {
	r := &s.ratios
	propensities := eval(s.propensity).Flat(&s.flat[episode.Ratio])
	r.out.Size(column.Float64, propensities.Len())
	if s.target != nil {
		s.weighByTarget(eval(s.target).Flat(&r.flatTargets), propensities)
	} else {
		s.weighByPolicy(propensities)
	}
	s.batch.Words[episode.Ratio] = r.out.Words
}

func (s *Scanner) weighByTarget(targets, propensities *column.Vector) {
	out := s.ratios.out.Floats()
	for i := range out {
		target, propensity := targets.FloatOrNaN(i), propensities.FloatOrNaN(i)
		switch {
		case !(target >= 0 && target <= 1+policy.Tolerance):
			s.flags[i] |= episode.NoPolicy
			out[i] = target
		case !isPropensity(propensity):
			s.flags[i] |= episode.BadPropensity
			out[i] = propensity
		default:
			out[i] = target / propensity
		}
	}
}

// weighByPolicy looks up the state and the action in s.parts. It also sets the keys, if those are the policy's pairs.
func (s *Scanner) weighByPolicy(propensities *column.Vector) {
	r := &s.ratios
	y := s.layout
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
	out, logged := r.out.Floats(), propensities.Floats()
	// The word of a null is zero, so divide stops at that too.
	for i := 0; ; i++ {
		i += divide(out[i:], r.targets, numbers[i:], logged[i:])
		switch {
		case i == len(out):
			return
		case r.targets[numbers[i]] != policy.UnknownState:
			s.flags[i] |= episode.BadPropensity
			out[i] = propensities.FloatOrNaN(i)
		case s.layout.needs.Policy.FollowsLog:
			out[i] = episode.AsLogged
		default:
			s.flags[i] |= episode.NoPolicy
			out[i] = logged[i]
		}
	}
}

// isPropensity leaves out numbers so small that a ratio would overflow.
func isPropensity(p float64) bool { return p >= 0x1p-900 && p <= 1 }

// divide sets ratios up to the first row with an unknown state or a bad propensity, and returns that row.
func divide(out, targets []float64, numbers []int32, propensities []float64) int {
	numbers, propensities = numbers[:len(out)], propensities[:len(out)]
	for i, number := range numbers {
		if targets[number] < 0 || !isPropensity(propensities[i]) {
			return i
		}
		out[i] = targets[number] / propensities[i]
	}
	return len(out)
}
