package estimate

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/hugepage"
)

// The solver aims at a change of tight, and accepts loose, both relative to the largest value.
const (
	tight, loose = 1e-15, 1e-11
	maxRestarts  = 50
)

// solve finds the fixed point of the sweep by BiCGSTAB. Sweeps alone would
// need as many rounds as episodes have steps, many times over. It overwrites gains.
func (s *system) solve(ctx context.Context, gains []float64) ([]float64, error) {
	n := len(gains)
	values := gains
	gains = column.Gather(nil, gains, s.order)
	// In a unit near the largest gain, squares neither overflow nor vanish.
	_, exponent := math.Frexp(norm(gains))
	unit := math.Ldexp(1, max(min(exponent, 1000), -1000))
	floats.Scale(1/unit, gains)
	x, residual := vector(n), vector(n)
	best := vector(n)
	bestError := math.Inf(1)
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
			floats.Scale(unit, best)
			column.Scatter(values, best, s.order)
			return values, nil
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

func vector(n int) []float64 { return hugepage.Make[float64](n, n) }

// norm is several times as fast as gonum's.
func norm(x []float64) (largest float64) {
	for _, f := range x {
		largest = max(largest, math.Abs(f))
	}
	return largest
}

// iterate moves x until its residual r is below the tolerance, or the method breaks down.
func (s *system) iterate(ctx context.Context, x, r []float64, tolerance float64) error {
	shadow := vector(len(x))
	p := vector(len(x))
	v := vector(len(x))
	t := vector(len(x))
	copy(shadow, r)
	copy(p, r)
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
		floats.AddScaled(r, omega, t)
		if norm(r) <= max(tolerance, tight*norm(x)) {
			break
		}
		next := floats.Dot(shadow, r)
		floats.AddScaled(p, omega, v)
		floats.AddScaledTo(p, r, next/rho*alpha/omega, p)
		rho = next
	}
	return ctx.Err()
}
