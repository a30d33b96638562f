package keys

import (
	"math/rand/v2"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Coder finds the codes of whole columns. Each goroutine has its own.
// Only a key that is new to it is encoded and looked up in the shared codec.
type Coder struct {
	// Numberer has numbered the last columns, unless the codec is direct.
	Numberer
	codec *Codec
	// known holds the code of each number.
	known, codes []uint64
	flat         column.Vector

	// These hold the keys to ask the codec for: their bytes, and by shard their spans and places among the fresh rows.
	key     []byte
	spans   [shards][]uint64
	places  [shards][]int32
	learned []int32
	answers []uint64
}

// NewCoder returns a coder for one goroutine.
func (c *Codec) NewCoder() *Coder { return &Coder{codec: c} }

// Codes returns the code of each row of columns, which have the codec's types. It is valid until the next call.
func (c *Coder) Codes(columns []*column.Vector) []uint64 {
	if c.codec.Direct() {
		return c.directCodes(columns[0])
	}
	c.Number(columns)
	if len(c.Fresh) > 0 {
		Learn(&c.known, &c.Numberer, c.ask(columns))
	}
	c.codes = column.Gather(c.codes, c.known, c.Numbers)
	return c.codes
}

// ask returns the codec's code for each fresh row.
func (c *Coder) ask(columns []*column.Vector) []uint64 {
	c.key = c.key[:0]
	c.answers = column.Resize(c.answers, len(c.Fresh))
	for i, row := range c.Fresh {
		start := len(c.key)
		c.key = column.AppendRowKey(c.key, columns, int(row))
		if word := c.codec.pack(c.key[start:]); word != 0 {
			c.answers[i] = c.codec.packedCode(word, c.key[start:])
			c.key = c.key[:start]
			continue
		}
		shard := shardOf(c.key[start:])
		c.spans[shard] = append(c.spans[shard], column.Span(start, len(c.key)))
		c.places[shard] = append(c.places[shard], int32(i))
	}
	// Workers that took the shards in the same order would queue behind each other.
	first := rand.Uint64N(shards)
	for turn := range uint64(shards) {
		shard := (first + turn) % shards
		c.learned = column.Resize(c.learned, len(c.spans[shard]))
		if len(c.learned) == 0 {
			continue
		}
		c.codec.numberAll(shard, c.learned, c.key, c.spans[shard])
		for i, place := range c.places[shard] {
			c.answers[place] = codeOf(shard, c.learned[i])
			if c.learned[i] < 0 {
				from, to := column.Bounds(c.spans[shard][i])
				c.answers[place] = c.codec.overflow.code(c.key[from:to])
			}
		}
		c.spans[shard] = c.spans[shard][:0]
		c.places[shard] = c.places[shard][:0]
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
