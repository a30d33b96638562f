package formula

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/mcbatch/mcbatch/internal/column"
)

var textOverloads = []overload{
	{"+", takes(text, text), binaryOf(concatenate), 0},
	{"len", takes(text), unary(characters), 0},
	{"contains, startsWith, endsWith, hasPrefix, hasSuffix", takes(text, text), operator(hasPart), 0},
	{"matches", takes(text, text), binaryOf(matches), 0},
	{"[:]", takes(text, int64Value, int64Value), slice, 0},
	{"split", takes(text, text), binaryOf(split), 0},
	{"split, splitAfter", takes(text, text, int64Value), library(column.String.List()), optional},
	{"upper, lower, toBase64, fromBase64", takes(text), library(column.String), 0},
	{"trim, trimPrefix, trimSuffix", takes(text, text), library(column.String), optional},
	{"replace", takes(text, text, text, int64Value), library(column.String), optional},
	{"repeat", takes(text, int64Value), library(column.String), 0},
	{"indexOf, lastIndexOf", takes(text, text), library(column.Int64), 0},
	{"join", takes(list, text), join, optional},
}

func concatenate(a, b *node) *node {
	return eachText(column.String, func(dst []byte, k *call, row int) []byte {
		return append(append(dst, k.args[0].Bytes(row)...), k.args[1].Bytes(row)...)
	}, a, b)
}

func join(_ string, args []*node) *node {
	parts := nullIfAnyNull(mapList(args[0], mustBe(text, "join")))
	separator := textLiteral("")
	if len(args) > 1 {
		separator = args[1]
	}
	return eachText(column.String, func(dst []byte, k *call, row int) []byte {
		from, to := k.args[0].Bounds(row)
		for at := from; at < to && len(dst) <= maxBytes; at++ {
			if at > from {
				dst = append(dst, k.args[1].Bytes(row)...)
			}
			texts, i := k.args[0].Elems.At(at)
			dst = append(dst, texts.Bytes(i)...)
		}
		return dst
	}, parts, separator)
}

func characters(x *node) *node {
	return eachRow(column.Int64, func(k *call, row int) uint64 { return uint64(utf8.RuneCount(k.args[0].Bytes(row))) }, x)
}

func hasPart(name string, whole, part *node) *node {
	test := map[string]func(whole, part []byte) bool{"contains": bytes.Contains,
		"startsWith": bytes.HasPrefix, "hasPrefix": bytes.HasPrefix, "endsWith": bytes.HasSuffix, "hasSuffix": bytes.HasSuffix}[name]
	return eachRow(column.Boolean, func(k *call, row int) uint64 {
		return column.Bit(test(k.args[0].Bytes(row), k.args[1].Bytes(row)))
	}, whole, part)
}

func matches(x, pattern *node) *node {
	compiled, err := regexp.Compile(pattern.knownText())
	if err != nil {
		panic(compileError{err})
	}
	return eachDistinct(column.Boolean, func(values []any) (any, error) {
		source := values[1].(string)
		if source != compiled.String() {
			next, err := regexp.Compile(source)
			if err != nil {
				return nil, err
			}
			compiled = next
		}
		return compiled.MatchString(values[0].(string)), nil
	}, x, pattern)
}

// split copies no text: the parts are spans of the whole. It takes only a constant separator that is not empty.
func split(x, by *node) *node {
	separator := []byte(by.knownText())
	if len(separator) == 0 {
		return nil
	}
	var parts column.Vector
	return apply(column.String.List(), strict, func(k *call) {
		texts := k.args[0]
		spans := parts.Words[:0]
		for row, span := range texts.Words {
			first := len(spans)
			at, end := column.Bounds(span)
			for {
				length := bytes.Index(texts.Data[at:end], separator)
				if length < 0 {
					break
				}
				spans = append(spans, column.Span(at, at+length))
				at += length + len(separator)
			}
			spans = append(spans, column.Span(at, end))
			k.out.Words[row] = column.Span(first, len(spans))
		}
		parts = column.Vector{Type: column.String, Words: spans, Data: texts.Data}
		k.out.Elems = &parts
	}, x)
}

func validText(x *node) *node {
	return eachRow(column.String, func(k *call, row int) uint64 {
		text := k.args[0].Bytes(row)
		if !utf8.Valid(text) {
			return k.unreadable(row, "a slice goes by bytes, and %.100q ends or starts inside a character", text)
		}
		return k.args[0].Words[row]
	}, x)
}
