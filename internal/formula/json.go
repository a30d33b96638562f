package formula

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/tidwall/gjson"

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

func scalar(typ column.Type, f scalarFunction) builder {
	return func(_ string, args []*node) *node { return eachDistinct(typ, f, args...) }
}

// shallow is the length of a text that cannot be nested too deeply. gjson has no limit of its own.
const shallow = 10_000

func parseJSON(x *node) *node {
	return eachRow(jsonType, func(k *call, row int) uint64 {
		whole := k.args[0].Bytes(row)
		valid := len(whole) < shallow && gjson.ValidBytes(whole) || json.Valid(whole)
		if !valid {
			return k.unreadable(row, "%.100q is no JSON", whole)
		}
		from, to := column.Bounds(k.args[0].Words[row])
		for k.args[0].Data[to-1] <= ' ' {
			to--
		}
		return k.jsonSpan(row, from+skipSpace(whole, 0), to)
	}, x)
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
	return eachRow(jsonType, func(k *call, row int) uint64 {
		from, to := column.Bounds(k.args[0].Words[row])
		data, name := k.args[0].Data[:to], k.args[1].Bytes(row)
		if data[from] == '{' {
			start, end := findMember(data, from, name)
			return k.jsonSpan(row, start, end)
		}
		at, err := strconv.Atoi(string(name))
		if err != nil || data[from] != '[' {
			return k.unreadable(row, "%.100s has no member %s", data[from:], name)
		}
		start, end := findElement(data, from, at)
		return k.jsonSpan(row, start, end)
	}, x, toText(key))
}

// jsonElements reads an array as a list.
func jsonElements(x *node) *node {
	var elements column.Vector
	return apply(jsonType.List(), strict, func(k *call) {
		data := k.args[0].Data
		elements = column.Vector{Type: jsonType, Words: elements.Words[:0], Data: data}
		for row, span := range k.args[0].Words {
			from, to := column.Bounds(span)
			if k.out.IsNull(row) {
				continue
			}
			if data[from] != '[' {
				k.unreadable(row, "%.100s is no list", data[from:to])
				continue
			}
			first := elements.Len()
			for start, end := range jsonValues(data[:to], from) {
				elements.AppendWord(column.Span(start, end))
				if data[start] == 'n' {
					elements.SetNull(elements.Len() - 1)
				}
			}
			k.out.Words[row] = column.Span(first, elements.Len())
		}
		k.out.Elems = &elements
	}, x).with(meaning{unit: x.unit})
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
				return k.parseNumber(row, unquote(raw))
			}
			return k.unreadable(row, "%.100s is no number", raw)
		}
		if typ.Is(column.Float) || !strings.ContainsAny(raw, ".eEIN") {
			return k.parseNumber(row, raw)
		}
		f, _ := strconv.ParseFloat(raw, 64) // out of range is infinite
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
		raw := textAt(k.args[0], row)
		if raw[0] != '"' {
			k.unreadable(row, "%.100s is no text; convert it with string()", raw)
			return dst
		}
		return append(dst, unquote(raw)...)
	}, x)
}

// appendSpelledJSON is string() of a JSON value.
func appendSpelledJSON(dst []byte, raw string) []byte {
	if raw[0] == '"' {
		return append(dst, unquote(raw)...)
	}
	value := decodeJSON(raw)
	if f, ok := value.(float64); ok {
		return appendFloat(dst, f)
	}
	return fmt.Append(dst, value)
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

func mapped(args []*node, f func(*node) *node) []*node {
	results := make([]*node, len(args))
	for i, arg := range args {
		results[i] = f(arg)
	}
	return results
}

// eachMember goes through an object in the order of its keys, so that a result is the same in every run.
func eachMember(f func(key string, value any) any) scalarFunction {
	return func(v []any) (any, error) {
		object, ok := v[0].(map[string]any)
		if !ok {
			return nil, fmt.Errorf("%v is no object", v[0])
		}
		results := []any{}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			results = append(results, f(key, object[key]))
		}
		return results, nil
	}
}

// addJSON joins texts, and adds numbers as floats.
func addJSON(v []any) (any, error) {
	if _, isText := v[0].(string); isText {
		return runtime.Add(v[0], v[1]), nil
	}
	return runtime.ToFloat64(v[0]) + runtime.ToFloat64(v[1]), nil
}

// compareJSON takes ==, !=, < or <=. Values of different types are not equal, and have no order.
func compareJSON(operator string, a, b *node) *node {
	if operator[0] != '<' {
		return equality(operator, cast(a, jsonType), cast(b, jsonType), func(operator string, out []uint64, x, y *column.Vector) {
			for i := range out {
				equal := !x.IsNull(i) && !y.IsNull(i) && equalJSON(unsafecast.String(x.Bytes(i)), unsafecast.String(y.Bytes(i)))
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

func equalJSON(a, b string) bool {
	if a[0] == '"' || b[0] == '"' {
		return a[0] == b[0] && unquote(a) == unquote(b)
	}
	return runtime.Equal(decodeJSON(a), decodeJSON(b))
}

// orderJSON is order for JSON. Numbers come before texts.
func orderJSON(v *column.Vector) func(i, j int) int {
	return func(i, j int) int {
		a := gjson.ParseBytes(v.Bytes(i))
		b := gjson.ParseBytes(v.Bytes(j))
		return int(column.Bit(b.Less(a, true))) - int(column.Bit(a.Less(b, true)))
	}
}

// inJSON looks for an element of an array, or a key of an object.
func inJSON(x, whole *node) *node {
	return eachDistinct(column.Boolean, func(v []any) (any, error) { return runtime.In(v[0].([]any)[0], v[1]), nil },
		listOf([]*node{cast(x, jsonType)}), whole) // the list lets a null through
}

// decodeJSON makes floats of numbers, but for the integers that a float would round, such as ids.
func decodeJSON(raw string) any {
	v := gjson.Parse(raw)
	switch {
	case v.IsObject():
		members := map[string]any{}
		for key, member := range v.ForEach {
			members[key.Str] = decodeJSON(member.Raw)
		}
		return members
	case v.IsArray():
		elements := []any{}
		for _, element := range v.ForEach {
			elements = append(elements, decodeJSON(element.Raw))
		}
		return elements
	case math.Abs(v.Num) >= 1<<53:
		if n, err := strconv.Atoi(v.Raw); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(v.Raw, 10, 64); err == nil {
			return n
		}
	}
	return v.Value()
}

// appendJSON undoes decodeJSON. Unlike encoding/json, it takes NaN and keys of any type.
func appendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return gjson.AppendJSONString(dst, v)
	case time.Time:
		return gjson.AppendJSONString(dst, v.Format(time.RFC3339Nano))
	}
	var parts [][]byte
	v := reflect.ValueOf(value)
	switch v.Kind() {
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, appendJSON(nil, element.Interface()))
		}
		return fmt.Appendf(dst, "[%s]", bytes.Join(parts, []byte(",")))
	case reflect.Map:
		for key, member := range v.Seq2() {
			name := appendSpelledJSON(nil, string(appendJSON(nil, key.Interface())))
			parts = append(parts, appendJSON(append(appendJSON(nil, string(name)), ':'), member.Interface()))
		}
		slices.SortFunc(parts, bytes.Compare)
		return fmt.Appendf(dst, "{%s}", bytes.Join(parts, []byte(",")))
	}
	return fmt.Append(dst, value)
}
