// Package reducer sums the visits of episodes into one table, sorted by key, in bounded memory.
package reducer

import (
	"math"
	"slices"
	"unsafe"
)

// Stats is what a table holds for one key. Each episode that visits the key is
// one sample (Y, D): the sum of its returns there, and how many visits those
// were. Importance sampling weights Y, and D too if it is the weighted kind.
// The estimate is V = ΣY / ΣD.
type Stats struct {
	Count, Episodes int64
	// Sum + Residue is ΣY; Residue keeps what rounding took from Sum.
	Sum, Residue float64
	// Weight is ΣD.
	Weight float64
	// Spread is Σ(Y-VD)², Cross is ΣD(Y-VD) and Squares is ΣD². Being centred,
	// they stay accurate when returns are large and close together.
	Spread, Cross, Squares float64

	// Mass is ΣW and MassSquares is ΣW², over episodes, of the importance weights.
	Mass, MassSquares float64
	// Scale says that each weight was divided by 2^Scale, to stay in range.
	Scale int32
	// Weighted says that D is a sum of weights too.
	Weighted bool

	// Groups is empty without units. A copy of the stats shares its memory, so copy them by a Merge into empty ones.
	// It must stay the last field.
	Groups Groups
}

const figuresSize = int(unsafe.Offsetof(Stats{}.Groups))

// figures views all but the groups as bytes, to clear, copy and spill them at once.
func (s *Stats) figures() *[figuresSize]byte { return (*[figuresSize]byte)(unsafe.Pointer(s)) }

// Reset empties s, and keeps the memory of its groups. Setting fields after that is several times as fast as copying a literal.
func (s *Stats) Reset() {
	*s.figures() = [figuresSize]byte{}
	s.Groups.Reset()
}

// Merge adds other's episodes. Up to rounding, it is associative and commutative.
func (s *Stats) Merge(other *Stats) {
	if s.Episodes == 0 {
		*s.figures() = *other.figures()
		s.Groups.Reset()
		s.Groups.merge(&other.Groups)
		return
	}
	if s.Scale != other.Scale {
		other = s.align(*other)
	}
	if s.Weight != 0 && other.Weight != 0 {
		gap := ((other.Sum+other.Residue)/other.Weight - (s.Sum+s.Residue)/s.Weight) / (s.Weight + other.Weight)
		s.recentre(gap * other.Weight)
		shift := -gap * s.Weight
		s.Spread += other.Spread + shift*(shift*other.Squares-2*other.Cross)
		s.Cross += other.Cross - shift*other.Squares
	} else {
		s.Spread += other.Spread
		s.Cross += other.Cross
	}
	s.Residue += other.Residue
	s.add(other.Sum, other.Weight)
	s.Count += other.Count
	s.Episodes += other.Episodes
	s.Squares += other.Squares
	s.Mass += other.Mass
	s.MassSquares += other.MassSquares
	if other.Groups.mask != 0 {
		s.Groups.merge(&other.Groups)
	}
}

// add adds to ΣY and ΣD. What rounding takes from a sum of weights is taken from ΣY too, which leaves V as it should be.
func (s *Stats) add(y, d float64) {
	sum, lost := twoSum(s.Sum, y)
	weight, lostWeight := twoSum(s.Weight, d)
	s.Sum = sum
	s.Weight = weight
	s.Residue += lost
	if s.Weighted && weight != 0 {
		s.Residue -= lostWeight / weight * sum
	}
}

// twoSum returns a + b, and exactly what rounding took from it.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

// recentre moves the V in Spread and Cross up by shift.
func (s *Stats) recentre(shift float64) {
	s.Spread += shift * (shift*s.Squares - 2*s.Cross)
	s.Cross -= shift * s.Squares
}

// uncentre completes stats whose Spread and Cross are about centre, and whose distances from that add up to sum.
func (s *Stats) uncentre(centre, sum float64) {
	s.Count = int64(s.Weight)
	s.Sum, s.Residue = twoSum(float64(centre*s.Weight), sum)
	s.recentre(sum / s.Weight)
}

// align brings s and a copy of other to the scale of the one with the larger weights.
func (s *Stats) align(other Stats) *Stats {
	if other.Mass == 0 || s.Mass != 0 && s.Scale > other.Scale {
		other.Groups.sums = slices.Clone(other.Groups.sums)
		other.rescale(s.Scale)
	} else {
		s.rescale(other.Scale)
	}
	return &other
}

func (s *Stats) rescale(scale int32) {
	// Y holds weights, and D does if it is their sum.
	byY, byD := int(s.Scale-scale), 0
	if s.Weighted {
		byD = byY
	}
	s.Scale = scale
	s.Sum = math.Ldexp(s.Sum, byY)
	s.Residue = math.Ldexp(s.Residue, byY)
	s.Weight = math.Ldexp(s.Weight, byD)
	s.Spread = math.Ldexp(s.Spread, 2*byY)
	s.Cross = math.Ldexp(s.Cross, byY+byD)
	s.Squares = math.Ldexp(s.Squares, 2*byD)
	s.Mass = math.Ldexp(s.Mass, byY)
	s.MassSquares = math.Ldexp(s.MassSquares, 2*byY)
	for i, sum := range s.Groups.sums {
		s.Groups.sums[i] = GroupSum{math.Ldexp(sum.Y, byY), math.Ldexp(sum.D, byD), sum.Group}
	}
}

// unscale undoes Scale in a figure that is in the unit of the returns.
func (s *Stats) unscale(f float64) float64 {
	if s.Scale == 0 || s.Weighted {
		return f
	}
	return math.Ldexp(f, int(s.Scale))
}

// Total is ΣY.
func (s *Stats) Total() float64 {
	if s.Scale == 0 {
		return s.Sum + s.Residue
	}
	return math.Ldexp(s.Sum+s.Residue, int(s.Scale))
}

// Value is the estimate. It is NaN if every weight is zero.
func (s *Stats) Value() float64 { return s.unscale((s.Sum + s.Residue) / s.Weight) }

// StdErr is the standard error of Value, with episodes as the samples. It is NaN below two of them.
func (s *Stats) StdErr() float64 {
	// One episode with all of the weight would seem to have no error at all.
	if s.Episodes < 2 || s.Weighted && s.EffectiveSize() < 1+1e-9 {
		return math.NaN()
	}
	n := float64(s.Episodes)
	return s.unscale(math.Sqrt(max(s.Spread, 0)*n/(n-1)) / s.Weight)
}

// SetStdErr sets Spread, in stats without weights, to what gives that standard error.
func (s *Stats) SetStdErr(stdErr float64) {
	if n := float64(s.Episodes); n > 1 {
		s.Spread = stdErr * s.Weight * stdErr * s.Weight * (n - 1) / n
	}
}

// EffectiveSize is the number of unweighted episodes that the weighted ones are worth.
func (s *Stats) EffectiveSize() float64 {
	if s.Mass == 0 {
		return 0
	}
	return s.Mass / s.MassSquares * s.Mass
}
