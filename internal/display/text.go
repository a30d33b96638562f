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

// Safe spells out whatever a terminal would act on instead of showing.
func Safe(text string) string {
	hidden := func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if hidden(r) {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}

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
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "-"
	case size == 0 || size >= 1e-3 && size < 1e15:
		return strconv.FormatFloat(f, 'f', 6, 64)
	}
	return fmt.Sprintf("%.5e", f)
}
