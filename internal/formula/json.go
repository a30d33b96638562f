package formula

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// jsonType is that of a value whose type differs from row to row. Its text is valid JSON with no space around it, but that
// a number may be NaN or infinite. A JSON null is a null.
var jsonType = column.Type{Kind: column.JSON}

var jsonOverloads = []overload{
	{"fromJSON", takes(text), unary(parseJSON), 0},
	{"toJSON, type", takes(anything), library(column.String), takesMixed},
	{"[], get", takes(dynamic, anything), binaryOf(jsonMember), sameUnit},
	{"{:}", takes(anything), jsonObject, variadic | takesNull | takesMixed | sameUnit},
	{"+", takes(dynamic, dynamic), scalar(jsonType, addJSON), sameUnit},
	{"len", takes(dynamic), library(column.Int64), 0},
	{"[:]", takes(dynamic, int64Value, int64Value), scalar(jsonType, func(v []any) (any, error) { return runtime.Slice(v[0], v[1], v[2]), nil }), sameUnit},
	{"keys", takes(dynamic), scalar(column.String.List(), eachMember(func(key string, _ any) any { return key })), 0},
	{"values", takes(dynamic), scalar(jsonType, eachMember(func(_ string, value any) any { return value })), sameUnit},
	{"toPairs", takes(dynamic), scalar(jsonType, eachMember(func(key string, value any) any { return []any{key, value} })), sameUnit},
	{"fromPairs", takes(list), library(jsonType), sameUnit},
	{"merge", takes(dynamic, dynamic, dynamic), library(jsonType), variadic | sameUnit},
}

func parseJSON(x *node) *node {
	n := eachRow(jsonType, func(k *call, row int) uint64 { return k.wholeJSON(row, false) }, x)
	n.unparsed = x
	return n
}

// scanJSON returns a scanner that ends with a row of the first argument, and the offset of the value there.
func (k *call) scanJSON(row int, trusted bool) (jsonScanner, int) {
	from, to := k.args[0].Bounds(row)
	s := jsonScanner{k.args[0].Data[:to], trusted}
	return s, s.skipSpace(from)
}

// wholeJSON checks a row of the first argument, and returns the word of its value.
func (k *call) wholeJSON(row int, trusted bool) uint64 {
	s, from := k.scanJSON(row, trusted)
	to := s.skipValue(from, 0)
	if s.skipSpace(to) != len(s.data) {
		return k.unreadable(row, "%.100q is no JSON", k.args[0].Bytes(row))
	}
	return k.jsonSpan(row, from, to)
}

// jsonSpan returns the word of a value that lies in the data of the first argument. An empty span is a null.
func (k *call) jsonSpan(row, from, to int) uint64 {
	if from == to || k.args[0].Data[from] == 'n' {
		return k.setNull(row)
	}
	return column.Span(from, to)
}

// jsonMember gives a member of an object or an element of an array, and copies no text.
func jsonMember(x, key *node) *node {
	if x.constant != nil && key.constant == nil && bytes.HasPrefix(x.constant.Bytes(0), []byte("{")) {
		// A table to look values up in is not worth scanning for each row.
		return eachDistinct(jsonType, func(v []any) (any, error) { return v[0].(map[string]any)[v[1].(string)], nil }, x, toText(key))
	}
	if x.unparsed != nil && key.isKnown(column.Text) { // one pass checks the text and finds the member
		x = x.unparsed
	}
	trusted := x.typ == jsonType
	return eachRow(jsonType, func(k *call, row int) uint64 {
		s, open := k.scanJSON(row, trusted)
		if s.peek(open) != '{' {
			return k.jsonElement(row, trusted)
		}
		name := k.args[1].Bytes(row)
		var start, end int
		after := s.skipItems(open, 0, func(key []byte, from, to int) {
			if unquotesTo(key, name) {
				start, end = from, to
			}
		})
		if s.skipSpace(after) != len(s.data) {
			return k.wholeJSON(row, trusted) // which fails
		}
		return k.jsonSpan(row, start, end)
	}, x, toText(key))
}

// jsonElement is jsonMember for a row that is no object. A negative index counts from the end.
func (k *call) jsonElement(row int, trusted bool) uint64 {
	s, open := k.scanJSON(row, trusted)
	if !trusted && k.wholeJSON(row, trusted) == 0 {
		return 0
	}
	index, err := strconv.Atoi(textAt(k.args[1], row))
	if err != nil || s.data[open] != '[' {
		return k.unreadable(row, "%.100s has no member %s", bytes.TrimSpace(s.data[open:]), k.args[1].Bytes(row))
	}
	if index < 0 {
		s.skipItems(open, 0, func([]byte, int, int) { index++ })
	}
	var start, end int
	s.skipItems(open, 0, func(_ []byte, from, to int) {
		if index == 0 {
			start, end = from, to
		}
		index--
	})
	return k.jsonSpan(row, start, end)
}

