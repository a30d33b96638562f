package reducer

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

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
	v.Sum, v.Mass, v.Scale = math.Ldexp(v.Sum, by), math.Ldexp(v.Mass, by), w.Scale
	return w.Mantissa
}

// Observe adds one episode, whose visits are v. It is Merge with the stats of that one, in a third of the time.
func (s *Stats) Observe(v *WeightedSum, weighted bool) {
	d := float64(v.Count)
	if weighted {
		d = v.Mass
	}
	if s.Weight == 0 || v.Scale != s.Scale && v.Mass != 0 {
		s.Merge(&Stats{Count: int64(v.Count), Episodes: 1, Sum: v.Sum, Weight: d, Squares: d * d,
			Mass: v.Mass, MassSquares: v.Mass * v.Mass, Scale: v.Scale, Weighted: weighted})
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
}

// Sampling says how AddWeightedEpisode weights a visit.
type Sampling struct {
	Gamma      float64
	EveryVisit bool
	// Weighted divides by the sum of the weights, not by the number of visits.
	Weighted bool
	// ActionValues leaves a visit's own action out of its weight, as the key holds it.
	ActionValues bool
}

// AddWeightedEpisode is AddEpisode by importance sampling, with each step's ratio of target to logged probability.
func (t *Table) AddWeightedEpisode(codes []uint64, rewards, ratios []float64, how Sampling) float64 {
	s, slots, size := t.place(codes)
	pending, stats := column.Grow(&s.pending, size), column.Grow(&s.weighted, size)
	t.touched = column.Resize(t.touched, len(codes))
	g, after, n := 0.0, One, uint64(0)
	for i := len(slots) - 1; i >= 0; i-- {
		g = rewards[i] + how.Gamma*g
		w := after
		if m := after.Mantissa * ratios[i]; InRange(m) || after.Mantissa == 0 {
			after.Mantissa = m
		} else {
			after = after.Times(ratios[i])
		}
		if !how.ActionValues {
			w = after
		}
		v := &pending[slots[i]]
		t.touched[n] = slots[i]
		n += column.Bit(v.Count == 0)
		if how.EveryVisit {
			v.Add(g, w)
		} else {
			v.Sum, v.Mass, v.Scale, v.Count = w.Mantissa*g, w.Mantissa, w.Scale, 1
		}
	}
	for _, slot := range t.touched[:n] {
		v := &pending[slot]
		stats[slot].Observe(v, how.Weighted)
		*v = WeightedSum{}
	}
	return g
}
