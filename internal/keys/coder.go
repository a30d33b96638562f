package keys

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// maxLocalKeys bounds what a Coder remembers beside its codec.
const maxLocalKeys = 1 << 17

// Coder finds the codes of whole columns. Each goroutine has its own.
//
// It numbers each part's values, a dictionary once, and then pairs of numbers.
// So a row costs a lookup of one word for each part, and only a key that is
// new to this coder is spelled out and taken to the shared codec.
type Coder struct {
	codec *Codec
	parts []part
	pairs []pairs
	// known holds, for each number, its code plus one.
	known []uint64

	codes []uint64
	flat  column.Vector
	// served counts the rows since known was empty, and passing those that are still to go straight to the codec.
	served, passing int

	// These hold the keys to ask the codec for: their rows, their bytes, and by shard their spans and places among rows.
	rows, learned []int32
	key           []byte
	spans         [shards][]uint64
	places        [shards][]int32
	answers       []uint64
}

type part struct {
	words index.Words
	bytes index.Bytes
	// entries holds the number of each entry of dict.
	dict             *column.Vector
	entries, numbers []int32
	key              []byte
	flat             column.Vector
	spans            []uint64
}

// pairs numbers pairs of numbers. While those are small, a grid stands before the index.
type pairs struct {
	index index.Words
	// grid holds a pair's number plus one, at first<<shift | second.
	grid  []int32
	shift int
}

const maxGrid = 1 << 18

// number replaces each of firsts with the number of its pair. All seconds are below count.
func (p *pairs) number(firsts, seconds []int32, count int) {
	if shift := bits.Len(uint(count)); shift != p.shift {
		p.grid, p.shift = p.grid[:0], shift
	}
	for i := p.lookUp(firsts, seconds); i < len(firsts); i += 1 + p.lookUp(firsts[i+1:], seconds[i+1:]) {
		at := int(firsts[i])<<p.shift | int(seconds[i])
		if firsts[i] = p.index.Add(uint64(firsts[i])<<32 | uint64(seconds[i])); at < maxGrid {
			column.Grow(&p.grid, at+1)[at] = firsts[i] + 1
		}
	}
}

// lookUp stops at the first pair that the grid lacks. With no call in it, the loop keeps all it needs in registers.
func (p *pairs) lookUp(firsts, seconds []int32) int {
	grid, shift := p.grid, p.shift&63
	for i, second := range seconds[:len(firsts)] {
		at := uint(firsts[i])<<shift | uint(second)
		if at >= uint(len(grid)) || grid[at] == 0 {
			return i
		}
		firsts[i] = grid[at] - 1
	}
	return len(firsts)
}

// NewCoder returns a coder for one goroutine.
func (c *Codec) NewCoder() *Coder {
	return &Coder{codec: c, parts: make([]part, len(c.Types)), pairs: make([]pairs, len(c.Types)-1)}
}

// Codes returns the code of each row of columns, which have the codec's types. It is valid until the next call.
func (c *Coder) Codes(columns []*column.Vector) []uint64 {
	if c.codec.Direct() {
		return c.directCodes(columns[0])
	}
	if held := len(c.known); held > maxLocalKeys {
		c.parts, c.pairs, c.known = make([]part, len(c.parts)), make([]pairs, len(c.pairs)), nil
		// When keys hardly ever come again, numbering them here only costs time.
		if c.served < held+held/4 {
			c.passing = 32 * maxLocalKeys
		}
		c.served = 0
	}
	if n := columns[0].Len(); c.passing > 0 {
		c.passing, c.rows = c.passing-n, column.Sequence(c.rows, 0, n)
		return c.ask(columns)
	}
	c.served += columns[0].Len()
	numbers := c.parts[0].number(columns[0])
	for p := range c.pairs {
		next := &c.parts[p+1]
		seconds := next.number(columns[p+1])
		c.pairs[p].number(numbers, seconds, len(next.words.Keys)+next.bytes.Len())
	}
	c.codes = column.Resize(c.codes, len(numbers))
	if done := c.translate(numbers); done < len(numbers) {
		c.learn(numbers, columns, done)
		c.translate(numbers)
	}
	return c.codes
}

