package formula

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// These work on single JSON values, as text or decoded.

// appendJSONText is string() of a JSON value.
func appendJSONText(dst, raw []byte) []byte {
	if raw[0] == '"' {
		return append(dst, unquote(raw)...)
	}
	value := decodeJSON(raw)
	if f, ok := value.(float64); ok {
		return appendFloat(dst, f)
	}
	return fmt.Append(dst, value)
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

func equalJSON(a, b []byte) bool {
	if a[0] == '"' || b[0] == '"' {
		return a[0] == b[0] && bytes.Equal(unquote(a), unquote(b))
	}
	return runtime.Equal(decodeJSON(a), decodeJSON(b))
}

// jsonComparator is comparator for JSON: false, numbers, texts, true, and then arrays and objects.
func jsonComparator(v *column.Vector) func(i, j int) int {
	ranks := [256]int8{'f': -1, '"': 1, 't': 2, '[': 3, '{': 3}
	return func(i, j int) int {
		a, b := v.Bytes(i), v.Bytes(j)
		switch {
		case ranks[a[0]] != ranks[b[0]]:
			return cmp.Compare(ranks[a[0]], ranks[b[0]])
		case ranks[a[0]] == 0:
			return cmp.Compare(jsonFloat(a), jsonFloat(b))
		case a[0] == '"':
			return bytes.Compare(unquote(a), unquote(b))
		}
		return bytes.Compare(a, b)
	}
}

func jsonFloat(raw []byte) float64 {
	f, _ := strconv.ParseFloat(unsafecast.String(raw), 64) // out of range is infinite
	return f
}

// decodeJSON makes floats of numbers, but for the integers that a float would round, such as ids.
func decodeJSON(raw []byte) any {
	s := jsonScanner{raw, true}
	switch raw[0] {
	case '{':
		members := map[string]any{}
		s.skipItems(0, 0, func(key []byte, from, to int) { members[string(unquote(key))] = decodeJSON(raw[from:to]) })
		return members
	case '[':
		elements := []any{}
		s.skipItems(0, 0, func(_ []byte, from, to int) { elements = append(elements, decodeJSON(raw[from:to])) })
		return elements
	case '"':
		return string(unquote(raw))
	case 't', 'f':
		return raw[0] == 't'
	case 'n':
		return nil
	}
	f := jsonFloat(raw)
	if math.Abs(f) < 1<<53 {
		return f
	}
	if n, err := strconv.Atoi(string(raw)); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(string(raw), 10, 64); err == nil {
		return n
	}
	return f
}

// appendJSON undoes decodeJSON. Unlike encoding/json, it takes NaN and keys of any type.
func appendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		quoted, _ := jsontext.AppendQuote(dst, v) // what is not Unicode becomes U+FFFD
		return quoted
	case time.Time:
		return appendJSON(dst, v.Format(time.RFC3339Nano))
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
			name := appendJSONText(nil, appendJSON(nil, key.Interface()))
			parts = append(parts, appendJSON(append(appendJSON(nil, string(name)), ':'), member.Interface()))
		}
		slices.SortFunc(parts, bytes.Compare)
		return fmt.Appendf(dst, "{%s}", bytes.Join(parts, []byte(",")))
	}
	return fmt.Append(dst, value)
}
