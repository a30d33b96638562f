package spill

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
)

// Slab holds records in memory, and sorts them. The zero value is ready to use.
type Slab struct {
	data []byte
	// entries has a word of each record's key, and where the record starts in data.
	entries []radix.Pair
	radix   radix.Sorter
}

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
		keySize = int(k)
		valueSize = int(v)
		start = n + m
	}
	middle := start + keySize
	return data[start:middle], data[middle : middle+valueSize], data[middle+valueSize:]
}

func (s *Slab) add(key, value []byte) {
	s.entries = append(column.Room(s.entries, 1), radix.Pair{Key: wordAt(key, 0), Value: uint64(len(s.data))})
	s.data = appendRecord(column.Room(s.data, len(key)+len(value)+8), key, value)
}

// addBelow adds sorted records up to the first whose key is not below bound, and returns the rest. A nil bound is past all keys.
func (s *Slab) addBelow(records, bound []byte) (rest []byte) {
	entries, boundWord := s.entries, wordAt(bound, 0)
	for rest = records; len(rest) > 0; {
		key, _, after := cutRecord(rest)
		word := wordAt(key, 0)
		if bound != nil && word >= boundWord && bytes.Compare(key, bound) >= 0 {
			break
		}
		entries = append(column.Room(entries, 1), radix.Pair{Key: word, Value: uint64(len(s.data) + len(records) - len(rest))})
		rest = after
	}
	taken := records[:len(records)-len(rest)]
	s.entries = entries
	s.data = append(column.Room(s.data, len(taken)), taken...)
	return rest
}

// Drain gives use the records in order, and empties the slab. They stay valid until it is filled again.
func (s *Slab) Drain(use func(key, value []byte) error) error {
	s.sort(s.entries, 0)
	data, entries := s.data, s.entries
	s.data = data[:0]
	s.entries = entries[:0]
	for _, e := range entries {
		key, value, _ := cutRecord(data[e.Value:])
		if err := use(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Slab) key(e radix.Pair) []byte {
	key, _, _ := cutRecord(s.data[e.Value:])
	return key
}

// sort goes by the words that the entries have, which lie at that offset of their keys, and settles ties by the next words.
func (s *Slab) sort(entries []radix.Pair, offset int) {
	const maxOffset = 1 << 10 // bounds the recursion
	s.radix.Sort(entries)
	for from, to := 0, 1; to < len(entries); from, to = to, to+1 {
		for to < len(entries) && entries[to].Key == entries[from].Key {
			to++
		}
		if to-from == 1 {
			continue
		}
		tied, longest := entries[from:to], 0
		for i, e := range tied {
			key := s.key(e)
			tied[i].Key = wordAt(key, offset+8)
			longest = max(longest, len(key))
		}
		if offset+8 < min(longest, maxOffset) {
			s.sort(tied, offset+8)
		} else {
			slices.SortFunc(tied, func(x, y radix.Pair) int { return bytes.Compare(s.key(x), s.key(y)) })
		}
	}
}
