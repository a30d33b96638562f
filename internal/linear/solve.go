package linear

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// ErrOverflow says that the sums of squares are not finite.
var ErrOverflow = errors.New("the squares of the features or the returns add up to more than a float can hold")

const (
	// leastRidge lets Cholesky factor a matrix that collinear features have made singular. Rounding is about 1e-14.
	leastRidge = 1e-11
	// refinements is how often the solution is corrected for a ridge that was not asked for.
	refinements = 8
)

// system is the normal equations of the features that vary, scaled so that each has a variance of 1.
type system struct {
	*moments
	// features holds their variables, and scales the root of each one's sum of squares.
	features []int
	scales   []float64
	// groups holds the group of each, or -1 for a number, and groupSquares each group's total sum of squares.
	groups       []int
	groupSquares map[int]float64
}

func newSystem(m *moments, indicators []Indicator) (*system, error) {
	s := &system{moments: m, groupSquares: map[int]float64{}}
	for i := range m.variables() {
		squares := m.product(i, i)
		if !(squares <= math.MaxFloat64) {
			return nil, ErrOverflow
		}
		if i == m.target() || squares <= 0 {
			continue
		}
		group := -1
		if i > m.target() {
			group = indicators[i-m.target()-1].Group
			s.groupSquares[group] += squares
		}
		s.features = append(s.features, i)
		s.scales = append(s.scales, math.Sqrt(squares))
		s.groups = append(s.groups, group)
	}
	return s, nil
}

// entry returns a correlation. The indicators of a group add up to 1, which leaves the level of their weights open.
// The second term settles it as a ridge would, but free of rounding, and changes nothing else.
func (s *system) entry(i, j int) float64 {
	scale := s.scales[i] * s.scales[j]
	correlation := s.product(s.features[i], s.features[j]) / scale
	if group := s.groups[i]; group >= 0 && group == s.groups[j] {
		return correlation + scale/s.groupSquares[group]
	}
	return correlation
}

// factor returns the Cholesky factor with the least ridge, from the given one up, that has one.
func (s *system) factor(ridge float64) (factor blas64.Triangular, used float64, err error) {
	n := len(s.features)
	matrix := blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: make([]float64, n*n)}
	for used = max(ridge, leastRidge); used <= ridge+1; used *= 10 {
		for i := range n {
			for j := i; j < n; j++ {
				matrix.Data[i*n+j] = s.entry(i, j)
			}
			matrix.Data[i*n+i] += used
		}
		if factor, ok := lapack64.Potrf(matrix); ok {
			return factor, used, nil
		}
	}
	return factor, 0, ErrOverflow // finite sums always have one
}

// solve returns a weight for each variable. The target's is -1, so that the weighted sum of a row is its residual, up to the intercept.
func solve(m *moments, indicators []Indicator, ridge float64) ([]float64, error) {
	s, err := newSystem(m, indicators)
	if err != nil {
		return nil, err
	}
	weights := make([]float64, m.variables())
	weights[m.target()] = -1
	n := len(s.features)
	if n == 0 {
		return weights, nil
	}
	factor, used, err := s.factor(ridge)
	if err != nil {
		return nil, err
	}
	right := make([]float64, n)
	for i, variable := range s.features {
		right[i] = m.product(variable, m.target()) / s.scales[i]
	}
	// Each round pulls toward the last solution with the surplus ridge, and so takes away that much of its bias.
	solution := blas64.Vector{N: n, Inc: 1, Data: make([]float64, n)}
	for range refinements {
		floats.AddScaledTo(solution.Data, right, used-ridge, solution.Data)
		blas64.Trsv(blas.Trans, factor, solution)
		blas64.Trsv(blas.NoTrans, factor, solution)
	}
	for i, variable := range s.features {
		weights[variable] = solution.Data[i] / s.scales[i]
	}
	return weights, nil
}

// intercept is the one that makes the mean residual zero.
func (m *moments) intercept(weights []float64) (intercept float64) {
	for i, weight := range weights {
		origin, offset := m.meanOf(i)
		intercept -= weight * (origin + offset)
	}
	return intercept
}

// meanSquaredError is that, on these rows, of weights that were fitted to others.
func (m *moments) meanSquaredError(weights []float64, fitted *moments) float64 {
	var squares, bias float64
	for i, weight := range weights {
		if weight == 0 {
			continue
		}
		across := weight * m.product(i, i)
		for j, other := range weights[:i] {
			across += 2 * other * m.product(i, j)
		}
		squares += weight * across
		origin, offset := m.meanOf(i)
		fittedOrigin, fittedOffset := fitted.meanOf(i)
		bias += weight * ((origin - fittedOrigin) + (offset - fittedOffset))
	}
	return max(squares, 0)/m.rows + bias*bias
}
