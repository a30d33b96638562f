package nightly

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// sampleSize is how many hashes of its rows a file is known by.
const sampleSize = 8

// sample is a hash, and how many rows of a file have it.
type sample struct {
	Hash  uint64 `json:"hash"`
	Count int64  `json:"count"`
}

// samples holds the least hashes, in order. Which those are does not depend on the order of the rows.
type samples []sample

// limit is the greatest hash that add would take.
func (s samples) limit() uint64 {
	if len(s) < sampleSize {
		return math.MaxUint64
	}
	return s[sampleSize-1].Hash
}

func (s *samples) add(next sample) {
	at, found := slices.BinarySearchFunc(*s, next, func(a, b sample) int { return cmp.Compare(a.Hash, b.Hash) })
	if found {
		(*s)[at].Count += next.Count
		return
	}
	*s = slices.Insert(*s, at, next)
	*s = (*s)[:min(len(*s), sampleSize)]
}

// census is what one goroutine has seen of a fresh file.
type census struct {
	file    *File
	days    episode.Calendar
	samples samples
	// found counts the rows with each hash that is sought.
	found map[uint64]int64
	// late counts the rows from before the last update's clock.
	late int64
}

// sought is the samples of the files that are gone.
type sought struct {
	hashes index.Words
	limit  uint64
}

// surveyor takes the census of fresh files. Each goroutine has its own.
type surveyor struct {
	hasher
	sought *sought
	before int64

	counter episode.DayCounter
	taken   []*census
}

func (s *surveyor) add(f *File, b *episode.Batch) {
	if len(s.taken) == 0 || s.taken[len(s.taken)-1].file != f {
		s.flush()
		s.taken = append(s.taken, &census{file: f, found: map[uint64]int64{}})
	}
	c := s.taken[len(s.taken)-1]
	hashes := s.hash(b)
	limit := max(c.samples.limit(), s.sought.limit)
	var sum uint64
	for _, hash := range hashes {
		sum += hash
		if hash <= limit {
			s.look(c, hash)
			limit = max(c.samples.limit(), s.sought.limit)
		}
	}
	if !s.timed {
		s.counter.AddCount(0, episode.DayCount{Rows: int64(len(hashes)), Hash: sum})
		return
	}
	s.counter.Add(&b.Rows, hashes)
	var late uint64
	for _, t := range b.Words[episode.Order] {
		late += column.Bit(int64(t) < s.before)
	}
	c.late += int64(late)
}

func (s *surveyor) look(c *census, hash uint64) {
	if hash <= c.samples.limit() {
		c.samples.add(sample{hash, 1})
	}
	if s.sought.hashes.Find(hash) >= 0 {
		c.found[hash]++
	}
}

func (s *surveyor) flush() {
	if len(s.taken) > 0 {
		s.taken[len(s.taken)-1].days = s.counter.Take()
	}
}

// hasher hashes what rows say. A hash does not depend on the row's place, or on the codes of this process.
type hasher struct {
	traits
	key   valueHasher
	extra []valueHasher

	hashes []uint64
}

// mix adds a word to a hash. Results store such hashes, so it is a part of their format.
func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return high ^ low
}

// hash returns a hash for each row, which is valid until the next call.
func (h *hasher) hash(b *episode.Batch) []uint64 {
	h.hashes = column.Resize(h.hashes, b.Len())
	hashes := h.hashes
	flags := b.Words[episode.Flags]
	rewards := b.Words[episode.Reward]
	values := h.key.hash(b.Words[episode.Key])
	row := 0
	for run, id := range b.IDs {
		var seed uint64
		if h.hasIDs {
			seed = mix(mix(0, id.High), id.Low)
		}
		end := int(b.Ends[run])
		hashValues(hashes[row:end], seed, flags[row:end], values[row:end], rewards[row:end])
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
	if h.Lists {
		joinSteps(b, hashes)
	}
	return hashes
}

func hashValues(hashes []uint64, seed uint64, flags, keys, rewards []uint64) {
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

// joinSteps makes the hash of each step of a list depend on the whole episode, which is far less likely to recur.
func joinSteps(b *episode.Batch, hashes []uint64) {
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

	codes         index.Words
	known, hashes []uint64
	numbers       []int32
	key           []byte
	widener       *keys.Recoder
}

func (v *valueHasher) hash(codes []uint64) []uint64 {
	const maxKnown = 1 << 20
	if v.codec.Direct() && v.codec.Types[0].Kind == column.Float {
		return v.hashFloats(codes)
	}
	if v.codec.Direct() {
		return codes
	}
	if len(v.known) > maxKnown {
		v.codes.Reset()
		v.known = v.known[:0]
	}
	v.numbers = v.codes.AddAll(v.numbers, codes)
	for _, code := range v.codes.Keys[len(v.known):] {
		v.key = v.codec.AppendKey(v.key[:0], code)
		v.known = append(v.known, xxh3.Hash(v.withFloats(v.key)))
	}
	v.hashes = column.Gather(v.hashes, v.known, v.numbers)
	return v.hashes
}

// hashFloats takes a whole number for the integer, as a column may be of integers in one file and of floats in the next.
func (v *valueHasher) hashFloats(words []uint64) []uint64 {
	v.hashes = column.Resize(v.hashes, len(words))
	for i, word := range words {
		v.hashes[i] = word
		if x := math.Float64frombits(word); x == math.Trunc(x) && math.Abs(x) < 1<<63 {
			v.hashes[i] = uint64(int64(x))
		}
	}
	return v.hashes
}

// withFloats spells the numbers among a key's parts as floats, unless that would change one. The result is valid until the next call.
func (v *valueHasher) withFloats(key []byte) []byte {
	if v.widener == nil {
		wide := slices.Clone(v.codec.Types)
		for i, t := range wide {
			floats := column.Float64
			floats.Depth = t.Depth
			if t.Kind == column.Int || t.Kind == column.Uint || t.Kind == column.Decimal {
				wide[i] = floats
			}
		}
		v.widener = keys.NewRecoder(v.codec.Types, wide)
	}
	wide, err := v.widener.Recode(key)
	if err != nil {
		return key
	}
	return wide
}
