package estimate

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// system is the matrix M of V = g + M V.
type system struct {
	// The rows lie in the order of a sweep, which then reads them straight through.
	matrix
	// order has the states nearest to an end first, so that one sweep carries values along a whole chain.
	order []int32
}

// newSystem also returns a state from which no end can be reached, or -1.
func newSystem(m matrix, ends []bool) (s *system, endless int) {
	s = &system{matrix: m}
	for state, ends := range ends {
		if ends {
			s.order = append(s.order, int32(state))
		}
	}
	// A search from there needs the links backward, but only those of states that it has yet to reach.
	var reversed []link
	for state := 0; state < len(ends) && len(s.order) > 0; state++ {
		targets, _ := m.row(state)
		for i := 0; i < len(targets) && !ends[state]; i++ {
			reversed = append(column.Room(reversed, 1), link{targets[i], int32(state)})
		}
	}
	var back matrix
	back.set(len(ends), reversed, nil)
	reached := slices.Clone(ends)
	for i := 0; i < len(s.order); i++ {
		sources, _ := back.row(int(s.order[i]))
		for _, from := range sources {
			if !reached[from] {
				reached[from], s.order = true, append(s.order, from)
			}
		}
	}
	for state, reached := range reached {
		if !reached {
			s.order = append(s.order, int32(state))
		}
	}
	if !slices.IsSorted(s.order) {
		s.matrix = m.reordered(s.order)
	}
	return s, slices.Index(reached, false)
}

// change sets dst to what one Gauss-Seidel sweep adds to x. A nil gains stands for zeros.
func (s *system) change(dst, x, gains []float64) {
	copy(dst, x)
	for i, state := range s.order {
		targets, weights := s.row(i)
		if dst[state] = dot(weights, targets, dst); gains != nil {
			dst[state] += gains[state]
		}
	}
	floats.Sub(dst, x)
}

// dot adds in a tree, so that few additions wait for each other.
func dot(weights []float64, targets []int32, x []float64) (sum float64) {
	blocks, rest := column.Blocks(targets)
	factors, last := column.Blocks(weights)
	factors = factors[:len(blocks)]
	for i := range blocks {
		t, w := &blocks[i], &factors[i]
		sum += (w[0]*x[t[0]] + w[1]*x[t[1]]) + (w[2]*x[t[2]] + w[3]*x[t[3]]) + ((w[4]*x[t[4]] + w[5]*x[t[5]]) + (w[6]*x[t[6]] + w[7]*x[t[7]]))
	}
	for i, t := range rest {
		sum += last[i] * x[t]
	}
	return sum
}

// The solver aims at a change of tight, and accepts loose, both relative to the largest value.
const (
	tight, loose = 1e-15, 1e-11
	maxRestarts  = 50
)

// solve finds the fixed point of the sweep by BiCGSTAB. Sweeps alone would
// need as many rounds as episodes have steps, many times over.
func (s *system) solve(ctx context.Context, gains []float64) ([]float64, error) {
	n := len(gains)
	x, residual := make([]float64, n), make([]float64, n)
	best, bestError := make([]float64, n), math.Inf(1)
	for range maxRestarts {
		s.change(residual, x, gains)
		scale := max(norm(x), norm(gains), math.SmallestNonzeroFloat64)
		relative := norm(residual) / scale
		improved := relative < bestError/2
		if relative < bestError {
			bestError = relative
			floats.AddTo(best, x, residual)
		}
		if bestError <= tight || bestError <= loose && !improved {
			return best, nil
		}
		if !improved { // a breakdown: go on from one sweep past the best point
			copy(x, best)
			s.change(residual, x, gains)
		}
		if err := s.iterate(ctx, x, residual, tight*scale); err != nil {
			return nil, err
		}
	}
	return nil, fault.Data("the values did not converge, as episodes hardly ever end; use a --gamma further below 1")
}

// norm is several times as fast as gonum's.
func norm(x []float64) (largest float64) {
	for _, f := range x {
		largest = max(largest, math.Abs(f))
	}
	return largest
}

// iterate moves x until its residual r is below the tolerance, or the method breaks down.
func (s *system) iterate(ctx context.Context, x, r []float64, tolerance float64) error {
	shadow, p, v, t := slices.Clone(r), slices.Clone(r), make([]float64, len(x)), make([]float64, len(x))
	rho := floats.Dot(shadow, r)
	for range min(2*len(x)+10, 20_000) {
		// The matrix is I minus the sweep, so change gives its product with the sign reversed.
		s.change(v, p, nil)
		alpha := -rho / floats.Dot(shadow, v)
		if alpha == 0 || math.IsNaN(alpha) || math.IsInf(alpha, 0) || ctx.Err() != nil {
			break
		}
		floats.AddScaled(x, alpha, p)
		floats.AddScaled(r, alpha, v)
		s.change(t, r, nil)
		omega := -floats.Dot(t, r) / floats.Dot(t, t)
		if omega == 0 || math.IsNaN(omega) || math.IsInf(omega, 0) {
			break
		}
		floats.AddScaled(x, omega, r)
		if floats.AddScaled(r, omega, t); norm(r) <= max(tolerance, tight*norm(x)) {
			break
		}
		next := floats.Dot(shadow, r)
		floats.AddScaled(p, omega, v)
		floats.AddScaledTo(p, r, next/rho*alpha/omega, p)
		rho = next
	}
	return ctx.Err()
}
