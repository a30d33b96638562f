package keys

import "github.com/mcbatch/mcbatch/internal/column"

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
}

// NewDecoder returns a decoder for a codec with one part.
func (c *Codec) NewDecoder() *Decoder { return &Decoder{codec: c, values: column.New(c.Types[0])[0]} }

// Decode returns the values of the codes, but for those marked in nulls, which may be nil. It may change the codes.
// The result is valid until the next call.
func (d *Decoder) Decode(codes []uint64, nulls []bool) *column.Vector {
	out := &d.out
	out.Type, out.Nulls, out.Dict = d.codec.Types[0], nulls, nil
	for i, null := range nulls {
		if null {
			codes[i] = 0
		}
	}
	if d.codec.Direct() {
		out.Words = codes
		return out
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
		out.Dict, out.Words = d.dict, nil
		return out
	}
	out.Words = column.Gather(out.Words, d.spans, out.Index)
	out.Data, out.Elems = d.values.Data, d.values.Elems
	return out
}

// catchUp copies the values that are new to the codec. The last of spans is always the null.
func (d *Decoder) catchUp() {
	if total, _ := d.codec.Load(); int(total) == d.values.Len() && d.spans != nil {
		return
	}
	d.dict = nil
	parts, known := []*column.Vector{d.values}, max(len(d.spans)-1, 0)
	d.spans = d.spans[:known]
	for number := range d.codec.shards {
		s := &d.codec.shards[number]
		s.Lock()
		for n := d.copied[number]; n < s.Len(); n++ {
			_, _ = column.AppendFromKey(parts, s.Key(int32(n))) // the codec has spelled it itself
			word, code := d.values.Words[d.values.Len()-1], n*shards+number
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
