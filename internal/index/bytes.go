package index

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// Bytes numbers byte strings, and keeps a copy of each. The zero value is ready to use.
type Bytes struct {
	data  []byte
	ends  []int
	slots []uint64 // 32 bits of the hash, then the number plus one
}

// Len is the number of keys.
func (b *Bytes) Len() int { return len(b.ends) }

// Size is the memory in use, in bytes.
func (b *Bytes) Size() int { return len(b.data) + 8*len(b.ends) + 8*len(b.slots) }

// Key returns the key with that number.
func (b *Bytes) Key(number int32) []byte {
	if number == 0 {
		return b.data[:b.ends[0]]
	}
	return b.data[b.ends[number-1]:b.ends[number]]
}

// Add returns the number of key, which is the old Len if the key is new.
func (b *Bytes) Add(key []byte) int32 {
	if 2*len(b.ends) >= len(b.slots) {
		b.grow()
	}
	slot, hash := b.slot(key)
	if *slot == 0 {
		b.data = append(b.data, key...)
		b.ends = append(b.ends, len(b.data))
		*slot = hash<<32 | uint64(len(b.ends))
	}
	return int32(*slot) - 1
}

// Find returns the number of key, or -1.
func (b *Bytes) Find(key []byte) int32 {
	if len(b.slots) == 0 {
		return -1
	}
	slot, _ := b.slot(key)
	return int32(*slot) - 1
}

func (b *Bytes) slot(key []byte) (*uint64, uint64) {
	hash, mask := xxh3.Hash(key)>>32, uint64(len(b.slots)-1)
	for at := hash & mask; ; at = (at + 1) & mask {
		if slot := &b.slots[at]; *slot == 0 || *slot>>32 == hash && bytes.Equal(b.Key(int32(*slot)-1), key) {
			return slot, hash
		}
	}
}

func (b *Bytes) grow() {
	old := b.slots
	b.slots = make([]uint64, max(2*len(old), 1024))
	mask := uint64(len(b.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			at := slot >> 32 & mask
			for b.slots[at] != 0 {
				at = (at + 1) & mask
			}
			b.slots[at] = slot
		}
	}
}

// Reset forgets every key, and keeps the memory.
func (b *Bytes) Reset() {
	b.data, b.ends = b.data[:0], b.ends[:0]
	clear(b.slots)
}
