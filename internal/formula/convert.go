package formula

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

var conversionOverloads = []overload{
	{"int", takes(dynamic), unary(func(x *node) *node { return fromJSON(x, column.Int64, true) }), takesMixed},
	{"int", takes(number), unary(func(x *node) *node { return alias(toInteger(x), traits{}) }), 0},
	{"int", takes(text), unary(func(x *node) *node { return parsed(x, column.Int64) }), 0},
	{"float", takes(dynamic), unary(func(x *node) *node { return fromJSON(x, column.Float64, true) }), takesMixed},
	{"float", takes(number), unary(func(x *node) *node { return alias(cast(x, column.Float64), traits{}) }), 0},
	{"float", takes(text), unary(func(x *node) *node { return parsed(x, column.Float64) }), 0},
	{"string", takes(anything), unary(toText), takesMixed},
	{"hash", takes(anything, anything), hash, variadic},
}

// cast converts between numbers, between instants, or to a type that Widen gave. A value that does not fit is an overflow.
func cast(x *node, to column.Type) *node {
	switch {
	case x.typ == to:
		return x
	case to.Is(column.JSON) && !x.typ.Is(column.Null):
		return toJSON(x)
	case x.typ.Depth > 0 && !column.SameWords(x.typ, to) && x.typ.Kind != column.Null && to.Kind != column.Float:
		return mapList(x, func(element *node) *node { return cast(element, to.Elem()) })
	}
	caster := column.Caster{To: to, Round: true, OrNull: true}
	return apply(to, strict, func(k *call) {
		from := k.args[0]
		converted, _ := caster.Cast(from.Vector) // OrNull leaves no error
		for row, null := range converted.Nulls {
			if null && !from.IsNull(row) && !isMissingFloat(from.Vector, row) {
				k.overflow(row, from.Text(row))
			}
		}
		k.adopt(converted)
	}, x)
}

// isMissingFloat reports whether a value is NaN or infinite, which many logs write for a missing one.
func isMissingFloat(v *column.Vector, row int) bool {
	return v.Type.Is(column.Float) && !(math.Abs(v.Floats()[row]) <= math.MaxFloat64)
}

// castExactly is cast, for which it is also an overflow to round an integer in a key, as that could join two keys.
func castExactly(x *node, to column.Type) *node {
	converted := cast(x, to)
	if to.Kind != column.Float || x.typ.Kind == column.Float || x.typ.Bits < 64 || x.constant != nil {
		return converted
	}
	if x.typ.Depth > 0 {
		return mapList(x, func(element *node) *node { return castExactly(element, to.Elem()) })
	}
	n := apply(to, strict, func(k *call) {
		for row := 0; row < k.out.Len() && !k.batch.rows.mayRound; row++ {
			if _, exact := k.args[0].AsFloat(row); !exact {
				reason := "?? or ?: makes a float of an integer that is too large for one; give both alternatives one type, such as with int()"
				k.fail(row, &Failure{Reason: reason, Overflow: true})
			}
		}
		k.adopt(k.args[1].Vector)
	}, x, converted)
	n.needsExact = true
	return n
}

// retype gives the same words and bytes another type.
func retype(x *node, typ column.Type) *node {
	return apply(typ, strict, func(k *call) { k.adopt(k.args[0].Vector) }, x)
}

func isInteger(t column.Type) bool { return t.Is(column.Bool, column.Int, column.Uint) }

// toInteger drops the fraction of a number.
func toInteger(x *node) *node {
	if x.typ.Is(column.Float) || x.typ.Scale > 0 {
		x = eachFloat(x, math.Trunc)
	}
	return cast(x, column.Int64)
}

func textAt(v Result, row int) string { return unsafecast.String(v.Bytes(row)) }

// parsed reads text as an int64 or a float64.
func parsed(x *node, typ column.Type) *node {
	return eachRow(typ, func(k *call, row int) uint64 { return k.parseNumber(row, textAt(k.args[0], row)) }, x)
}

func (k *call) parseNumber(row int, text string) uint64 {
	if k.typ.Kind == column.Float {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return k.unreadable(row, "%.100q is no number", text)
		}
		return math.Float64bits(f)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return k.overflow(row, text)
	}
	if err != nil {
		return k.unreadable(row, "%.100q is no integer", text)
	}
	return uint64(n)
}

// toText is string(). It spells a whole number the same whatever its type.
func toText(x *node) *node {
	switch {
	case x.typ.Is(column.Text):
		return x
	case x.typ.Is(column.Binary):
		return retype(x, column.String)
	case x.typ.IsInstant():
		return formatted(x, textLiteral(goLayout))
	}
	return eachText(column.String, textAppender(x.typ), x)
}

func textAppender(typ column.Type) func(dst []byte, k *call, row int) []byte {
	switch {
	case typ.Is(column.Int):
		return func(dst []byte, k *call, row int) []byte {
			return strconv.AppendInt(dst, int64(k.args[0].Words[row]), 10)
		}
	case typ.Is(column.Float):
		return func(dst []byte, k *call, row int) []byte { return appendFloat(dst, k.args[0].Floats()[row]) }
	case typ.Is(column.Decimal) && typ.Scale > 0:
		return func(dst []byte, k *call, row int) []byte {
			return append(dst, strings.TrimSuffix(strings.TrimRight(k.args[0].Text(row), "0"), ".")...)
		}
	case typ.Is(column.JSON):
		return func(dst []byte, k *call, row int) []byte { return appendJSONText(dst, k.args[0].Bytes(row)) }
	case typ.Depth > 0:
		return func(dst []byte, k *call, row int) []byte { return fmt.Append(dst, goValue(k.args[0].Vector, row)) }
	}
	return func(dst []byte, k *call, row int) []byte { return append(dst, k.args[0].Text(row)...) }
}

func appendFloat(dst []byte, f float64) []byte {
	if f == math.Trunc(f) && math.Abs(f) < 1e21 {
		return strconv.AppendFloat(dst, f+0, 'f', -1, 64) // -0 is 0
	}
	return strconv.AppendFloat(dst, f, 'g', -1, 64)
}
