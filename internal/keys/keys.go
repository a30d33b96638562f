// Package keys gives each key of a table a 64-bit code, which is all that travels with a row.
package keys

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// Codec translates between keys and codes, and gives each key one code. A single number is its own code, and a few small
// numbers may be packed into one. Any other key is numbered in memory or, once that is full, overflows. It is safe for concurrent use.
type Codec struct {
	Types []column.Type

	packer packer
	// overflow is nil if all keys stay in memory.
	overflow *Overflow
	// shardSize is the bytes past which a shard takes no more keys, if they can overflow.
	shardSize int64

	// A code is a key's number in its shard, and then the shard. Codes are so nearly consecutive, and workers seldom wait.
	shards [shards]shard
	// numbered counts the keys of all shards.
	numbered atomic.Int64
}

const shards = 16

type shard struct {
	sync.Mutex
	index.Bytes
}

// shardOf takes bits of the hash that an index does not use.
func shardOf(key []byte) uint64 { return xxh3.Hash(key) >> 36 % shards }

func codeOf(shard uint64, number int32) uint64 { return uint64(number)*shards + shard }

// numberAll sets numbers to those that a shard has for spans of data. It adds the keys that are new or, if the shard is full, gives -1.
func (c *Codec) numberAll(shard uint64, numbers []int32, data []byte, spans []uint64) {
	s := &c.shards[shard]
	s.Lock()
	defer s.Unlock()
	if c.overflow != nil && s.Size() >= c.shardSize {
		s.FindAll(numbers, data, spans)
		return
	}
	known := s.Len()
	s.AddAll(numbers, data, spans)
	c.numbered.Add(int64(s.Len() - known))
}

// NewCodec returns a codec for keys with parts of those types.
func NewCodec(types []column.Type) *Codec {
	c := &Codec{Types: types}
	if !slices.ContainsFunc(types, func(t column.Type) bool { return !t.IsWord() }) {
		c.packer.width = 63 / uint(len(types))
	}
	return c
}

// Limit has the keys that do not fit in about that much memory go to overflow.
// Only the first call counts, as a key that has overflowed must not be numbered later.
func (c *Codec) Limit(memory int64, overflow *Overflow) {
	if c.overflow == nil {
		c.overflow = overflow
		c.shardSize = memory / shards
	}
}

// Direct reports whether codes are the keys themselves, and so mean the same in every run.
func (c *Codec) Direct() bool { return len(c.Types) == 1 && c.Types[0].IsWord() }

// AppendKey adds the key that has that code.
func (c *Codec) AppendKey(dst []byte, code uint64) []byte {
	if c.Direct() {
		return binary.BigEndian.AppendUint64(dst, column.Sortable(c.Types[0].Kind, code))
	}
	if code >= packed {
		return c.unpack(dst, code)
	}
	if code >= overflowed {
		return c.overflow.appendKey(dst, code)
	}
	s := &c.shards[code%shards]
	s.Lock()
	defer s.Unlock()
	return append(dst, s.Key(int32(code/shards))...)
}

// Code returns the code of a key.
func (c *Codec) Code(key []byte) uint64 {
	if c.Direct() {
		return column.KeyWord(c.Types[0].Kind, key)
	}
	if word := c.pack(key); word != 0 {
		return c.packedCode(word, key)
	}
	return c.number(key)
}

func (c *Codec) number(key []byte) uint64 {
	shard := shardOf(key)
	var number [1]int32
	c.numberAll(shard, number[:], key, []uint64{column.Span(0, len(key))})
	if number[0] < 0 {
		return c.overflow.code(key)
	}
	return codeOf(shard, number[0])
}

// Find is Code that does not add a key that is new. It reports false if no row can have had the key.
func (c *Codec) Find(key []byte) (code uint64, found bool) {
	if c.Direct() || c.pack(key) != 0 {
		return c.Code(key), true
	}
	shard := shardOf(key)
	s := &c.shards[shard]
	var number [1]int32
	s.Lock()
	s.FindAll(number[:], key, []uint64{column.Span(0, len(key))})
	s.Unlock()
	if number[0] < 0 && c.overflow != nil {
		return c.overflow.find(key)
	}
	return codeOf(shard, number[0]), number[0] >= 0
}

// Numbered returns how many keys are in memory.
func (c *Codec) Numbered() int { return int(c.numbered.Load()) }

// Text formats the first parts of a key, for a message.
func Text(types []column.Type, key []byte) string {
	parts := column.New(types...)
	if _, err := column.AppendFromKey(parts, key); err != nil {
		return "?"
	}
	return column.RowText(parts, 0)
}

// Recoder converts keys to wider types.
type Recoder struct {
	parts   []*column.Vector
	casters *column.Casters
	key     []byte
}

// NewRecoder returns a recoder for one goroutine.
func NewRecoder(from, to []column.Type) *Recoder {
	return &Recoder{parts: column.New(from...), casters: column.NewCasters(to)}
}

// Recode returns the wider key, which is valid until the next call.
func (r *Recoder) Recode(key []byte) ([]byte, error) {
	column.Clear(r.parts)
	if _, err := column.AppendFromKey(r.parts, key); err != nil {
		return nil, err
	}
	parts, err := r.casters.Cast(r.parts)
	if err != nil {
		return nil, err
	}
	r.key = column.AppendRowKey(r.key[:0], parts, 0)
	return r.key, nil
}
