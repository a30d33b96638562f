// Package interval gives the confidence intervals of all estimates. docs/estimators.md describes the method.
package interval

import "math"

// Z95 is the normal quantile of a two-sided 95% interval.
const Z95 = 1.959963984540054

// Estimate is all that an interval depends on.
type Estimate struct {
	Value, StdErr float64
	// Samples is the effective number of independent episodes or units.
	Samples float64
	// Returns is the range of the returns at all steps of the log.
	Returns Range
	// Weights is zero unless the estimate is by importance sampling.
	Weights Weights
}

// Bounds returns the 95% interval, or NaNs if the log supports none.
func (e *Estimate) Bounds() (low, high float64) { return e.BoundsAt(Z95) }

// BoundsAt is Bounds at the level of the normal quantile z.
//
// It is the Clopper-Pearson interval, carried over to any bounded returns: each bound is that of the
// samples and one more at that end of the range, which stands for the rare returns that they have missed.
func (e *Estimate) BoundsAt(z float64) (low, high float64) {
	if e.Doubt() != None {
		return math.NaN(), math.NaN()
	}
	value, width := e.Returns.clamp(e.Value), e.Returns.Max-e.Returns.Min
	scale := 1 / width
	below, above := (value-e.Returns.Min)*scale, (e.Returns.Max-value)*scale
	variance := (e.StdErr * scale) * (e.StdErr * scale)

	// Samples of unequal size can have a larger error than n returns in the range could. They are then worth fewer.
	n := e.Samples
	if variance*(n-1) > below*above {
		n = 1 + below*above/variance
	}
	squares := variance * n * (n - 1)
	low = e.Returns.Min + width*gapToEnd(below, squares, n, z)
	high = e.Returns.Max - width*gapToEnd(above, squares, n, z)
	if e.Weights.Kind != Unweighted {
		low, high = e.widenForMissingWeight(low, high)
	}
	// Rounding must not put the value outside, and may have put a mean just outside the range.
	if e.Weights.Kind != Unnormalized {
		value = e.Value
	}
	return min(low, value), max(high, value)
}

// gapToEnd returns the distance from one end of the range to the bound on that side, in widths of the range.
// The n samples lie at a mean distance from that end, and squares is their sum of squared deviations.
//
// With one more sample at the end, it matches a Beta distribution to the mean and its variance. The quantile
// is Paulson's approximation, which takes one square root where the exact one takes a search.
func gapToEnd(distance, squares, n, z float64) float64 {
	share := 1 / (n + 1)
	mean := distance * n * share
	rest := 1 - mean
	variance := (squares + distance*mean) * share

	// The shapes of the Beta are 1/(9 near) and 1/(9 far). The cube root of a Gamma of each is nearly normal.
	unit := variance / (9 * mean * rest * (mean*rest*(n+2) - variance))
	near, far := unit*rest, unit*mean
	nearMean, farMean := 1-near, 1-far
	divisor := nearMean*nearMean - z*z*near
	if !(nearMean > 0 && divisor > 0) { // the samples are at the end, or next to it
		return 0
	}
	root := nearMean*farMean + z*math.Sqrt(far*divisor+near*farMean*farMean)
	nearPart := mean * divisor * divisor * divisor
	return nearPart / (nearPart + rest*root*root*root)
}

// Difference returns the interval of to.Value - from.Value at the level of the normal quantile z, or NaNs if either
// has no interval. The estimates must be independent. It is Newcombe's method, which keeps the skew of each side.
func Difference(from, to *Estimate, z float64) (low, high float64) {
	fromLow, fromHigh := from.BoundsAt(z)
	toLow, toHigh := to.BoundsAt(z)
	// Only a value by importance sampling can lie outside its range.
	fromValue, toValue := from.Returns.clamp(from.Value), to.Returns.clamp(to.Value)
	low = toValue - fromValue - math.Hypot(toValue-toLow, fromHigh-fromValue)
	high = toValue - fromValue + math.Hypot(toHigh-toValue, fromValue-fromLow)
	return low, high
}
