package column

import (
	"unsafe"

	"github.com/mcbatch/mcbatch/internal/hugepage"
)

// Resize returns s with length n and unspecified contents.
func Resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return hugepage.Make[T](n, n+n/8)
}

// Room is slices.Grow for a slice that may get large. It at least doubles,
// where append would take many small steps, each on fresh pages.
func Room[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(hugepage.Make[T](0, max(2*cap(s), len(s)+n)), s...)
}

// Grow lengthens *s with zeros to at least n, and returns it.
func Grow[T any](s *[]T, n int) []T {
	had := len(*s)
	if had < n {
		*s = Room(*s, n-had)[:n]
		clear((*s)[had:]) // also of new memory, which would fault once when read and again when written
	}
	return *s
}

// Blocks views s as arrays, and what is left over. A loop that nearly every value of a log
// passes through goes by these, which spares it most of its counting and bounds checks.
func Blocks[T any](s []T) (blocks [][8]T, rest []T) {
	if len(s) < 8 {
		return nil, s
	}
	return unsafe.Slice((*[8]T)(s), len(s)/8), s[len(s)&^7:]
}

// Gather sets dst[i] to src[index[i]].
func Gather[T any](dst, src []T, index []int32) []T {
	dst = Resize(dst, len(index))
	outs, out := Blocks(dst)
	blocks, rest := Blocks(index)
	outs = outs[:len(blocks)]
	for i := range blocks {
		o, at := &outs[i], &blocks[i]
		o[0], o[1], o[2], o[3] = src[at[0]], src[at[1]], src[at[2]], src[at[3]]
		o[4], o[5], o[6], o[7] = src[at[4]], src[at[5]], src[at[6]], src[at[7]]
	}
	for i, at := range rest {
		out[i] = src[at]
	}
	return dst
}

// Scatter sets dst[index[i]] to src[i].
func Scatter[T any](dst, src []T, index []int32) {
	ins, in := Blocks(src[:len(index)])
	blocks, rest := Blocks(index)
	ins = ins[:len(blocks)]
	for i := range blocks {
		b, at := &ins[i], &blocks[i]
		dst[at[0]], dst[at[1]], dst[at[2]], dst[at[3]] = b[0], b[1], b[2], b[3]
		dst[at[4]], dst[at[5]], dst[at[6]], dst[at[7]] = b[4], b[5], b[6], b[7]
	}
	for i, at := range rest {
		dst[at] = in[i]
	}
}

// Fill returns s as n copies of value.
func Fill[T any](s []T, value T, n int) []T {
	s = Resize(s, n)
	if n < 8 {
		for i := range s {
			s[i] = value
		}
		return s
	}
	block := [8]T{value, value, value, value, value, value, value, value}
	blocks, _ := Blocks(s)
	for i := range blocks {
		blocks[i] = block
	}
	*(*[8]T)(s[n-8:]) = block
	return s
}

// Sequence returns s holding from, from+1 ... to-1.
func Sequence(s []int32, from, to int) []int32 {
	s = Resize(s, to-from)
	for i := range s {
		s[i] = int32(from + i)
	}
	return s
}

// Bit is 1 for true. It compiles without a branch.
func Bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
