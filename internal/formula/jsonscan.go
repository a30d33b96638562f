package formula

import (
	"iter"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/tidwall/gjson"
)

// These walk JSON that is known to be valid, and give places in it. gjson gives copies, and the first of two members
// with one name, where most parsers take the last.

// jsonValues yields the bounds of each element of the array at data[open], or of each key and value of the object.
func jsonValues(data []byte, open int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		at := skipSpace(data, open+1)
		for data[at] != ']' && data[at] != '}' {
			end := skipValue(data, at)
			if !yield(at, end) {
				return
			}
			at = skipSpace(data, end)
			if data[at] == ',' || data[at] == ':' {
				at = skipSpace(data, at+1)
			}
		}
	}
}

// findMember returns zeros if the object has no such member.
func findMember(data []byte, open int, name []byte) (start, end int) {
	isKey, wanted := true, false
	for from, to := range jsonValues(data, open) {
		if isKey {
			wanted = spells(unsafecast.String(data[from:to]), unsafecast.String(name))
		} else if wanted {
			start, end = from, to
		}
		isKey = !isKey
	}
	return start, end
}

// findElement counts from the end if index is negative. It returns zeros if the array has no such element.
func findElement(data []byte, open, index int) (start, end int) {
	if index < 0 {
		for range jsonValues(data, open) {
			index++
		}
	}
	for from, to := range jsonValues(data, open) {
		if index == 0 {
			return from, to
		}
		index--
	}
	return 0, 0
}

func skipSpace(data []byte, at int) int {
	for at < len(data) && data[at] <= ' ' {
		at++
	}
	return at
}

func skipValue(data []byte, at int) int {
	first := data[at]
	if first != '"' && first != '[' && first != '{' {
		for data[at] > ' ' && data[at] != ',' && data[at] != ']' && data[at] != '}' {
			at++
		}
		return at
	}
	for depth := 0; ; {
		switch data[at] {
		case '"':
			at = closingQuote(data, at)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		at++
		if depth == 0 {
			return at
		}
	}
}

func closingQuote(data []byte, at int) int {
	for at++; data[at] != '"'; at++ {
		if data[at] == '\\' {
			at++
		}
	}
	return at
}

// spells reports whether a JSON string is a name. Most differ in their first byte.
func spells(raw, name string) bool {
	if name != "" && raw[1] != name[0] && raw[1] != '\\' {
		return false
	}
	return unquote(raw) == name
}

// unquote has a plain loop, which beats IndexByte on texts as short as most are.
func unquote(raw string) string {
	for i := range len(raw) {
		if raw[i] == '\\' {
			return gjson.Parse(raw).Str
		}
	}
	return raw[1 : len(raw)-1]
}
