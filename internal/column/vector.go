package column

import (
	"bytes"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// Vector is a run of values of one type.
//
// Each value has one word: the number itself, a float64's bits, or a span of
// Data or Elems. One layout for all types keeps gathers and slices generic.
// A dictionary-encoded vector has Index and Dict in place of Words.
//
// Whoever returns a vector owns its memory and reuses it on the next call.
type Vector struct {
	Type  Type
	Words []uint64
	Data  []byte
	Elems *Vector
	// Nulls is nil when no value is null. The word of a null is zero.
	Nulls []bool

	// Dict is not itself encoded. Its last entry is a null, which null rows point to.
	// A new dictionary has a new address, so work on one can be cached by pointer.
	Dict  *Vector
	Index []int32
}

// Span makes the word of a value that lies at [from, to) of Data or Elems.
func Span(from, to int) uint64 { return uint64(from)<<32 | uint64(to) }

// Bounds undoes Span.
func Bounds(word uint64) (from, to int) { return int(word >> 32), int(uint32(word)) }

// Len is the number of values.
func (v *Vector) Len() int {
	if v.Dict != nil {
		return len(v.Index)
	}
	return len(v.Words)
}

// Ints views the words as signed integers.
func (v *Vector) Ints() []int64 { return unsafecast.Slice[int64](v.Words) }

// Floats views the words as floats.
func (v *Vector) Floats() []float64 { return unsafecast.Slice[float64](v.Words) }

// IsNull reports whether value i is null.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// Bounds returns where value i of a vector that is not encoded lies in Data or Elems.
func (v *Vector) Bounds(i int) (from, to int) { return Bounds(v.Words[i]) }

// ListLen returns the number of elements in list i of a vector that is not encoded.
func (v *Vector) ListLen(i int) int {
	from, to := v.Bounds(i)
	return to - from
}

// Bytes returns value i of a vector that is not encoded.
func (v *Vector) Bytes(i int) []byte {
	from, to := Bounds(v.Words[i])
	return v.Data[from:to]
}

// At returns the vector that holds value i in its words, and the place there.
func (v *Vector) At(i int) (*Vector, int) {
	if v.Dict != nil {
		return v.Dict, int(v.Index[i])
	}
	return v, i
}

// Slice returns a view of values [from, to).
func (v *Vector) Slice(from, to int) Vector {
	view := *v
	if v.Dict != nil {
		view.Index = v.Index[from:to]
	} else {
		view.Words = v.Words[from:to]
	}
	if v.Nulls != nil {
		view.Nulls = v.Nulls[from:to]
	}
	return view
}

// Flat returns v without its dictionary, in scratch if that takes work.
func (v *Vector) Flat(scratch *Vector) *Vector {
	if v.Dict == nil {
		return v
	}
	words := Gather(scratch.Words, v.Dict.Words, v.Index)
	*scratch = Vector{Type: v.Type, Words: words, Data: v.Dict.Data, Elems: v.Dict.Elems, Nulls: v.Nulls}
	return scratch
}

// Take sets v to the values of src at index, where -1 stands for a null.
// It shares src's Data, Elems and Dict.
func (v *Vector) Take(src *Vector, index []int32) {
	v.Type = src.Type
	v.Data = src.Data
	v.Elems = src.Elems
	v.Dict = src.Dict
	if src.Nulls == nil && !slices.Contains(index, -1) {
		v.Nulls = nil
		if src.Dict != nil {
			v.Index = Gather(v.Index, src.Index, index)
		} else {
			v.Words = Gather(v.Words, src.Words, index)
		}
		return
	}
	v.Nulls = Resize(v.Nulls, len(index))
	if src.Nulls != nil {
		gatherOr(v.Nulls, src.Nulls, index, true)
	} else {
		for i, at := range index {
			v.Nulls[i] = at < 0
		}
	}
	if src.Dict != nil {
		v.Index = gatherOr(v.Index, src.Index, index, int32(src.Dict.Len()-1))
	} else {
		v.Words = gatherOr(v.Words, src.Words, index, 0)
	}
}

// gatherOr has no branch, as nulls cannot be predicted.
func gatherOr[T any](dst, src []T, index []int32, missing T) []T {
	if len(src) == 0 {
		return Fill(dst, missing, len(index))
	}
	dst = Resize(dst, len(index))
	for i, at := range index {
		either := [2]T{src[at&^(at>>31)], missing}
		dst[i] = either[uint32(at)>>31]
	}
	return dst
}

// Translation stands in for a dictionary: it holds something computed from each entry.
type Translation struct {
	dict *Vector
	// addsNulls says that an entry other than the last is null.
	addsNulls bool
	rows      Vector
}

// Translate makes a translation of results, which it keeps.
func Translate(results Vector) *Translation {
	if !results.IsNull(results.Len() - 1) {
		results.Words = slices.Clip(results.Words)
		results.Nulls = slices.Clip(results.Nulls)
		results.AppendNull()
	}
	return &Translation{dict: &results, addsNulls: bytes.IndexByte(unsafecast.Slice[byte](results.Nulls), 1) < results.Len()-1}
}

// Of returns encoded rows with their dictionary replaced. It is valid until the next call.
func (t *Translation) Of(rows *Vector) *Vector {
	nulls := t.rows.Nulls
	t.rows = Vector{Type: t.dict.Type, Dict: t.dict, Index: rows.Index}
	if rows.Nulls != nil || t.addsNulls {
		t.rows.Nulls = Gather(nulls, t.dict.Nulls, rows.Index)
	}
	return &t.rows
}

// Repeat sets v to n copies of the value that a dictionary of one entry holds.
func (v *Vector) Repeat(dict *Vector, n int) {
	index := Resize(v.Index, n) // never written, so it stays all zero
	*v = Vector{Type: dict.Type, Dict: dict, Index: index}
	if dict.IsNull(0) {
		v.Nulls = Fill(nil, true, n)
	}
}

// Reset empties v for appending, and keeps its memory.
func (v *Vector) Reset(t Type) {
	*v = Vector{Type: t, Words: v.Words[:0], Data: v.Data[:0], Elems: v.Elems}
	if t.Depth > 0 {
		if v.Elems == nil {
			v.Elems = new(Vector)
		}
		v.Elems.Reset(t.Elem())
	}
}

// Size makes v hold n unspecified words of type t, none of them null.
func (v *Vector) Size(t Type, n int) {
	*v = Vector{Type: t, Words: Resize(v.Words, n)}
}

// SetNull makes value i null.
func (v *Vector) SetNull(i int) {
	if v.Nulls == nil {
		v.Nulls = make([]bool, len(v.Words))
	}
	v.Nulls[i] = true
	v.Words[i] = 0
}

// SetAllNull makes every value null.
func (v *Vector) SetAllNull() {
	clear(v.Words)
	v.Nulls = Fill(v.Nulls, true, len(v.Words))
}

// AppendWord adds a value by its word.
func (v *Vector) AppendWord(word uint64) {
	v.Words = append(v.Words, word)
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendNull adds a null.
func (v *Vector) AppendNull() {
	v.AppendWord(0)
	v.SetNull(len(v.Words) - 1)
}

// AppendFloat adds a float, or a null for NaN.
func (v *Vector) AppendFloat(f float64) {
	if math.IsNaN(f) {
		v.AppendNull()
	} else {
		v.AppendWord(math.Float64bits(f))
	}
}

// FloatOrNaN undoes AppendFloat, in a vector that is not encoded.
func (v *Vector) FloatOrNaN(i int) float64 {
	if v.IsNull(i) {
		return math.NaN()
	}
	return math.Float64frombits(v.Words[i])
}

// AppendBytes adds a copy of b.
func (v *Vector) AppendBytes(b []byte) {
	v.AppendWord(Span(len(v.Data), len(v.Data)+len(b)))
	v.Data = append(v.Data, b...)
}

// AppendValue adds a copy of value i of src.
func (v *Vector) AppendValue(src *Vector, i int) {
	src, i = src.At(i)
	switch {
	case src.IsNull(i):
		v.AppendNull()
	case v.Type.Depth > 0:
		start := v.Elems.Len()
		elems := src.Elems.Slice(Bounds(src.Words[i]))
		v.Elems.Append(&elems)
		v.AppendWord(Span(start, v.Elems.Len()))
	case v.Type.IsBytes():
		v.AppendBytes(src.Bytes(i))
	default:
		v.AppendWord(src.Words[i])
	}
}

// Append adds a copy of every value of src.
func (v *Vector) Append(src *Vector) {
	if !v.Type.IsWord() {
		for i := range src.Len() {
			v.AppendValue(src, i)
		}
		return
	}
	start := len(v.Words)
	if src.Dict == nil {
		v.Words = append(Room(v.Words, src.Len()), src.Words...)
	} else {
		v.Words = Room(v.Words, src.Len())[:start+src.Len()]
		Gather(v.Words[start:], src.Dict.Words, src.Index)
	}
	if v.Nulls != nil || src.Nulls != nil {
		copy(Grow(&v.Nulls, len(v.Words))[start:], src.Nulls)
	}
}

// New returns an empty vector for each type.
func New(types ...Type) []*Vector {
	vectors := make([]*Vector, len(types))
	for i, t := range types {
		vectors[i] = new(Vector)
		vectors[i].Reset(t)
	}
	return vectors
}

// Clear empties each vector.
func Clear(vectors []*Vector) {
	for _, v := range vectors {
		v.Reset(v.Type)
	}
}
