package reducer

import "math"

// Weight is a product of ratios, Mantissa × 2^Scale, that neither overflows nor underflows.
// Scale stays zero until it has to move, so most weights add up as plain floats.
type Weight struct {
	Mantissa float64
	Scale    int32
}

// One is the empty product.
var One = Weight{Mantissa: 1}

// InRange says that a mantissa is from 2^-128 to 2^128, so that the product of four is still a float.
// While a product is, multiplying the mantissa is enough, and much faster than Times.
func InRange(mantissa float64) bool { return math.Float64bits(mantissa)>>52-(1023-128) < 256 }

// Times returns w × ratio, with a mantissa near one.
func (w Weight) Times(ratio float64) Weight {
	if w.Mantissa == 0 || ratio == 0 {
		return Weight{}
	}
	a, aScale := math.Frexp(w.Mantissa)
	b, bScale := math.Frexp(ratio)
	// Past 2^±2^30, which takes a billion steps, the scale stays at that bound.
	return Weight{a * b, int32(max(min(int(w.Scale)+aScale+bScale, 1<<30-1), 1-1<<30))}
}

// AtMost returns the smaller of w and a limit that is InRange.
func (w Weight) AtMost(limit float64) Weight {
	value := w.Mantissa
	if w.Scale != 0 {
		value = math.Ldexp(value, int(w.Scale))
	}
	if value > limit {
		return Weight{Mantissa: limit}
	}
	return w
}

// WeightedSum adds up weighted values and their weights. Sum and Mass are both divided by 2^Scale.
type WeightedSum struct {
	Sum, Mass float64
	Scale     int32
	Count     int32
}

// Add adds a value with its weight.
func (v *WeightedSum) Add(g float64, w Weight) {
	if w.Scale != v.Scale {
		w.Mantissa = v.align(w)
	}
	v.Sum += w.Mantissa * g
	v.Mass += w.Mantissa
	v.Count++
}

// align takes on the larger of the two scales, and returns w in it.
func (v *WeightedSum) align(w Weight) float64 {
	by := int(v.Scale - w.Scale)
	if w.Mantissa == 0 || by > 0 && v.Mass != 0 {
		return math.Ldexp(w.Mantissa, -by)
	}
	v.Sum = math.Ldexp(v.Sum, by)
	v.Mass = math.Ldexp(v.Mass, by)
	v.Scale = w.Scale
	return w.Mantissa
}

// Observe adds one episode, whose visits are v. It is Merge with the stats of that one, in a third of the time.
// unit is the hash of its unit, or nil without units.
func (s *Stats) Observe(v *WeightedSum, weighted bool, unit *uint64) {
	d := float64(v.Count)
	if weighted {
		d = v.Mass
	}
	if s.Weight == 0 || v.Scale != s.Scale && v.Mass != 0 {
		one := Stats{Count: int64(v.Count), Episodes: 1, Sum: v.Sum, Weight: d, Squares: d * d,
			Mass: v.Mass, MassSquares: v.Mass * v.Mass, Scale: v.Scale, Weighted: weighted}
		if unit != nil {
			one.Groups.Add(GroupOf(*unit), v.Sum, d)
		}
		s.Merge(&one)
		return
	}
	shift := (v.Sum - (s.Sum+s.Residue)/s.Weight*d) / (s.Weight + d)
	s.recentre(shift)
	distance := shift * s.Weight
	s.Spread += distance * distance
	s.Cross += d * distance
	s.add(v.Sum, d)
	s.Count += int64(v.Count)
	s.Episodes++
	s.Squares += d * d
	s.Mass += v.Mass
	s.MassSquares += v.Mass * v.Mass
	if unit != nil {
		s.Groups.Add(GroupOf(*unit), v.Sum, d)
	}
}