// jsonElements reads an array as a list.
func jsonElements(x *node) *node {
	var elements column.Vector
	return apply(jsonType.List(), strict, func(k *call) {
		data := k.args[0].Data
		elements = column.Vector{Type: jsonType, Words: elements.Words[:0], Data: data}
		for row := range k.out.Words {
			if k.out.IsNull(row) {
				continue
			}
			s, open := k.scanJSON(row, true)
			if data[open] != '[' {
				k.unreadable(row, "%.100s is no list", k.args[0].Bytes(row))
				continue
			}
			first := elements.Len()
			s.skipItems(open, 0, func(_ []byte, from, to int) {
				if data[from] == 'n' {
					elements.AppendNull()
				} else {
					elements.AppendWord(column.Span(from, to))
				}
			})
			k.out.Words[row] = column.Span(first, elements.Len())
		}
		k.out.Elems = &elements
	}, x).with(traits{unit: x.unit})
}

// fromJSON reads a number or a boolean as an int64 or a float64. If it converts, as int() and float() do, it also
// takes text and drops a fraction.
func fromJSON(x *node, typ column.Type, converts bool) *node {
	return eachRow(typ, func(k *call, row int) uint64 {
		raw := textAt(k.args[0], row)
		switch raw[0] {
		case 't':
			raw = "1"
		case 'f':
			raw = "0"
		case '"', '[', '{':
			if converts && raw[0] == '"' {
				return k.parseNumber(row, unsafecast.String(unquote(k.args[0].Bytes(row))))
			}
			return k.unreadable(row, "%.100s is no number", raw)
		}
		if typ.Is(column.Float) || !strings.ContainsAny(raw, ".eEIN") {
			return k.parseNumber(row, raw)
		}
		f := jsonFloat(k.args[0].Bytes(row))
		switch {
		case math.Abs(f) >= 1<<63:
			return k.overflow(row, raw)
		case math.IsNaN(f) || !converts && f != math.Trunc(f):
			return k.unreadable(row, "%.100s is no integer", raw)
		}
		return uint64(int64(f))
	}, x)
}

func jsonText(x *node) *node {
	return eachText(column.String, func(dst []byte, k *call, row int) []byte {
		raw := k.args[0].Bytes(row)
		if raw[0] != '"' {
			k.unreadable(row, "%.100s is no text; convert it with string()", raw)
			return dst
		}
		return append(dst, unquote(raw)...)
	}, x)
}

func toJSON(x *node) *node {
	return eachText(jsonType, func(dst []byte, k *call, row int) []byte {
		return appendJSON(dst, goValue(k.args[0].Vector, row))
	}, x)
}

// jsonObject takes keys and values in turn.
func jsonObject(_ string, args []*node) *node {
	if len(args) == 0 {
		return literal(jsonType, "{}")
	}
	return eachDistinct(jsonType, func(v []any) (any, error) {
		object := map[any]any{}
		for pair := range slices.Chunk(v[0].([]any), 2) {
			object[pair[0]] = pair[1]
		}
		return object, nil
	}, listOf(mapped(args, func(arg *node) *node { return cast(arg, jsonType) })))
}

// compareJSON takes ==, !=, < or <=. Values of different types are not equal, and have no order.
func compareJSON(operator string, a, b *node) *node {
	if operator[0] != '<' {
		return equality(operator, cast(a, jsonType), cast(b, jsonType), func(operator string, out []uint64, x, y *column.Vector) {
			for i := range out {
				equal := !x.IsNull(i) && !y.IsNull(i) && equalJSON(x.Bytes(i), y.Bytes(i))
				out[i] = column.Bit(equal == (operator == "=="))
			}
		})
	}
	if a.typ == b.typ {
		less := map[string]func(a, b any) bool{"<": runtime.Less, "<=": runtime.LessOrEqual}[operator]
		return eachDistinct(column.Boolean, func(v []any) (any, error) { return less(v[0], v[1]), nil }, a, b)
	}
	for _, as := range []param{number, text, instant} {
		x, y := as(a), as(b)
		if x != nil && y != nil {
			return compare(operator, x, y)
		}
	}
	return nil
}

// inJSON looks for an element of an array, or a key of an object.
func inJSON(x, whole *node) *node {
	return eachDistinct(column.Boolean, func(v []any) (any, error) { return runtime.In(v[0].([]any)[0], v[1]), nil },
		listOf([]*node{cast(x, jsonType)}), whole) // the list lets a null through
}
