package estimate

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
)

// The gains are made from known values. The systems are large enough for bands, and the second for fetching ahead.
func TestSolveLargeSystems(t *testing.T) {
	for _, test := range []struct{ states, links, workers int }{{150_000, 12, 3}, {1_100_000, 1, 2}} {
		rng := rand.New(rand.NewPCG(7, 8))
		want, gains, ends := make([]float64, test.states), make([]float64, test.states), make([]bool, test.states)
		for state := range want {
			want[state], ends[state] = rng.Float64(), rng.IntN(2) == 0
		}
		var all []link
		var weights []float64
		for state := range want {
			gains[state] = want[state]
			for range rng.IntN(2*test.links + 1) {
				to, weight := rng.IntN(test.states), 0.1/float64(test.links)
				all, weights = append(all, link{int32(state), int32(to)}), append(weights, weight)
				gains[state] -= weight * want[to]
			}
		}
		var m matrix
		m.set(test.states, all, weights)
		s, _ := newSystem(m, ends, test.workers)
		got, err := s.solve(t.Context(), gains)
		if err != nil || len(s.bands) == 0 {
			t.Fatalf("%+v: %v, with %d bands", test, err, len(s.bands))
		}
		var wrong uint64
		for state := range want {
			wrong += column.Bit(!(math.Abs(got[state]-want[state]) < 1e-13))
		}
		if wrong > 0 {
			t.Errorf("%+v: %d values are wrong", test, wrong)
		}
	}
}

// No state is an end: a chain of states that each also lead to themselves runs into a ring. Only a sweep against the links converges.
func TestSolveALongRing(t *testing.T) {
	const states, gamma = 20_000, 0.9999
	var all []link
	var weights []float64
	want, gains := make([]float64, states), make([]float64, states)
	for state := range want {
		want[state] = float64(state % 7)
	}
	for state := range int32(states) {
		next := state + 1
		if next == states {
			next = states / 2
		}
		all = append(all, link{state, state}, link{state, next})
		weights = append(weights, 0.001*gamma, 0.999*gamma)
		gains[state] = want[state] - gamma*(0.001*want[state]+0.999*want[next])
	}
	var m matrix
	m.set(states, all, weights)
	s, _ := newSystem(m, make([]bool, states), 1)
	got, err := s.solve(t.Context(), gains)
	if err != nil || !floats.EqualApprox(got, want, 1e-6) {
		t.Errorf("the values are wrong: %v", err)
	}
}
