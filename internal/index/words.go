// Package index numbers distinct keys from zero, in the order in which they come.
// It exists because Go's map costs several times as much in the per-row loops.
package index

import "math/bits"

// Words numbers 64-bit keys. The zero value is ready to use.
type Words struct {
	// Keys holds each key at its number.
	Keys  []uint64
	slots []wordSlot
	shift uint8
}

type wordSlot struct {
	key  uint64
	next int32 // the key's number plus one, so that zero means empty
}

// Mix spreads the bits of a word over all of the result.
func Mix(word uint64) uint64 {
	high, low := bits.Mul64(word^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd6e8feb86659fd93
}

// Add returns the number of key, which is the old len(w.Keys) if the key is new.
func (w *Words) Add(key uint64) int32 {
	if 2*len(w.Keys) >= len(w.slots) {
		w.grow()
	}
	slot := w.slot(key)
	if slot.next == 0 {
		w.Keys = append(w.Keys, key)
		*slot = wordSlot{key, int32(len(w.Keys))}
	}
	return slot.next - 1
}

// Find returns the number of key, or -1.
func (w *Words) Find(key uint64) int32 {
	if len(w.slots) == 0 {
		return -1
	}
	return w.slot(key).next - 1
}

func (w *Words) slot(key uint64) *wordSlot {
	for at := int(Mix(key) >> (w.shift & 63)); ; at = (at + 1) & (len(w.slots) - 1) {
		if slot := &w.slots[at]; slot.key == key || slot.next == 0 {
			return slot
		}
	}
}

func (w *Words) grow() {
	w.slots = make([]wordSlot, max(4*len(w.Keys), 1024))
	w.shift = uint8(bits.LeadingZeros64(uint64(len(w.slots) - 1)))
	for i, key := range w.Keys {
		*w.slot(key) = wordSlot{key, int32(i + 1)}
	}
}

// Reset forgets every key, and keeps the memory.
func (w *Words) Reset() {
	w.Keys = w.Keys[:0]
	clear(w.slots)
}
