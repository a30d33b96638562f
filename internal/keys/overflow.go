package keys

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/spill"
)

// A key that overflows is appended to a file each time that it is met. Its code is the flag overflowed, its offset
// in that file, and hashBits of its hash. So no index of such keys is needed, and one key can have several codes.
// That does no harm between episodes, as tables are merged by the bytes of their keys. Within one, a Unifier mends it.
const (
	overflowed = 1 << 62
	hashBits   = 20
	hashMask   = 1<<hashBits - 1
	// usualKeySize is how much of a key the first read fetches.
	usualKeySize = 124
)

type overflow struct {
	// shardSize is the size in bytes past which a shard takes no more keys.
	shardSize int64
	file      *spill.File
	used      atomic.Bool
	err       atomic.Pointer[error]
}

// Overflow has the keys that do not fit in about that many bytes go to a file. It must come before any key.
func (c *Codec) Overflow(memory int64, file *spill.File) {
	c.overflow = &overflow{shardSize: memory / shards, file: file}
}

// Overflows reports whether the codec's memory is bounded.
func (c *Codec) Overflows() bool { return c.overflow != nil }

// Err returns the first failure to write or read a key, after which codes and keys mean nothing.
func (c *Codec) Err() error {
	if c.overflow == nil || c.overflow.err.Load() == nil {
		return nil
	}
	return *c.overflow.err.Load()
}

func (o *overflow) isFull(s *shard) bool { return o != nil && s.Size() >= o.shardSize }

func (o *overflow) check(err error) {
	if err != nil {
		o.err.CompareAndSwap(nil, &err)
	}
}

// overflowBatch gathers keys for one write.
type overflowBatch struct {
	data  []byte
	codes []*uint64
}

// add sets *code once the batch is written.
func (b *overflowBatch) add(key []byte, code *uint64) {
	*code = overflowed | uint64(len(b.data))<<hashBits | xxh3.Hash(key)&hashMask
	b.codes = append(b.codes, code)
	b.data = binary.LittleEndian.AppendUint32(b.data, uint32(len(key)))
	b.data = append(b.data, key...)
}

func (o *overflow) write(b *overflowBatch) {
	if len(b.codes) == 0 {
		return
	}
	o.used.Store(true)
	b.data = append(b.data, make([]byte, usualKeySize)...) // so that the first read of a key stays inside the file
	offset, err := o.file.Append(b.data)
	o.check(err)
	for _, code := range b.codes {
		*code += uint64(offset) << hashBits
	}
	b.data, b.codes = b.data[:0], b.codes[:0]
}

func (o *overflow) appendKey(dst []byte, code uint64) []byte {
	offset := int64(code &^ overflowed >> hashBits)
	var head [4 + usualKeySize]byte
	o.check(o.file.ReadAt(head[:], offset))
	size := int(binary.LittleEndian.Uint32(head[:]))
	dst = append(dst, head[4:][:min(size, usualKeySize)]...)
	if rest := size - usualKeySize; rest > 0 {
		dst = slices.Grow(dst, rest)[:len(dst)+rest]
		o.check(o.file.ReadAt(dst[len(dst)-rest:], offset+int64(len(head))))
	}
	return dst
}

// Unifier gives equal keys one code. Each goroutine has its own.
type Unifier struct {
	Codec *Codec
	// places has the hash bits of each overflowed code above its place.
	places     []uint64
	key, other []byte
}

// UnifyEach is Unify for each run of codes. The first starts at start, and ends has the place after each.
func (u *Unifier) UnifyEach(codes []uint64, start int, ends []int32) {
	if o := u.Codec.overflow; o == nil || !o.used.Load() {
		return
	}
	for _, end := range ends {
		u.Unify(codes[start:end])
		start = int(end)
	}
}

// Unify changes the codes so that equal keys have equal ones. It reads keys only where their hash bits are equal.
func (u *Unifier) Unify(codes []uint64) {
	u.places = u.places[:0]
	for place, code := range codes {
		if code&(packed|overflowed) == overflowed {
			u.places = append(u.places, code&hashMask<<32|uint64(place))
		}
	}
	slices.Sort(u.places)
	for i, entry := range u.places {
		code := &codes[uint32(entry)]
		for j := i - 1; j >= 0 && u.places[j]>>32 == entry>>32; j-- {
			if earlier := codes[uint32(u.places[j])]; u.sameKey(earlier, *code) {
				*code = earlier
				break
			}
		}
	}
}

func (u *Unifier) sameKey(a, b uint64) bool {
	if a == b {
		return true
	}
	u.key = u.Codec.AppendKey(u.key[:0], a)
	u.other = u.Codec.AppendKey(u.other[:0], b)
	return bytes.Equal(u.key, u.other)
}
