package keys

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// maxLocalKeys bounds what a Coder remembers beside its codec.
const maxLocalKeys = 1 << 19

// Coder finds the codes of whole columns. Each goroutine has its own.
//
// It numbers each part's values, a dictionary once, and then pairs of numbers.
// So a row costs a lookup of one word for each part, and only a key that is
// new to this coder is spelled out and taken to the shared codec.
type Coder struct {
	codec *Codec
	parts []part
	pairs []index.Words
	// known holds, for each number, its code plus one.
	known []uint64

	codes []uint64
	key   []byte
	flat  column.Vector
}

type part struct {
	words index.Words
	bytes index.Bytes
	// entries holds the number of each entry of dict.
	dict             *column.Vector
	entries, numbers []int32
	key              []byte
}

// NewCoder returns a coder for one goroutine.
func (c *Codec) NewCoder() *Coder {
	return &Coder{codec: c, parts: make([]part, len(c.Types)), pairs: make([]index.Words, len(c.Types)-1)}
}

// Codes returns the code of each row of columns, which have the codec's types. It is valid until the next call.
func (c *Coder) Codes(columns []*column.Vector) []uint64 {
	if c.codec.Direct() {
		return c.directCodes(columns[0])
	}
	if len(c.known) > maxLocalKeys {
		*c = *c.codec.NewCoder()
	}
	numbers := c.parts[0].number(columns[0])
	for p := range c.pairs {
		pairs := &c.pairs[p]
		for i, next := range c.parts[p+1].number(columns[p+1]) {
			numbers[i] = pairs.Add(uint64(numbers[i])<<32 | uint64(next))
		}
	}
	c.codes = column.Resize(c.codes, len(numbers))
	for i, number := range numbers {
		if int(number) >= len(c.known) || c.known[number] == 0 {
			c.learn(int(number), columns, i)
		}
		c.codes[i] = c.known[number] - 1
	}
	return c.codes
}

func (c *Coder) learn(number int, columns []*column.Vector, row int) {
	for len(c.known) <= number {
		c.known = append(c.known, 0)
	}
	c.key = column.AppendRowKey(c.key[:0], columns, row)
	c.known[number] = c.codec.Code(c.key) + 1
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
		for i, word := range v.Words {
			numbers[i] = p.words.Add(word)
		}
	case v.Type.IsBytes():
		p.bytes.AddAll(numbers, v.Bytes)
	default:
		for i := range numbers {
			p.key = v.AppendKey(p.key[:0], i)
			numbers[i] = p.bytes.Add(p.key)
		}
	}
	return numbers
}
