// Package returns holds every definition of a return. Each takes time linear in the length of an episode.
package returns

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Discount defines the return from a step on. Times and durations are in nanoseconds.
type Discount struct {
	Gamma float64
	// Per, unless zero, is the time over which Gamma applies once. Otherwise that is one step.
	Per int64
	// Steps, unless zero, is how many rewards count. Span, unless zero, is how long after the step they count.
	Steps, Span int64
	// Max takes the largest discounted reward, and not their sum.
	Max bool
}

// Timed reports whether the return needs the time of each step. Times must not go back.
func (d *Discount) Timed() bool { return d.Per != 0 || d.Span != 0 }

// Plain reports whether the return is the usual discounted sum, which estimators compute as they go.
func (d *Discount) Plain() bool { return *d == Discount{Gamma: d.Gamma} }

// Recursive reports whether a return is its step's reward plus a multiple of the next return, as TD and bootstrap need.
func (d *Discount) Recursive() bool { return d.Steps == 0 && d.Span == 0 && !d.Max }

// Filler computes returns. It has buffers, so each goroutine has its own.
type Filler struct {
	Discount
	factors  []float64
	suffixes []stretch
}

// stretch is the return of consecutive steps, and the discount from the first of them to the step after the last.
type stretch struct{ value, discount float64 }

// then joins a stretch and the one that follows it. It is associative.
func (f *Filler) then(first, second stretch) stretch {
	later, discount := first.discount*second.value, first.discount*second.discount
	if discount < 0x1p-800 { // subnormal numbers are slow
		discount = 0
	}
	if f.Max {
		return stretch{max(first.value, later), discount}
	}
	return stretch{first.value + later, discount}
}

// Factors returns the discount from each of n steps to the next. Times has an entry for each step, and may have one more.
// The result is valid until the next call of any method.
func (f *Filler) Factors(n int, times []int64) []float64 {
	f.factors = column.Fill(f.factors, f.Gamma, n)
	if f.Per == 0 {
		return f.factors
	}
	rate := math.Log(f.Gamma) / float64(f.Per)
	for t := range min(n, len(times)-1) {
		f.factors[t] = 1
		if elapsed := times[t+1] - times[t]; elapsed > 0 {
			f.factors[t] = math.Exp(rate * float64(elapsed))
		}
	}
	return f.factors
}

// within reports whether the reward of step u counts for step t.
func (f *Filler) within(t, u int, times []int64) bool {
	return (f.Steps == 0 || int64(u-t) < f.Steps) && (f.Span == 0 || uint64(times[u]-times[t]) <= uint64(f.Span))
}

// Fill sets dst to the return from each step on.
//
// The window of step t is split at mid. The part before comes from suffixes, computed backward whenever t reaches mid,
// and the part after grows forward. Nothing is subtracted, so a window of zeros is exactly zero.
func (f *Filler) Fill(dst, rewards []float64, times []int64) []float64 {
	n := len(rewards)
	dst = column.Resize(dst, n)
	f.suffixes = column.Resize(f.suffixes, n)
	factors, suffixes := f.Factors(n, times), f.suffixes
	step := func(t int) stretch { return stretch{rewards[t], factors[t]} }
	var ahead stretch
	mid, end := 0, 0
	for t := range n {
		for ; end < n && f.within(t, end, times); end++ {
			switch {
			case t == mid:
			case end == mid:
				ahead = step(end)
			default:
				ahead = f.then(ahead, step(end))
			}
		}
		if t == mid {
			mid = end
			suffixes[mid-1] = step(mid - 1)
			for u := mid - 2; u >= t; u-- {
				suffixes[u] = f.then(step(u), suffixes[u+1])
			}
		}
		dst[t] = suffixes[t].value
		if end > mid {
			dst[t] = f.then(suffixes[t], ahead).value
		}
	}
	return dst
}

// Increments sets dst to what each reward adds to the return of the first step. Each depends on no later step.
func (f *Filler) Increments(dst, rewards []float64, times []int64) []float64 {
	dst = column.Fill(dst, 0, len(rewards))
	factors := f.Factors(len(rewards), times)
	sofar := stretch{rewards[0], factors[0]}
	dst[0] = rewards[0]
	for t := 1; t < len(rewards) && f.within(0, t, times); t++ {
		next := f.then(sofar, stretch{rewards[t], factors[t]})
		dst[t] = sofar.discount * rewards[t]
		if f.Max {
			dst[t] = next.value - sofar.value
		}
		sofar = next
	}
	return dst
}
