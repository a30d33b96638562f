package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// A key is a tuple of values as bytes that sort as the tuple does. Results
// store keys in their annex; docs/format.md describes the encoding.

const signBit = 1 << 63

// Sortable maps a word to one that sorts as an unsigned integer.
func Sortable(kind Kind, word uint64) uint64 {
	switch {
	case kind == Uint:
		return word
	case kind != Float || word < signBit:
		return word ^ signBit
	case word == signBit: // -0 is 0
		return signBit
	}
	return ^word
}

func unsortable(kind Kind, word uint64) uint64 {
	switch {
	case kind == Uint:
		return word
	case kind != Float || word >= signBit:
		return word ^ signBit
	}
	return ^word
}

// AppendKey adds value i to a key. A null is encoded as its zero word would be; see Missing.
func (v *Vector) AppendKey(key []byte, i int) []byte {
	v, i = v.At(i)
	switch {
	case v.Type.Depth > 0:
		for at, end := Bounds(v.Words[i]); at < end; at++ {
			key = v.Elems.AppendKey(append(key, 1), at)
		}
		return append(key, 0)
	case v.Type.IsBytes():
		rest := v.Bytes(i)
		for {
			zero := bytes.IndexByte(rest, 0)
			if zero < 0 {
				return append(append(key, rest...), 0, 0)
			}
			key = append(append(key, rest[:zero]...), 0, 1)
			rest = rest[zero+1:]
		}
	}
	return binary.BigEndian.AppendUint64(key, Sortable(v.Type.Kind, v.Words[i]))
}

// AppendRowKey adds row i of the columns to a key.
func AppendRowKey(key []byte, columns []*Vector, i int) []byte {
	for _, v := range columns {
		key = v.AppendKey(key, i)
	}
	return key
}

var errBadKey = errors.New("a key is cut short")

// AppendFromKey adds the first values of key, one to each column, and returns the rest of it.
func AppendFromKey(columns []*Vector, key []byte) (rest []byte, err error) {
	for _, v := range columns {
		key, err = v.appendFromKey(key)
		if err != nil {
			return nil, err
		}
	}
	return key, nil
}

func (v *Vector) appendFromKey(key []byte) (_ []byte, err error) {
	switch {
	case v.Type.Depth > 0:
		start := v.Elems.Len()
		for len(key) > 0 && key[0] != 0 {
			key, err = v.Elems.appendFromKey(key[1:])
			if err != nil {
				return nil, err
			}
		}
		if len(key) == 0 {
			return nil, errBadKey
		}
		v.AppendWord(Span(start, v.Elems.Len()))
		return key[1:], nil
	case v.Type.IsBytes():
		for start := len(v.Data); ; v.Data = append(v.Data, 0) {
			zero := bytes.IndexByte(key, 0)
			if zero < 0 || zero+1 == len(key) {
				return nil, errBadKey
			}
			v.Data = append(v.Data, key[:zero]...)
			last := key[zero+1] == 0
			key = key[zero+2:]
			if last {
				v.AppendWord(Span(start, len(v.Data)))
				return key, nil
			}
		}
	case len(key) < 8:
		return nil, errBadKey
	}
	v.AppendWord(unsortable(v.Type.Kind, binary.BigEndian.Uint64(key)))
	return key[8:], nil
}

// KeyWord returns the word of a key that holds one number.
func KeyWord(kind Kind, key []byte) uint64 { return unsortable(kind, binary.BigEndian.Uint64(key)) }

// Missing marks the values that cannot be part of a key: nulls, NaNs, and
// lists that hold either. It may return nil if there are none.
func (v *Vector) Missing() []bool {
	if v.Type.Depth == 0 && v.Type.Kind != Float {
		return v.Nulls
	}
	var elems []bool
	if v.Type.Depth > 0 {
		lists := cmp.Or(v.Dict, v)
		elems = lists.Elems.Missing()
		if elems == nil {
			return v.Nulls
		}
	} else if !v.hasNaN() {
		return v.Nulls
	}
	marks := make([]bool, v.Len())
	for i := range marks {
		values, at := v.At(i)
		if elems != nil {
			from, to := Bounds(values.Words[at])
			marks[i] = v.IsNull(i) || slices.Contains(elems[from:to], true)
		} else {
			marks[i] = v.IsNull(i) || math.IsNaN(values.Floats()[at])
		}
	}
	return marks
}

// hasNaN looks at the dictionary or at the rows, whichever has fewer, so it may say so of a value that no row has.
func (v *Vector) hasNaN() bool {
	floats := cmp.Or(v.Dict, v).Floats()
	if v.Dict == nil || len(floats) <= len(v.Index) {
		return slices.ContainsFunc(floats, math.IsNaN)
	}
	return slices.ContainsFunc(v.Index, func(at int32) bool { return math.IsNaN(floats[at]) })
}
