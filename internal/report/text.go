package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/display"
)

// maxTextLength keeps a page small when keys are documents or images.
const maxTextLength = 200

// readable escapes hidden characters, and puts a digest in place of the middle of a long text, so that
// different texts stay different. The template escapes markup.
func readable(text string) string {
	if utf8.RuneCountInString(text) > maxTextLength {
		const kept = maxTextLength/2 - 5
		runes := []rune(text)
		text = fmt.Sprintf("%s…#%06x…%s", string(runes[:kept]), xxh3.HashString(text)>>40, string(runes[len(runes)-kept:]))
	}
	return display.Safe(text)
}

// keyFormat turns encoded keys into cells. It leaves out their first skip parts.
type keyFormat struct {
	fields []column.Field
	skip   int
}

func (k keyFormat) texts(key []byte) (texts []string) {
	parts := column.New(column.Types(k.fields)...)
	_, _ = column.AppendFromKey(parts, key) // it was encoded from these types
	for _, part := range parts[k.skip:] {
		texts = append(texts, readable(part.Text(0)))
	}
	return texts
}

func (k keyFormat) head() (cells []cell) {
	for i, f := range k.fields[k.skip:] {
		cells = append(cells, k.cell(i, readable(f.Name)))
	}
	return cells
}

func (k keyFormat) cells(key []byte) (cells []cell) {
	for i, text := range k.texts(key) {
		cells = append(cells, k.cell(i, text))
	}
	return cells
}

func (k keyFormat) cell(part int, text string) cell {
	if display.Numeric(k.fields[k.skip+part].Type) {
		return cell{Text: text, Class: "key number"}
	}
	return cell{Text: text, Class: "key"}
}

// titles names the result and its baseline by the shortest ends of their paths that differ.
func titles(c *compare.Comparison) (result, baseline string) {
	mine := strings.Split(c.Result.Location, "/")
	if c.Baseline == nil {
		return mine[len(mine)-1], ""
	}
	theirs := strings.Split(c.Baseline.Location, "/")
	last := func(parts []string, n int) string { return strings.Join(parts[max(len(parts)-n, 0):], "/") }
	n := 1
	for !slices.Equal(mine, theirs) && last(mine, n) == last(theirs, n) {
		n++
	}
	return last(mine, n), last(theirs, n)
}

// minus swaps a number's hyphen for the sign that typesetters use.
func minus(number string) string { return strings.ReplaceAll(number, "-", "−") }

func percent(part, whole int64) string {
	share := 100 * float64(part) / float64(whole)
	switch {
	case part == 0 || whole == 0:
		return ""
	case share < 0.1:
		return "<0.1%"
	case share > 99.9 && part < whole:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", share)
}
