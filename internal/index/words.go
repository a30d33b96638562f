// Package index numbers distinct keys from zero, in the order in which they come.
// It exists because Go's map costs several times as much in the per-row loops.
package index

import (
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Words numbers 64-bit keys. The zero value is ready to use.
type Words struct {
	// Keys holds each key at its number.
	Keys []uint64
	// A slot has a key's number plus one, so that zero means empty. At most a quarter
	// are used, as a probe past the first is mispredicted.
	slots []int32
	shift uint8
	// small is a shortcut: it has the same by key, for keys that are not too few for the room that takes.
	small []int32
}

// Mix spreads the bits of a word over all of the result.
func Mix(word uint64) uint64 {
	high, low := bits.Mul64(word^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd6e8feb86659fd93
}

// Add returns the number of key, which is the old len(w.Keys) if the key is new.
func (w *Words) Add(key uint64) int32 {
	if key < uint64(len(w.small)) && w.small[key] != 0 {
		return w.small[key] - 1
	}
	if 4*len(w.Keys) >= len(w.slots) {
		w.grow()
	}
	slot := w.slot(key)
	if *slot == 0 {
		w.Keys = append(w.Keys, key)
		*slot = int32(len(w.Keys))
	}
	if key < uint64(max(min(1024+64*len(w.Keys), 1<<18), 4*len(w.Keys))) {
		column.Grow(&w.small, int(key)+1)[key] = *slot
	}
	return *slot - 1
}

// AddAll returns the number of each key. In an index that is larger than the cache it is several
// times as fast as Add, because it first fetches what each lookup will need, and those misses overlap.
func (w *Words) AddAll(numbers []int32, keys []uint64) []int32 {
	numbers = column.Resize(numbers, len(keys))
	for done := 0; done < len(keys); {
		done += lookUpSmall(numbers[done:], keys[done:], w.small)
		end := min(done+overlapped, len(keys))
		w.addFew(numbers[done:end], keys[done:end])
		done = end
	}
	return numbers
}

// lookUpSmall stops at the first key that small lacks.
func lookUpSmall(numbers []int32, keys []uint64, small []int32) int {
	numbers = numbers[:len(keys)]
	for i, key := range keys {
		if key >= uint64(len(small)) || small[key] == 0 {
			return i
		}
		numbers[i] = small[key] - 1
	}
	return len(keys)
}

func (w *Words) addFew(numbers []int32, keys []uint64) {
	if len(w.Keys) > 1<<15 {
		for i, key := range keys {
			numbers[i] = 0
			if key < uint64(len(w.small)) {
				numbers[i] = w.small[key]
			}
		}
		for i, key := range keys {
			numbers[i] = w.slots[Mix(key)>>(w.shift&63)*column.Bit(numbers[i] == 0)]
		}
		for i, slot := range numbers {
			numbers[i] = int32(w.Keys[max(slot, 1)-1])
		}
	}
	for i := w.lookUp(numbers, keys); i < len(keys); i += 1 + w.lookUp(numbers[i+1:], keys[i+1:]) {
		numbers[i] = w.Add(keys[i])
	}
}

// lookUp stops at the first key that is new or that small has room for. With no call in it, the loop keeps all it needs in registers.
func (w *Words) lookUp(numbers []int32, keys []uint64) int {
	for i, key := range keys {
		if key < 1<<18 || len(w.slots) == 0 {
			return i
		}
		numbers[i] = *w.slot(key) - 1
		if numbers[i] < 0 {
			return i
		}
	}
	return len(keys)
}

// Find returns the number of key, or -1.
func (w *Words) Find(key uint64) int32 {
	if len(w.slots) == 0 {
		return -1
	}
	return *w.slot(key) - 1
}

func (w *Words) slot(key uint64) *int32 {
	for at := int(Mix(key) >> (w.shift & 63)); ; at = (at + 1) & (len(w.slots) - 1) {
		if slot := &w.slots[at]; *slot == 0 || w.Keys[*slot-1] == key {
			return slot
		}
	}
}

func (w *Words) grow() {
	size := max(2*len(w.slots), 1<<12)
	w.slots = column.Resize(w.slots, size)
	w.Keys = column.Room(w.Keys, size/4-len(w.Keys))
	clear(w.slots) // also of new memory, which would fault once when read and again when written
	w.shift = uint8(bits.LeadingZeros64(uint64(size - 1)))
	for i, key := range w.Keys {
		*w.slot(key) = int32(i + 1)
	}
}

// Shrink is Reset, after which lookups touch only as much memory as the new keys need.
func (w *Words) Shrink() {
	w.Keys = w.Keys[:0]
	w.slots = w.slots[:0]
	w.small = w.small[:0]
}

// Reset forgets every key, and keeps the memory.
func (w *Words) Reset() {
	w.Keys = w.Keys[:0]
	w.small = w.small[:0]
	clear(w.slots)
}
