// Package display prints tables for people and for other programs. Text from a log stays text in each.
package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe escapes whatever a terminal would act on or hide. It keeps the joiners that emoji and some scripts are spelled with.
func Safe(text string) string {
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var safe strings.Builder
	var previous rune
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		next, _ := utf8.DecodeRuneInString(text[size:])
		if hidden(r) && !joins(previous, r, next) {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
			previous = 0
		} else {
			safe.WriteRune(r)
			previous = r
		}
		text = text[size:]
	}
	return safe.String()
}

func hidden(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }

// joins reports whether r shapes its neighbours. Between ASCII characters, a joiner would only make two keys look alike.
func joins(previous, r, next rune) bool {
	const nonJoiner, joiner, blackFlag = 0x200c, 0x200d, 0x1f3f4
	if r == nonJoiner || r == joiner {
		return shapeable(previous) || shapeable(next)
	}
	return isTag(r) && (previous == blackFlag || isTag(previous))
}

func shapeable(r rune) bool { return r > unicode.MaxASCII && !hidden(r) }

// isTag reports whether r is one of the characters that spell the flag of a region, such as Wales.
func isTag(r rune) bool { return r >= 0xe0020 && r <= 0xe007f }

// SafeLines is Safe for a message whose line breaks are its own.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}

// Number rounds an estimate for reading. NaN, for a figure that is not known, is a dash.
func Number(f float64) string {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return "-"
	case size == 0 || size >= 1e-3 && size < 1e15:
		return strconv.FormatFloat(f, 'f', 6, 64)
	}
	return fmt.Sprintf("%.5e", f)
}
