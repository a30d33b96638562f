package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
)

// runBlockSize is what a merge holds in memory for each run on disk.
const runBlockSize = 16 << 10

// Sorter sorts records, each a key and a value, by the bytes of the key.
// Goroutines add to it through Buffers of their own. Equal keys come in no set order.
type Sorter struct {
	store *Store
	mutex sync.Mutex
	runs  [][]Block
}

// NewSorter returns a sorter that keeps its records in store.
func NewSorter(store *Store) *Sorter { return &Sorter{store: store} }

// prefix is the first 16 bytes of a key, which decide most comparisons.
type prefix struct{ high, low uint64 }

func prefixOf(key []byte) prefix {
	if len(key) == 8 {
		return prefix{high: binary.BigEndian.Uint64(key)}
	}
	if len(key) < 16 {
		var padded [16]byte
		copy(padded[:], key)
		key = padded[:]
	}
	return prefix{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
}

func appendRecord(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(key))), uint64(len(value)))
	return append(append(dst, key...), value...)
}

func cutRecord(data []byte) (key, value, rest []byte) {
	keySize, valueSize, start := int(data[0]), int(data[1]), 2
	if keySize|valueSize >= 0x80 {
		k, n := binary.Uvarint(data)
		v, m := binary.Uvarint(data[n:])
		keySize, valueSize, start = int(k), int(v), n+m
	}
	middle := start + keySize
	return data[start:middle], data[middle : middle+valueSize], data[middle+valueSize:]
}

type entry struct {
	prefix
	from, to int
}

// Buffer gathers records, and hands them to its Sorter as a sorted run whenever it is full.
type Buffer struct {
	sorter         *Sorter
	limit          int
	data, block    []byte
	entries, spare []entry
}

// Buffer returns a buffer that takes about size bytes.
func (s *Sorter) Buffer(size int) *Buffer { return &Buffer{sorter: s, limit: size} }

// Add adds a copy of a record.
func (b *Buffer) Add(key, value []byte) error {
	from := len(b.data)
	b.data = appendRecord(column.Room(b.data, len(key)+len(value)+8), key, value)
	b.entries = append(column.Room(b.entries, 1), entry{prefixOf(key), from, len(b.data)})
	if len(b.data)+64*len(b.entries) < b.limit {
		return nil
	}
	return b.Flush()
}

// Flush hands over what the buffer holds.
func (b *Buffer) Flush() error {
	b.spare = column.Resize(b.spare, len(b.entries))
	if !slices.IsSortedFunc(b.entries, b.compare) {
		b.sort(b.entries, b.spare)
	}
	run := RunWriter{sorter: b.sorter, block: b.block[:0]}
	for _, e := range b.entries {
		run.block = append(run.block, b.data[e.from:e.to]...)
		if err := run.endRecord(); err != nil {
			return err
		}
	}
	b.data, b.entries, b.block = b.data[:0], b.entries[:0], run.block
	return run.Close()
}

func (b *Buffer) compare(x, y entry) int {
	switch {
	case x.prefix == y.prefix:
		xKey, _, _ := cutRecord(b.data[x.from:])
		yKey, _, _ := cutRecord(b.data[y.from:])
		return bytes.Compare(xKey, yKey)
	case x.high < y.high || x.high == y.high && x.low < y.low:
		return -1
	}
	return 1
}

// sort is a radix sort on the first bits in which the prefixes differ. It is
// several times as fast as comparing, as keys are often hashes.
func (b *Buffer) sort(entries, spare []entry) {
	var differ prefix
	for _, e := range entries {
		differ.high, differ.low = differ.high|(e.high^entries[0].high), differ.low|(e.low^entries[0].low)
	}
	if len(entries) <= 12 || differ == (prefix{}) {
		slices.SortFunc(entries, b.compare)
		return
	}
	width := min(bits.Len(uint(len(entries)))-1, 11)
	mask, shift := uint64(1)<<width-1, max(bits.Len64(cmp.Or(differ.high, differ.low))-width, 0)
	digit := func(e entry) uint64 {
		if differ.high != 0 {
			return e.high >> shift & mask
		}
		return e.low >> shift & mask
	}
	ends := make([]int32, mask+2)
	for _, e := range entries {
		ends[digit(e)+1]++
	}
	for d := range mask {
		ends[d+1] += ends[d]
	}
	for _, e := range entries {
		d := digit(e)
		spare[ends[d]] = e
		ends[d]++
	}
	copy(entries, spare)
	start := int32(0)
	for _, end := range ends[:mask+1] {
		if end-start > 1 {
			b.sort(entries[start:end], spare[start:end])
		}
		start = end
	}
}

// RunWriter adds records that are already in order.
type RunWriter struct {
	sorter *Sorter
	block  []byte
	blocks []Block
}

// Run starts a run.
func (s *Sorter) Run() *RunWriter { return &RunWriter{sorter: s} }

// Add adds a copy of a record, whose key must not be less than the last one's.
func (r *RunWriter) Add(key, value []byte) error {
	r.block = appendRecord(r.block, key, value)
	return r.endRecord()
}

func (r *RunWriter) endRecord() error {
	if len(r.block) < runBlockSize-256 {
		return nil
	}
	return r.endBlock()
}

func (r *RunWriter) endBlock() error {
	if len(r.block) == 0 {
		return nil
	}
	block, err := r.sorter.store.Put(r.block)
	r.block, r.blocks = r.block[:0], append(r.blocks, block)
	return err
}

// Close hands the run to the sorter.
func (r *RunWriter) Close() error {
	if err := r.endBlock(); err != nil || len(r.blocks) == 0 {
		return err
	}
	r.sorter.mutex.Lock()
	defer r.sorter.mutex.Unlock()
	r.sorter.runs = append(r.sorter.runs, r.blocks)
	return nil
}
