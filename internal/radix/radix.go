// Package radix sorts pairs of words, several times as fast as comparing them.
package radix

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Pair sorts by its Key.
type Pair struct{ Key, Value uint64 }

// Sorter keeps its buffers from one sort to the next. The zero value is ready to use.
type Sorter struct {
	spare []Pair
	// ends is a stack, with the ends of the groups at each depth.
	ends []int32
}

// A group of up to small pairs is left to insertion. One of up to cached pairs fits in the processor's first cache.
const small, cached = 24, 1 << 10

// Sort is stable.
func (s *Sorter) Sort(pairs []Pair) {
	if slices.IsSortedFunc(pairs, func(a, b Pair) int { return cmp.Compare(a.Key, b.Key) }) {
		return
	}
	if len(pairs) > small {
		s.spare = column.Resize(s.spare, len(pairs))
		s.divide(pairs, s.spare, true)
	}
	for i := 1; i < len(pairs); i++ {
		if p := pairs[i]; p.Key < pairs[i-1].Key {
			at := i
			for ; at > 0 && p.Key < pairs[at-1].Key; at-- {
				pairs[at] = pairs[at-1]
			}
			pairs[at] = p
		}
	}
}

// divide sorts pairs down to small groups, by where their keys lie in the range of all.
// They end up where they are if home is set, and else in other.
func (s *Sorter) divide(pairs, other []Pair, home bool) {
	least, most := pairs[0].Key, pairs[0].Key
	for _, p := range pairs {
		least, most = min(least, p.Key), max(most, p.Key)
	}
	if least == most {
		if !home {
			copy(other, pairs)
		}
		return
	}
	width := bits.Len(uint(len(pairs)))
	if len(pairs) > cached {
		width = min(width-8, 10)
	}
	shift := max(bits.Len64(most-least)-width, 0) & 63
	base := len(s.ends)
	ends := column.Grow(&s.ends, base+int((most-least)>>shift)+1)[base:]
	for _, p := range pairs {
		ends[(p.Key-least)>>shift]++
	}
	var start, largest int32
	for digit, count := range ends {
		ends[digit] = start
		start += count
		largest = max(largest, count)
	}
	for _, p := range pairs {
		end := &ends[(p.Key-least)>>shift]
		other[*end] = p
		*end++
	}
	// Small groups go home together, up to each large one.
	var from, done int32
	for i := 0; largest > small && i < len(ends); from, i = ends[i], i+1 {
		if to := ends[i]; to-from > small {
			if home {
				copy(pairs[done:from], other[done:from])
			}
			s.divide(other[from:to], pairs[from:to], !home)
			done = to
		}
	}
	s.ends = s.ends[:base]
	if home {
		copy(pairs[done:], other[done:])
	}
}
