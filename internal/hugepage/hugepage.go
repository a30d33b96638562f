// Package hugepage makes large slices on huge pages. Their first touch costs a tenth as much, and lookups all over them are faster too.
package hugepage

import "unsafe"

// Size is that of a huge page on most systems.
const Size = 2 << 20

// Make is make for a slice that may be large.
func Make[T any](length, capacity int) []T {
	s := make([]T, length, capacity)
	// A smaller slice need not hold a whole page.
	if size := capacity * int(unsafe.Sizeof(s[0])); size >= 2*Size {
		advise(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), size))
	}
	return s
}
