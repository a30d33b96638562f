package interval

import "math"

// Weights describes the importance weights of an estimate. Their true mean is one if the log covers the policy.
type Weights struct {
	Kind Weighting
	// Mean is their mean over that many Episodes, and StdErr its standard error.
	Mean, StdErr, Episodes float64
}

// Weighting says what an estimator makes of the weight that the log lacks.
type Weighting uint8

const (
	// Unweighted is for an estimate of the logged behaviour.
	Unweighted Weighting = iota
	// Normalized divides by the sum of the weights, which gives missing weight the estimate's own value.
	Normalized
	// Unnormalized divides by the number of visits, which gives missing weight anything from zero to that value.
	Unnormalized
)

// The limits within which an estimate by importance sampling has an interval. Past the first two,
// the policy's returns may well lie outside the range that the log shows.
const (
	MinWeightedSamples = 10
	minMeanWeight      = 0.5
)

// Lacking reports whether the weights average less than one, by more than chance.
func (w *Weights) Lacking() bool {
	const sigmas, rounding = 2, 1e-5
	return w.Kind != Unweighted && 1-w.Mean > max(sigmas*w.StdErr, rounding)
}

// Deficient is Lacking beyond doubt, or by so much that there is no interval.
func (w *Weights) Deficient() bool {
	return w.Kind != Unweighted && (1-w.Mean > w.tolerance() || w.Mean < minMeanWeight)
}

// Excessive reports whether the weights average more than one, beyond doubt.
// A few episodes may by chance have met none of the low weights, and so show no error at all.
func (w *Weights) Excessive() bool {
	const unmet = 10 // to meet none where this many are due has a chance of 1 in 22,000
	return w.Kind != Unweighted && w.Mean-1 > w.tolerance()+w.Mean*unmet/w.Episodes
}

// tolerance is the most that chance or rounded propensities explain.
func (w *Weights) tolerance() float64 {
	const sigmas, rounding = 4, 0.01
	return max(sigmas*w.StdErr, rounding)
}

// widenForMissingWeight allows for the episodes that the log has missed, whose returns may be anywhere in the range.
func (e *Estimate) widenForMissingWeight(low, high float64) (float64, float64) {
	// Uneven weights may lack a few heavy episodes and not show it. An effective sample has about spread² of the weight.
	const unseen = 7
	spread := e.Weights.StdErr / e.Weights.Mean
	missing := unseen * spread * spread
	if e.Weights.Lacking() {
		missing = max(missing, 1-e.Weights.Mean+e.Weights.StdErr)
	}
	assumed := Range{e.Value, e.Value}
	if e.Weights.Kind == Unnormalized {
		assumed = assumed.With(0)
	}
	low -= missing * max(assumed.Max-e.Returns.Min, 0)
	high += missing * max(e.Returns.Max-assumed.Min, 0)
	return e.Returns.clamp(low), e.Returns.clamp(high)
}

// Doubt is a reason to give no interval.
type Doubt uint8

const (
	// None says that there is an interval.
	None Doubt = iota
	// NoStdErr is for a single sample, and for an estimator that has no standard error.
	NoStdErr
	// NoRange is for a log whose returns are all the same, which says nothing of how far others may lie.
	NoRange
	// FewSamples is for weights that leave fewer than MinWeightedSamples.
	FewSamples
	// MissingWeight is for weights that average under a half.
	MissingWeight
	// ExcessWeight is for weights that average over one, which right propensities cannot give.
	ExcessWeight
	// Doubts is how many there are.
	Doubts
)

// Doubt says why the estimate has no interval, if it has none.
func (e *Estimate) Doubt() Doubt {
	width := e.Returns.Max - e.Returns.Min
	weighted := e.Weights.Kind != Unweighted
	switch {
	case !(e.StdErr <= math.MaxFloat64 && math.Abs(e.Value) <= math.MaxFloat64 && e.Samples >= 1):
		return NoStdErr
	case !(width > 0x1p-1000 && width <= math.MaxFloat64):
		return NoRange
	case !weighted:
		return None
	case e.Samples < MinWeightedSamples-1e-6: // rounding can leave the effective size of equal weights just below their number
		return FewSamples
	case e.Weights.Excessive():
		return ExcessWeight
	case e.Weights.Mean < minMeanWeight:
		return MissingWeight
	}
	return None
}
