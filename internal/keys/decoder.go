package keys

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Decoder undoes a Coder of one column. Each goroutine has its own.
//
// Numbered values come out as a dictionary whose index is the code. While the codec still grows, renewing
// that for every batch would cost more than it saves, so they come out flat until enough rows have passed.
type Decoder struct {
	codec *Codec
	// values has those of the codec that have been copied, and copied counts them by shard.
	values *column.Vector
	copied [shards]int
	// spans holds the word in values of each code.
	spans []uint64
	// dict is nil when it is out of date, and rows counts those decoded since it was made.
	dict *column.Vector
	rows int

	out column.Vector
	// each and key are the buffers of decodeEach.
	each []*column.Vector
	key  []byte
}

// NewDecoder returns a decoder for a codec with one part.
func (c *Codec) NewDecoder() *Decoder {
	return &Decoder{codec: c, values: column.New(c.Types[0])[0], each: column.New(c.Types[0])}
}

// Decode returns the values of the codes, but for those marked in nulls, which may be nil. It may change the codes.
// The result is valid until the next call.
func (d *Decoder) Decode(codes []uint64, nulls []bool) *column.Vector {
	out := &d.out
	out.Type = d.codec.Types[0]
	out.Nulls = nulls
	out.Dict = nil
	for i, null := range nulls {
		if null {
			codes[i] = 0
		}
	}
	if d.codec.Direct() {
		out.Words = codes
		return out
	}
	if slices.ContainsFunc(codes, func(code uint64) bool { return code >= overflowed }) {
		return d.decodeEach(codes, nulls)
	}
	d.catchUp()
	d.rows += len(codes)
	if d.dict == nil && d.rows >= len(d.spans) {
		d.renewDictionary()
	}
	out.Index = column.Resize(out.Index, len(codes))
	for i, code := range codes {
		out.Index[i] = int32(code)
	}
	for i, null := range nulls {
		if null {
			out.Index[i] = int32(len(d.spans) - 1)
		}
	}
	if d.dict != nil {
		out.Dict = d.dict
		out.Words = nil
		return out
	}
	out.Words = column.Gather(out.Words, d.spans, out.Index)
	out.Data = d.values.Data
	out.Elems = d.values.Elems
	return out
}

// decodeEach asks the codec for one value at a time, as those that have overflowed are too many to copy.
func (d *Decoder) decodeEach(codes []uint64, nulls []bool) *column.Vector {
	column.Clear(d.each)
	values := d.each[0]
	for i, code := range codes {
		if nulls == nil || !nulls[i] {
			d.key = d.codec.AppendKey(d.key[:0], code)
			_, _ = column.AppendFromKey(d.each, d.key) // only a failure of the disk damages a key, and Overflow.Err has that
		}
		if values.Len() == i {
			values.AppendNull()
		}
	}
	return values
}

// catchUp copies the values that are new to the codec. The last of spans is always the null.
func (d *Decoder) catchUp() {
	if d.codec.Numbered() == d.values.Len() && d.spans != nil {
		return
	}
	d.dict = nil
	parts := []*column.Vector{d.values}
	d.spans = d.spans[:max(len(d.spans)-1, 0)]
	for number := range d.codec.shards {
		s := &d.codec.shards[number]
		s.Lock()
		for n := d.copied[number]; n < s.Len(); n++ {
			_, _ = column.AppendFromKey(parts, s.Key(int32(n))) // the codec has encoded it itself
			word := d.values.Words[d.values.Len()-1]
			code := n*shards + number
			for len(d.spans) <= code { // codes that are not in use get a valid value, as kernels go over whole dictionaries
				d.spans = append(d.spans, word)
			}
			d.spans[code] = word
		}
		d.copied[number] = s.Len()
		s.Unlock()
	}
	d.spans = append(d.spans, 0)
}

func (d *Decoder) renewDictionary() {
	d.rows = 0
	d.dict = &column.Vector{Type: d.values.Type, Words: d.spans, Data: d.values.Data, Elems: d.values.Elems, Nulls: make([]bool, len(d.spans))}
	d.dict.Nulls[len(d.spans)-1] = true
}
