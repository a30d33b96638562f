package returns_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/returns"
)

func naive(d returns.Discount, rewards []float64, times []int64, t int) float64 {
	var terms []float64
	for u := t; u < len(rewards); u++ {
		if d.Steps > 0 && int64(u-t) >= d.Steps || d.Span > 0 && times[u]-times[t] > d.Span {
			break
		}
		exponent := float64(u - t)
		if d.Per > 0 {
			exponent = float64(times[u]-times[t]) / float64(d.Per)
		}
		terms = append(terms, math.Pow(d.Gamma, exponent)*rewards[u])
	}
	if d.Max {
		return floats.Max(terms)
	}
	return floats.Sum(terms)
}

func TestAgainstTheDefinitions(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	sometimes := func(n int64) int64 { return rng.Int64N(2) * (1 + rng.Int64N(n)) }
	for range 3000 {
		f := returns.Filler{Discount: returns.Discount{
			Gamma: []float64{0, 0.5, 0.99, 1}[rng.IntN(4)], Per: sometimes(5), Steps: sometimes(6), Span: sometimes(12), Max: rng.IntN(2) == 0,
		}}
		var rewards []float64
		var times []int64
		for now := int64(-5); len(times) == 0 || rng.IntN(15) > 0; now += rng.Int64N(5) {
			rewards, times = append(rewards, float64(rng.IntN(3))*rng.NormFloat64()), append(times, now)
		}
		for step, got := range f.Fill(nil, rewards, times) {
			if want := naive(f.Discount, rewards, times, step); math.Abs(got-want) > 1e-12 || want == 0 && got != 0 {
				t.Fatalf("%+v of %v at %v: step %d has %v, want %v", f.Discount, rewards, times, step, got, want)
			}
		}
		if got, want := floats.Sum(f.Increments(nil, rewards, times)), naive(f.Discount, rewards, times, 0); math.Abs(got-want) > 1e-12 {
			t.Fatalf("%+v of %v at %v: the increments add up to %v, want %v", f.Discount, rewards, times, got, want)
		}
	}
}
