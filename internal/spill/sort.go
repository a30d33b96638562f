package spill

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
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

// wordAt returns eight bytes of a key, padded with zeros, as a number that sorts as they do.
func wordAt(key []byte, offset int) uint64 {
	if offset+8 <= len(key) {
		return binary.BigEndian.Uint64(key[offset:])
	}
	var word uint64
	for i := offset; i < len(key); i++ {
		word |= uint64(key[i]) << (56 - 8*(i-offset))
	}
	return word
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

// Buffer gathers records, and hands them to its Sorter as a sorted run whenever it is full.
type Buffer struct {
	sorter      *Sorter
	limit       int
	data, block []byte
	// entries has a word of each record's key, and where the record starts in data.
	entries []radix.Pair
	radix   radix.Sorter
}

// Buffer returns a buffer that takes about size bytes.
func (s *Sorter) Buffer(size int) *Buffer { return &Buffer{sorter: s, limit: size} }

// Add adds a copy of a record.
func (b *Buffer) Add(key, value []byte) error {
	b.entries = append(column.Room(b.entries, 1), radix.Pair{Key: wordAt(key, 0), Value: uint64(len(b.data))})
	b.data = appendRecord(column.Room(b.data, len(key)+len(value)+8), key, value)
	if len(b.data)+32*len(b.entries) < b.limit {
		return nil
	}
	return b.Flush()
}

// Flush hands over what the buffer holds.
func (b *Buffer) Flush() error {
	b.sort(b.entries, 0)
	run := RunWriter{sorter: b.sorter, block: b.block[:0]}
	for _, e := range b.entries {
		record := b.data[e.Value:]
		_, _, rest := cutRecord(record)
		if err := run.add(record[:len(record)-len(rest)]); err != nil {
			return err
		}
	}
	b.data, b.entries, b.block = b.data[:0], b.entries[:0], run.block
	return run.Close()
}

func (b *Buffer) key(e radix.Pair) []byte {
	key, _, _ := cutRecord(b.data[e.Value:])
	return key
}

// sort goes by the words that the entries have, which lie at that offset of their keys, and settles ties by the next words.
func (b *Buffer) sort(entries []radix.Pair, offset int) {
	const maxOffset = 1 << 10 // bounds the recursion
	b.radix.Sort(entries)
	for from, to := 0, 1; to < len(entries); from, to = to, to+1 {
		for to < len(entries) && entries[to].Key == entries[from].Key {
			to++
		}
		if to-from == 1 {
			continue
		}
		tied, longest := entries[from:to], 0
		for i, e := range tied {
			key := b.key(e)
			tied[i].Key, longest = wordAt(key, offset+8), max(longest, len(key))
		}
		if offset+8 < min(longest, maxOffset) {
			b.sort(tied, offset+8)
		} else {
			slices.SortFunc(tied, func(x, y radix.Pair) int { return bytes.Compare(b.key(x), b.key(y)) })
		}
	}
}

// RunWriter adds records that are already in order.
type RunWriter struct {
	sorter        *Sorter
	record, block []byte
	blocks        []Block
}

// Run starts a run.
func (s *Sorter) Run() *RunWriter { return &RunWriter{sorter: s} }

// Add adds a copy of a record, whose key must not be less than the last one's.
func (r *RunWriter) Add(key, value []byte) error {
	r.record = appendRecord(r.record[:0], key, value)
	return r.add(r.record)
}

func (r *RunWriter) add(record []byte) (err error) {
	if len(r.block)+len(record) > runBlockSize {
		err = r.endBlock()
	}
	r.block = append(r.block, record...)
	return err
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
