package display

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A printer writes batches of rows in one format. Errors stay in the bufio.Writer until it is flushed.
type printer interface {
	rows(columns []*column.Vector)
	end()
}

// Numeric reports whether a column holds numbers, which are aligned to the right.
func Numeric(t column.Type) bool { return t.IsNumber() && !t.Is(column.Bool, column.Null) }

// tablePrinter aligns columns. It streams, so a column widens if a later batch needs it.
type tablePrinter struct {
	out    *bufio.Writer
	fields []column.Field
	// keys is how many columns are printed in full, and not rounded.
	keys    int
	widths  []int
	pending [][]string
}

func newTablePrinter(out *bufio.Writer, fields []column.Field, keys int) *tablePrinter {
	p := &tablePrinter{out: out, fields: fields, keys: keys, widths: make([]int, len(fields))}
	p.add(func(c int) string { return Safe(fields[c].Name) })
	return p
}

func (p *tablePrinter) add(cell func(c int) string) {
	row := make([]string, len(p.fields))
	for c := range row {
		row[c] = cell(c)
		p.widths[c] = max(p.widths[c], width(row[c]))
	}
	p.pending = append(p.pending, row)
}

func width(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return uniseg.StringWidth(text)
	}
	return len(text)
}

func (p *tablePrinter) rows(columns []*column.Vector) {
	const lookAhead = 4096
	for i := range columns[0].Len() {
		p.add(func(c int) string {
			v := columns[c]
			if c >= p.keys && v.Type.Is(column.Float) && v.Type.Depth == 0 {
				return Number(v.FloatOrNaN(i))
			}
			return Safe(v.Text(i))
		})
	}
	if len(p.pending) > lookAhead {
		p.end()
	}
}

func (p *tablePrinter) end() {
	var line []byte
	for _, row := range p.pending {
		line = line[:0]
		for c, cell := range row {
			padding := strings.Repeat(" ", p.widths[c]-width(cell))
			if Numeric(p.fields[c].Type) {
				line = append(line, padding+cell...)
			} else {
				line = append(line, cell+padding...)
			}
			line = append(line, "  "...)
		}
		_, _ = p.out.Write(append(bytes.TrimRight(line, " "), '\n'))
	}
	p.pending = p.pending[:0]
}

type csvPrinter struct {
	out      *csv.Writer
	terminal bool
	record   []string
}

func newCSVPrinter(out *bufio.Writer, fields []column.Field, terminal bool) *csvPrinter {
	p := &csvPrinter{out: csv.NewWriter(out), terminal: terminal}
	for _, f := range fields {
		p.record = append(p.record, p.text(f.Name))
	}
	_ = p.out.Write(p.record)
	return p
}

// text puts a quote before what a spreadsheet would take for a formula.
func (p *csvPrinter) text(s string) string {
	if p.terminal {
		s = Safe(s)
	}
	if strings.IndexAny(strings.TrimLeftFunc(s, unicode.IsSpace), "=+-@") == 0 || strings.IndexAny(s, "\t\r") == 0 {
		return "'" + s
	}
	return s
}

func (p *csvPrinter) rows(columns []*column.Vector) {
	for i := range columns[0].Len() {
		for c, v := range columns {
			switch {
			case v.IsNull(i):
				p.record[c] = ""
			case v.Type.Kind == column.Text:
				p.record[c] = p.text(v.Text(i))
			default:
				p.record[c] = v.Text(i)
			}
		}
		_ = p.out.Write(p.record)
	}
}

func (p *csvPrinter) end() { p.out.Flush() }

// jsonPrinter writes an array with an object on each line.
type jsonPrinter struct {
	out    *bufio.Writer
	names  [][]byte
	opener string
	line   []byte
}

func newJSONPrinter(out *bufio.Writer, fields []column.Field) *jsonPrinter {
	p := &jsonPrinter{out: out, opener: "[\n{"}
	for _, f := range fields {
		p.names = append(p.names, append(JSON(f.Name, ""), ':'))
	}
	return p
}

func (p *jsonPrinter) rows(columns []*column.Vector) {
	for i := range columns[0].Len() {
		p.line = append(p.line[:0], p.opener...)
		p.opener = ",\n{"
		for c, v := range columns {
			p.line = append(p.line, p.names[c]...)
			p.line = appendJSON(p.line, v, i)
			p.line = append(p.line, ',')
		}
		p.line[len(p.line)-1] = '}'
		_, _ = p.out.Write(p.line)
	}
}

func (p *jsonPrinter) end() {
	if p.line == nil {
		_ = p.out.WriteByte('[')
	}
	_, _ = p.out.WriteString("\n]\n")
}

func appendJSON(dst []byte, v *column.Vector, i int) []byte {
	v, i = v.At(i)
	switch {
	case v.IsNull(i) || v.Type.Is(column.Float) && !(math.Abs(v.Floats()[i]) <= math.MaxFloat64):
		return append(dst, "null"...)
	case v.Type.IsNumber():
		return append(dst, v.Text(i)...)
	case v.Type.Depth == 0:
		return append(dst, JSON(v.Text(i), "")...)
	}
	dst = append(dst, '[')
	for at, end := column.Bounds(v.Words[i]); at < end; at++ {
		dst = appendJSON(dst, v.Elems, at)
		dst = append(dst, ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), ']')
}

// JSON encodes a value, which must have an encoding. Unlike encoding/json, it escapes every control character.
func JSON(value any, indent string) (safe []byte) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if r == '\n' || unicode.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}
