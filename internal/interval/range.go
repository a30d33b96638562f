package interval

import "math"

// Range is the least and the greatest of some returns.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}

// Empty is the range of no returns. Any other range holds it.
func Empty() Range { return Range{math.Inf(1), math.Inf(-1)} }

// IsEmpty reports whether the range holds no return.
func (r Range) IsEmpty() bool { return r.Min > r.Max }

// With returns the range widened to hold a return. It passes a NaN by.
// The branches are nearly never taken, so they cost less than min and max would in a loop over steps.
func (r Range) With(g float64) Range {
	if g < r.Min {
		r.Min = g
	}
	if g > r.Max {
		r.Max = g
	}
	return r
}

// Union returns the least range that holds both.
func (r Range) Union(other Range) Range {
	return Range{min(r.Min, other.Min), max(r.Max, other.Max)}
}

func (r Range) clamp(x float64) float64 {
	if x < r.Min {
		return r.Min
	}
	if x > r.Max {
		return r.Max
	}
	return x
}
