package estimate

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
)

// system is the matrix M of V = g + M V.
type system struct {
	// The states are numbered in the order of a sweep, which then goes straight through all but the targets.
	matrix
	// order has the states nearest to an end first, so that one sweep carries values along a whole chain.
	order   []int32
	bands   []band
	workers int
	swept   []float64
}

// band is states that are equally far from an end, so that workers can sweep them at once. It has at least bandLinks links.
type band struct{ from, to int }

const bandLinks = 1 << 19

// newSystem also returns a state from which no end can be reached, or -1.
func newSystem(m matrix, ends []bool, workers int) (s *system, endless int) {
	s = &system{matrix: m, order: column.Room([]int32(nil), len(ends)), workers: workers}
	for state, ends := range ends {
		if ends {
			s.order = append(s.order, int32(state))
		}
	}
	reached := slices.Clone(ends)
	if len(s.order) > 0 {
		s.search(reached)
	}
	endless = slices.Index(reached, false)
	for state := range reached {
		if !reached[state] {
			s.addPostorder(int32(state), reached)
		}
	}
	if !slices.IsSorted(s.order) {
		s.matrix = m.renumbered(s.order)
	}
	return s, endless
}

// addPostorder adds to the order a state and those that it leads to, each after its targets as far as cycles allow.
func (s *system) addPostorder(first int32, reached []bool) {
	type visit struct{ state, nextLink int32 }
	reached[first] = true
	path := []visit{{state: first}}
	for len(path) > 0 {
		last := &path[len(path)-1]
		targets, _ := s.row(int(last.state))
		if int(last.nextLink) == len(targets) {
			s.order = append(s.order, last.state)
			path = path[:len(path)-1]
			continue
		}
		target := targets[last.nextLink]
		last.nextLink++
		if !reached[target] {
			reached[target] = true
			path = append(path, visit{state: target})
		}
	}
}

// search adds to the order the states that lead to those in it, the nearest first.
func (s *system) search(reached []bool) {
	var reversed []link
	for state, reached := range reached {
		if !reached {
			targets, _ := s.row(state)
			reversed = column.Room(reversed, len(targets))
			for _, to := range targets {
				reversed = append(reversed, link{to, int32(state)})
			}
		}
	}
	var back matrix
	back.set(len(reached), reversed, nil)
	for from, to := 0, len(s.order); from < to; from, to = to, len(s.order) {
		start, links := from, 0
		for i, state := range s.order[from:to] {
			links += s.starts[state+1] - s.starts[state]
			if links >= bandLinks {
				s.bands = append(s.bands, band{start, from + i + 1})
				start = from + i + 1
				links = 0
			}
			sources, _ := back.row(int(state))
			for _, source := range sources {
				if !reached[source] {
					reached[source] = true
					s.order = append(s.order, source)
				}
			}
		}
	}
}

// change sets dst to what one Gauss-Seidel sweep adds to x. A nil gains stands for zeros.
func (s *system) change(dst, x, gains []float64) {
	copy(dst, x)
	done := 0
	for _, b := range s.bands {
		s.sweep(dst[done:b.from], done, dst, gains)
		copy(dst[b.from:], s.sweepBand(b, dst, gains))
		done = b.to
	}
	s.sweep(dst[done:], done, dst, gains)
	floats.Sub(dst, x)
}

// sweepBand returns a band's rows of g + M x. Each worker takes as many links as the others.
func (s *system) sweepBand(b band, x, gains []float64) []float64 {
	s.swept = column.Resize(s.swept, b.to-b.from)
	starts := s.starts[b.from : b.to+1]
	rowOf := func(worker int) int {
		row, _ := slices.BinarySearch(starts, starts[0]+(starts[len(s.swept)]-starts[0])*worker/s.workers)
		return row
	}
	var parts sync.WaitGroup
	for i := range s.workers {
		parts.Go(func() { s.sweep(s.swept[rowOf(i):rowOf(i+1)], b.from+rowOf(i), x, gains) })
	}
	parts.Wait()
	return s.swept
}

// sweep sets out to the rows of g + M x, from first on.
func (s *system) sweep(out []float64, first int, x, gains []float64) {
	const fetchedRows, cachedStates = 256, 1 << 20
	// fetched is never read. Filling it brings the targets of the next rows into the cache, with many misses under way at once.
	var fetched []float64
	for i := range out {
		state := first + i
		if i%fetchedRows == 0 && len(x) > cachedStates {
			fetched = column.Gather(fetched, x, s.targets[s.starts[state]:s.starts[min(state+fetchedRows, len(x))]])
		}
		targets, weights := s.row(state)
		out[i] = dot(weights, targets, x)
		if gains != nil {
			out[i] += gains[state]
		}
	}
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
