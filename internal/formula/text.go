package formula

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mcbatch/mcbatch/internal/column"
)

// onText has the operations on text that cost less than it does to look up an earlier result.
func onText(name string, args []*node) *node {
	test := map[string]func(text, part []byte) bool{"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix}[name]
	switch {
	case name == "len" && len(args) == 1:
		return eachRow(column.Int64, func(v []*column.Vector, i int) uint64 { return uint64(utf8.RuneCount(v[0].Bytes(i))) }, args...)
	case len(args) != 2:
	case test != nil:
		return eachRow(column.Boolean, func(v []*column.Vector, i int) uint64 { return column.Bit(test(v[0].Bytes(i), v[1].Bytes(i))) }, args...)
	case name == "+":
		return eachText(func(dst []byte, v []*column.Vector, i int) []byte {
			return append(append(dst, v[0].Bytes(i)...), v[1].Bytes(i)...)
		}, args...)
	case name == "split" && args[1].constant != nil && len(args[1].constant.Bytes(0)) > 0:
		return split(args[0], args[1].constant.Bytes(0))
	}
	return nil
}

// eachText is eachRow for a function that appends text.
func eachText(appendText func(dst []byte, args []*column.Vector, row int) []byte, args ...*node) *node {
	return strict(column.String, func(out *column.Vector, args []*column.Vector) *column.Vector {
		for row := range args[0].Words {
			start := len(out.Data)
			out.Data = appendText(out.Data, args, row)
			out.AppendWord(column.Span(start, len(out.Data)))
		}
		return out
	}, args...)
}

// decimalText spells a decimal in full, with no zeros at the end of its fraction.
func decimalText(x *node) *node {
	return eachText(func(dst []byte, v []*column.Vector, i int) []byte {
		text := v[0].Text(i)
		if x.typ.Scale > 0 {
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		return append(dst, text...)
	}, x)
}

func validText(x *node, fail func(error)) *node {
	return strict(column.String, func(out *column.Vector, args []*column.Vector) *column.Vector {
		for row := range args[0].Words {
			if text := args[0].Bytes(row); utf8.Valid(text) {
				out.AppendBytes(text)
			} else {
				fail(fmt.Errorf("a slice goes by bytes, and %q ends or starts inside a character", text))
				out.AppendNull()
			}
		}
		return out
	}, x)
}

// split copies no text: the parts are spans of the whole.
func split(text *node, separator []byte) *node {
	var parts column.Vector
	return strict(column.String.List(), func(out *column.Vector, args []*column.Vector) *column.Vector {
		parts = column.Vector{Type: column.String, Words: parts.Words[:0], Data: args[0].Data}
		for row, span := range args[0].Words {
			first := parts.Len()
			at, _ := column.Bounds(span)
			for part := range bytes.SplitSeq(args[0].Bytes(row), separator) {
				parts.AppendWord(column.Span(at, at+len(part)))
				at += len(part) + len(separator)
			}
			out.AppendWord(column.Span(first, parts.Len()))
		}
		out.Elems = &parts
		return out
	}, text)
}
