package formula

import (
	"bytes"
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonScanner checks JSON and finds the values in it, in one pass and without a copy. It exists because
// jsontext's decoder takes about twice as long on the short texts that logs have.
//
// Each skip method takes the offset where something starts and returns the offset after it, or else invalid.
type jsonScanner struct {
	data []byte
	// trusted is for values of jsonType, which may hold NaN and infinities, and nest to any depth.
	trusted bool
}

const (
	// invalid lies past the end of all data, so whatever is skipped from there is invalid too.
	invalid = math.MaxInt / 2
	// maxJSONDepth is that of encoding/json.
	maxJSONDepth = 10_000
)

// peek returns zero past the end.
func (s *jsonScanner) peek(at int) byte {
	if uint(at) < uint(len(s.data)) {
		return s.data[at]
	}
	return 0
}

var isJSONSpace = [256]bool{' ': true, '\t': true, '\n': true, '\r': true}

func (s *jsonScanner) skipSpace(at int) int {
	for uint(at) < uint(len(s.data)) && isJSONSpace[s.data[at]] {
		at++
	}
	return at
}

func (s *jsonScanner) skipValue(at, depth int) int {
	switch s.peek(at) {
	case '"':
		return s.skipString(at)
	case '{', '[':
		return s.skipItems(at, depth, func([]byte, int, int) {})
	case 't':
		return s.skipWord(at, "true")
	case 'f':
		return s.skipWord(at, "false")
	case 'n':
		return s.skipWord(at, "null")
	}
	end := s.skipNumber(at)
	if end == invalid && s.trusted {
		return min(s.skipWord(at, "NaN"), s.skipWord(at, "+Inf"), s.skipWord(at, "-Inf"))
	}
	return end
}

// skipItems skips an object or an array, and gives visit the bounds of each value. The key has its quotes, and is nil in an array.
func (s *jsonScanner) skipItems(at, depth int, visit func(key []byte, from, to int)) int {
	if depth >= maxJSONDepth && !s.trusted {
		return invalid
	}
	closer := s.data[at] + (']' - '[') // as far as } is from {
	at = s.skipSpace(at + 1)
	if s.peek(at) == closer {
		return at + 1
	}
	for {
		var key []byte
		if closer == '}' {
			end := s.skipString(at)
			colon := s.skipSpace(end)
			if s.peek(colon) != ':' {
				return invalid
			}
			key = s.data[at:end]
			at = s.skipSpace(colon + 1)
		}
		end := s.skipValue(at, depth+1)
		next := s.skipSpace(end)
		separator := s.peek(next)
		if separator != ',' && separator != closer {
			return invalid
		}
		visit(key, at, end)
		if separator == closer {
			return next + 1
		}
		at = s.skipSpace(next + 1)
	}
}

func (s *jsonScanner) skipString(at int) int {
	if s.peek(at) != '"' {
		return invalid
	}
	for at++; uint(at) < uint(len(s.data)); at++ {
		c := s.data[at]
		switch {
		case c == '"':
			return at + 1
		case c < ' ':
			return invalid
		case c == '\\':
			at = s.skipEscape(at) - 1
		}
	}
	return invalid
}

func (s *jsonScanner) skipEscape(at int) int {
	switch s.peek(at + 1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 2
	case 'u':
		if at+6 <= len(s.data) && len(bytes.TrimLeft(s.data[at+2:at+6], "0123456789abcdefABCDEF")) == 0 {
			return at + 6
		}
	}
	return invalid
}

func (s *jsonScanner) skipWord(at int, word string) int {
	end := at + len(word)
	if end > len(s.data) || string(s.data[at:end]) != word {
		return invalid
	}
	return end
}

func (s *jsonScanner) skipNumber(at int) int {
	if s.peek(at) == '-' {
		at++
	}
	if s.peek(at) == '0' {
		at++
	} else {
		at = s.skipDigits(at)
	}
	if s.peek(at) == '.' {
		at = s.skipDigits(at + 1)
	}
	if s.peek(at) != 'e' && s.peek(at) != 'E' {
		return at
	}
	if s.peek(at+1) == '+' || s.peek(at+1) == '-' {
		at++
	}
	return s.skipDigits(at + 1)
}

// skipDigits needs at least one.
func (s *jsonScanner) skipDigits(at int) int {
	end := at
	for uint(end) < uint(len(s.data)) && s.data[end]-'0' < 10 {
		end++
	}
	if end == at {
		return invalid
	}
	return end
}

// unquote takes a valid JSON string. Its plain loop beats IndexByte on texts as short as most are.
func unquote(raw []byte) []byte {
	for _, c := range raw {
		if c == '\\' {
			text, _ := jsontext.AppendUnquote(nil, raw) // what is not Unicode becomes U+FFFD
			return text
		}
	}
	return raw[1 : len(raw)-1]
}

// unquotesTo reports whether a JSON string holds a name. Most differ in their first byte.
func unquotesTo(raw, name []byte) bool {
	if len(name) > 0 && raw[1] != name[0] && raw[1] != '\\' {
		return false
	}
	return bytes.Equal(unquote(raw), name)
}
