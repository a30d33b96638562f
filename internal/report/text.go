package report

import (
	"fmt"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/display"
)

// longestText keeps a page small when keys are documents or images.
const longestText = 200

// readable spells out hidden characters, and cuts a long text short. The template escapes it.
func readable(text string) string {
	if start := fmt.Sprintf("%.*s", longestText, text); start != text {
		text = start + "…"
	}
	return display.Safe(text)
}

// keyParts spells each part of a key.
func keyParts(fields []column.Field, key []byte) (texts []string) {
	parts := column.New(column.Types(fields)...)
	_, _ = column.AppendFromKey(parts, key) // it was encoded from these types
	for _, part := range parts {
		texts = append(texts, readable(part.Text(0)))
	}
	return texts
}

// minus swaps a number's hyphen for the sign that typesetters use.
func minus(number string) string { return strings.ReplaceAll(number, "-", "−") }

func percent(part, whole int64) string {
	switch share := 100 * float64(part) / float64(whole); {
	case part == 0 || whole == 0:
		return ""
	case share < 0.1:
		return "<0.1%"
	case share > 99.9 && part < whole:
		return ">99.9%"
	default:
		return fmt.Sprintf("%.1f%%", share)
	}
}
