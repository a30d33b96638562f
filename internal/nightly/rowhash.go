package nightly

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// rowHasher hashes the roles of rows. A hash does not depend on the row's place, on the codes of this process,
// or on the types in which a file stores the values. Results store such hashes, so this file is a part of their format.
type rowHasher struct {
	log   *logSpec
	key   valueHasher
	extra []valueHasher

	hashes []uint64
}

// mix adds a word to a hash.
func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return high ^ low
}

// hash returns a hash for each row, which is valid until the next call.
func (h *rowHasher) hash(b *episode.Batch) []uint64 {
	h.hashes = column.Resize(h.hashes, b.Len())
	hashes := h.hashes
	flags := b.Words[episode.Flags]
	rewards := b.Words[episode.Reward]
	keyHashes := h.key.hash(b.Words[episode.Key])
	row := 0
	for run, id := range b.IDs {
		var seed uint64
		if h.log.hasIDs {
			seed = mix(mix(0, id.High), id.Low)
		}
		end := int(b.Ends[run])
		hashRun(hashes[row:end], seed, flags[row:end], keyHashes[row:end], rewards[row:end])
		row = end
	}
	for _, c := range [...]int{episode.Step, episode.Order, episode.Ratio} {
		mixAll(hashes, b.Words[c])
	}
	for c, words := range b.Extra {
		mixAll(hashes, h.extra[c].hash(words))
	}
	for i := range b.OrderKeys.Len() {
		hashes[i] = mix(hashes[i], xxh3.Hash(b.OrderKeys.Bytes(i)))
	}
	if h.log.Lists {
		mixEpisodes(b, hashes)
	}
	return hashes
}

func hashRun(hashes []uint64, seed uint64, flags, keys, rewards []uint64) {
	// Equal lengths spare the loop its checks of bounds.
	flags, keys, rewards = flags[:len(hashes)], keys[:len(hashes)], rewards[:len(hashes)]
	for i := range hashes {
		key := keys[i] * column.Bit(flags[i]&episode.NoKey == 0) // the code of a null key means nothing
		hashes[i] = mix(mix(seed+flags[i]*0xd6e8feb86659fd93, key), rewards[i])
	}
}

func mixAll(hashes, words []uint64) {
	hashes = hashes[:len(words)]
	for i, word := range words {
		hashes[i] = mix(hashes[i], word)
	}
}

// mixEpisodes makes the hash of each step of a list depend on the whole episode, which is far less likely to recur.
func mixEpisodes(b *episode.Batch, hashes []uint64) {
	for run, end := range b.Ends {
		steps := hashes[b.Start(run):end]
		var sum uint64
		for _, hash := range steps {
			sum += hash
		}
		for i, hash := range steps {
			steps[i] = mix(hash, sum<<1)
		}
	}
}

// valueHasher replaces codes with hashes of the values that they stand for.
type valueHasher struct {
	codec *keys.Codec
	// known has the hash of each of codes.
	codes index.Words
	known []uint64

	hashes  []uint64
	numbers []int32
	parts   []*column.Vector
	key     []byte
}

func newValueHasher(codec *keys.Codec) valueHasher {
	return valueHasher{codec: codec, parts: column.New(codec.Types...)}
}

func (v *valueHasher) hash(codes []uint64) []uint64 {
	const maxKnown = 1 << 18
	if v.codec.Direct() {
		return v.hashWords(codes)
	}
	if len(v.known) > maxKnown {
		v.codes.Reset()
		v.known = v.known[:0]
	}
	v.numbers = v.codes.AddAll(v.numbers, codes)
	for _, code := range v.codes.Keys[len(v.known):] {
		v.known = append(v.known, v.hashCode(code))
	}
	v.hashes = column.Gather(v.hashes, v.known, v.numbers)
	return v.hashes
}

// hashWords is for codes that are the values themselves.
func (v *valueHasher) hashWords(words []uint64) []uint64 {
	values := &column.Vector{Type: v.codec.Types[0], Words: words}
	if values.Type.Is(column.Int) {
		return words
	}
	v.hashes = column.Resize(v.hashes, len(words))
	for i := range words {
		v.hashes[i] = canonicalWord(values, i)
	}
	return v.hashes
}

func (v *valueHasher) hashCode(code uint64) uint64 {
	v.key = v.codec.AppendKey(v.key[:0], code)
	column.Clear(v.parts)
	if _, err := column.AppendFromKey(v.parts, v.key); err != nil {
		return 0 // the code of a null key means nothing
	}
	if len(v.parts) == 1 && v.parts[0].Type.Is(column.Decimal) { // as for any other single number
		return canonicalWord(v.parts[0], 0)
	}
	v.key = v.key[:0]
	for _, part := range v.parts {
		v.key = appendCanonical(v.key, part, 0)
	}
	return xxh3.Hash(v.key)
}

// appendCanonical adds bytes that stand for value i, whatever its type.
func appendCanonical(dst []byte, values *column.Vector, i int) []byte {
	switch {
	case values.Type.Depth > 0:
		for at, end := column.Bounds(values.Words[i]); at < end; at++ {
			dst = appendCanonical(append(dst, 1), values.Elems, at)
		}
		return append(dst, 0)
	case values.Type.IsWord() || values.Type.Is(column.Decimal):
		return binary.BigEndian.AppendUint64(dst, canonicalWord(values, i))
	}
	return values.AppendKey(dst, i)
}

// canonicalWord spells a time in nanoseconds, a whole number as an integer, and any other number as a float.
// A value that is too large wraps around, which does no harm in a hash.
func canonicalWord(values *column.Vector, i int) uint64 {
	word := values.Words[i]
	switch t := &values.Type; t.Kind {
	case column.Date, column.Time, column.Timestamp:
		return word * uint64(t.Unit)
	case column.Float:
		return canonicalFloat(math.Float64frombits(word))
	case column.Decimal:
		x, _ := values.AsFloat(i)
		if math.Abs(x) < 1<<53 {
			return canonicalFloat(x)
		}
		one := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
		whole := new(big.Int).Quo(values.Unscaled(i), one)
		return whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	}
	return word
}

func canonicalFloat(x float64) uint64 {
	if x == math.Trunc(x) && math.Abs(x) < 1<<63 {
		return uint64(int64(x))
	}
	return math.Float64bits(x)
}
