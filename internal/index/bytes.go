package index

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/hugepage"
)

// Bytes numbers byte strings, and keeps a copy of each. The zero value is ready to use.
type Bytes struct {
	// data holds each key after its number and its length, so that a lookup misses the cache only twice.
	data   []byte
	starts []int
	// A slot has the top of a key's hash above the key's offset in data.
	slots []uint64
}

const (
	offsetMask = 1<<40 - 1
	keyHeader  = 8
)

// Len is the number of keys.
func (b *Bytes) Len() int { return len(b.starts) }

// Size is the memory that the keys take, in bytes.
func (b *Bytes) Size() int64 { return int64(len(b.data) + 8*len(b.starts) + 8*len(b.slots)) }

// Key returns the key with that number.
func (b *Bytes) Key(number int32) []byte { return b.keyAt(b.starts[number]) }

func (b *Bytes) keyAt(start int) []byte {
	return b.data[start : start+int(binary.LittleEndian.Uint32(b.data[start-4:]))]
}

func (b *Bytes) numberIn(slot uint64) int32 {
	return int32(binary.LittleEndian.Uint32(b.data[slot&offsetMask-keyHeader:]))
}

// Add returns the number of key, which is the old Len if the key is new.
func (b *Bytes) Add(key []byte) int32 { return b.add(key, xxh3.Hash(key)) }

// AddAll sets each of numbers to that of a span of data.
func (b *Bytes) AddAll(numbers []int32, data []byte, spans []uint64) {
	b.numberAll(numbers, data, spans, b.add)
}

// FindAll is AddAll that changes nothing, and gives -1 for a new key.
func (b *Bytes) FindAll(numbers []int32, data []byte, spans []uint64) {
	b.numberAll(numbers, data, spans, b.find)
}

// lookUp is the slow way to a key's number.
type lookUp func(key []byte, hash uint64) int32

func (b *Bytes) numberAll(numbers []int32, data []byte, spans []uint64, otherwise lookUp) {
	for len(numbers) > 0 {
		n := min(len(numbers), overlapped)
		b.numberFew(numbers[:n], data, spans[:n], otherwise)
		numbers, spans = numbers[n:], spans[n:]
	}
}

// overlapped is how many lookups fit in the processor's first cache.
const overlapped = 128

// numberFew goes over all keys at each step, which lets their cache misses overlap.
func (b *Bytes) numberFew(numbers []int32, data []byte, spans []uint64, otherwise lookUp) {
	var hashes, slots [overlapped]uint64
	for i, span := range spans {
		from, to := column.Bounds(span)
		hashes[i] = xxh3.Hash(data[from:to])
	}
	mask := uint64(len(b.slots) - 1)
	for i := 0; i < len(spans) && len(b.starts) > 0; i++ {
		hash := hashes[i]
		// Nearly every key is known, and in the first or second slot tried.
		slot := b.slots[hash&mask]
		if next := b.slots[(hash+1)&mask]; slot^hash > offsetMask {
			slot = next
		}
		slots[i] = slot
	}
	for i := 0; i < len(spans) && len(b.starts) > 0; i++ {
		numbers[i] = b.numberIn(max(slots[i]&offsetMask, keyHeader))
	}
	for i, span := range spans {
		from, to := column.Bounds(span)
		if slots[i] == 0 || slots[i]^hashes[i] > offsetMask || !bytes.Equal(b.keyAt(int(slots[i]&offsetMask)), data[from:to]) {
			numbers[i] = otherwise(data[from:to], hashes[i])
		}
	}
}

func (b *Bytes) add(key []byte, hash uint64) int32 {
	if 2*len(b.starts) >= len(b.slots) {
		b.grow()
	}
	slot := b.slot(key, hash)
	if *slot == 0 {
		b.data = binary.LittleEndian.AppendUint64(column.Room(b.data, keyHeader+len(key)), uint64(len(key))<<32|uint64(len(b.starts)))
		*slot = hash&^offsetMask | uint64(len(b.data))
		b.starts = append(column.Room(b.starts, 1), len(b.data))
		b.data = append(b.data, key...)
	}
	return b.numberIn(*slot)
}

func (b *Bytes) find(key []byte, hash uint64) int32 {
	if len(b.slots) > 0 {
		if slot := *b.slot(key, hash); slot != 0 {
			return b.numberIn(slot)
		}
	}
	return -1
}

func (b *Bytes) slot(key []byte, hash uint64) *uint64 {
	for at := hash; ; at++ {
		slot := &b.slots[at&uint64(len(b.slots)-1)]
		if *slot == 0 || *slot^hash <= offsetMask && bytes.Equal(b.keyAt(int(*slot&offsetMask)), key) {
			return slot
		}
	}
}

func (b *Bytes) grow() {
	size := max(2*len(b.slots), 1024)
	b.slots = hugepage.Make[uint64](size, size)
	clear(b.slots) // as in Words
	// Hashing a few keys first lets the cache misses of placing them overlap.
	var hashes [overlapped]uint64
	for starts := range slices.Chunk(b.starts, overlapped) {
		for i, start := range starts {
			hashes[i] = xxh3.Hash(b.keyAt(start))
		}
		for i, start := range starts {
			at := hashes[i]
			for b.slots[at&uint64(size-1)] != 0 {
				at++
			}
			b.slots[at&uint64(size-1)] = hashes[i]&^offsetMask | uint64(start)
		}
	}
}

// Reset forgets every key, and keeps the memory.
func (b *Bytes) Reset() {
	b.data = b.data[:0]
	b.starts = b.starts[:0]
	clear(b.slots)
}