// translate sets the codes, up to the first number that is not known.
func (c *Coder) translate(numbers []int32) int {
	known, codes := c.known, c.codes[:len(numbers)]
	for i, number := range numbers {
		if uint(number) >= uint(len(known)) || known[number] == 0 {
			return i
		}
		codes[i] = known[number] - 1
	}
	return len(numbers)
}

// learn takes all new keys of the rows from first on to the codec at once.
func (c *Coder) learn(numbers []int32, columns []*column.Vector, first int) {
	const asked = 1
	column.Grow(&c.known, int(slices.Max(numbers))+1)
	c.rows = c.rows[:0]
	for i, number := range numbers[first:] {
		if c.known[number] == 0 {
			c.known[number], c.rows = asked, append(c.rows, int32(first+i))
		}
	}
	for i, code := range c.ask(columns) {
		c.known[numbers[c.rows[i]]] = code + 1
	}
}

// ask returns the codec's code for each of c.rows.
func (c *Coder) ask(columns []*column.Vector) []uint64 {
	c.key, c.answers = c.key[:0], column.Resize(c.answers, len(c.rows))
	for i, row := range c.rows {
		start := len(c.key)
		c.key = column.AppendRowKey(c.key, columns, int(row))
		if word := c.codec.pack(c.key[start:]); word != 0 {
			c.answers[i], c.key = c.codec.packedCode(word, c.key[start:]), c.key[:start]
			continue
		}
		shard := shardOf(c.key[start:])
		c.spans[shard], c.places[shard] = append(c.spans[shard], column.Span(start, len(c.key))), append(c.places[shard], int32(i))
	}
	// Workers that took the shards in the same order would queue behind each other.
	for turn, first := uint64(0), rand.Uint64N(shards); turn < shards; turn++ {
		shard := (first + turn) % shards
		if c.learned = column.Resize(c.learned, len(c.spans[shard])); len(c.learned) == 0 {
			continue
		}
		c.codec.change(shard, func(numbered *index.Bytes) { numbered.AddAll(c.learned, c.key, c.spans[shard]) })
		for i, place := range c.places[shard] {
			c.answers[place] = uint64(c.learned[i])*shards + shard
		}
		c.spans[shard], c.places[shard] = c.spans[shard][:0], c.places[shard][:0]
	}
	return c.answers
}

const negativeZero = 1 << 63

func (c *Coder) directCodes(v *column.Vector) []uint64 {
	words := v.Flat(&c.flat).Words
	if v.Type.Kind != column.Float || !slices.Contains(words, negativeZero) {
		return words
	}
	c.codes = column.Resize(c.codes, len(words))
	for i, word := range words {
		c.codes[i] = word * column.Bit(word != negativeZero)
	}
	return c.codes
}

func (p *part) number(v *column.Vector) []int32 {
	if v.Dict == nil {
		p.numbers = p.numberFlat(p.numbers, v)
		return p.numbers
	}
	if p.dict != v.Dict {
		p.dict, p.entries = v.Dict, p.numberFlat(p.entries, v.Dict)
	}
	p.numbers = column.Gather(p.numbers, p.entries, v.Index)
	return p.numbers
}

func (p *part) numberFlat(numbers []int32, v *column.Vector) []int32 {
	numbers = column.Resize(numbers, v.Len())
	switch {
	case v.Type.IsWord():
		numbers = p.words.AddAll(numbers, v.Words)
	case v.Type.IsBytes():
		p.bytes.AddAll(numbers, v.Data, v.Words)
	case v.Type.Elem().IsWord():
		// A number needs to be the same only for the same key, so the words serve as they lie.
		elems := unsafecast.Slice[byte](v.Elems.Flat(&p.flat).Words)
		p.spans = column.Resize(p.spans, len(numbers))
		for i, span := range v.Words {
			p.spans[i] = 8 * span // both ends
		}
		p.bytes.AddAll(numbers, elems, p.spans)
	default:
		for i := range numbers {
			p.key = v.AppendKey(p.key[:0], i)
			numbers[i] = p.bytes.Add(p.key)
		}
	}
	return numbers
}
