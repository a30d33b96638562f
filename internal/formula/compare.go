package formula

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// compare follows expr-lang in that null equals only null. It returns nil for types that do not compare.
func compare(operator string, a, b *node) *node {
	a, b = suited(a, b.typ), suited(b, a.typ)
	typ, ok := column.Widen(a.typ, b.typ)
	if !ok || typ.Depth > 0 && (b.constant == nil || operator != "==" && operator != "!=") {
		return nil
	}
	// The kernel converts a time or an integer that may not fit, as it can still compare that.
	early := func(x *node) *node {
		converted := cast(x, typ)
		if typ.Is(column.Uint, column.Time, column.Timestamp) && !x.typ.Is(column.Null) && converted.constant == nil {
			return x
		}
		return converted
	}
	if a, b = early(a), early(b); typ.Is(column.Float) {
		a, b = snapped(a, b), snapped(b, a)
	}
	if operator[0] == '>' {
		a, b, operator = b, a, "<"+operator[1:]
	}
	left := column.Caster{To: typ, OrNull: true}
	right := left
	return apply(column.Boolean, func(out *column.Vector, args []*column.Vector) *column.Vector {
		x, _ := left.Cast(args[0]) // OrNull leaves no error
		y, _ := right.Cast(args[1])
		compareVectors(operator, out, x, y)
		for i := 0; (x.Nulls != nil || y.Nulls != nil) && i < out.Len(); i++ {
			if !x.IsNull(i) && !y.IsNull(i) {
				continue
			}
			// A value that the type cannot hold, such as the year 9999 in nanoseconds, lies beyond all that it can.
			switch nullX, nullY := args[0].IsNull(i), args[1].IsNull(i); {
			case operator[0] != '<':
				out.Words[i] = column.Bit((nullX && nullY) == (operator == "=="))
			case nullX || nullY:
				out.SetNull(i)
			case x.IsNull(i):
				out.Words[i] = column.Bit(args[0].Ints()[i] < 0)
			default:
				out.Words[i] = column.Bit(args[1].Ints()[i] > 0)
			}
		}
		return out
	}, a, b)
}

// compareVectors takes two of one type, and ignores their nulls.
func compareVectors(operator string, out, x, y *column.Vector) {
	switch typ := x.Type; {
	case typ.Depth > 0:
		for i := range out.Words {
			out.Words[i] = column.Bit(bytes.Equal(x.AppendKey(nil, i), y.AppendKey(nil, i)) == (operator == "=="))
		}
	case typ.IsBytes():
		signs := out.Ints()
		for i := range signs {
			signs[i] = int64(bytes.Compare(x.Bytes(i), y.Bytes(i)))
		}
		compareAll(operator, out.Words, signs, make([]int64, len(signs)))
	case typ.Kind == column.Float:
		compareAll(operator, out.Words, x.Floats(), y.Floats())
	case typ.Kind == column.Uint:
		compareAll(operator, out.Words, x.Words, y.Words)
	default:
		compareAll(operator, out.Words, x.Ints(), y.Ints())
	}
}

func compareAll[T int64 | uint64 | float64](operator string, out []uint64, a, b []T) {
	switch operator {
	case "<":
		for i := range out {
			out[i] = column.Bit(a[i] < b[i])
		}
	case "<=":
		for i := range out {
			out[i] = column.Bit(a[i] <= b[i])
		}
	default:
		flip := column.Bit(operator == "!=")
		for i := range out {
			out[i] = column.Bit(a[i] == b[i]) ^ flip
		}
	}
}

// suited gives a constant the type that it is meant to have beside another operand.
func suited(c *node, beside column.Type) *node {
	switch {
	case c.constant == nil || c.constant.IsNull(0):
	case beside.IsInstant() && c.typ.Is(column.Text):
		if instant, ok := new(instantParser).parse(c.constant.Text(0)); ok {
			return literal(column.Type{Kind: column.Timestamp, Unit: time.Microsecond}, instant)
		}
	case beside.Is(column.Time) && c.typ.Is(column.Text):
		for _, layout := range []string{time.TimeOnly, "15:04"} {
			if clock, err := time.Parse(layout, c.constant.Text(0)); err == nil {
				dict := &column.Vector{Type: column.Type{Kind: column.Time, Unit: time.Nanosecond}, Words: []uint64{uint64(clock.Sub(clock.Truncate(24 * time.Hour)))}}
				dict.AppendNull()
				return constant(dict)
			}
		}
	case beside.Is(column.Uint) && c.typ.Is(column.Int) && c.constant.Ints()[0] < 0:
		return cast(c, column.Float64)
	case beside == column.Float32 && c.typ.Is(column.Float):
		return literal(column.Float32, float32(c.constant.Floats()[0]))
	}
	return c
}

// single returns the float32 that prints as a decimal, or else the decimal itself. Any float of just that value counts as the decimal,
// since it will have been a float32 before a cast, an operation or a writer made it wider. Not so for large ones, which are round numbers in their own right.
func single(decimal float64) float64 {
	if printed, _ := strconv.ParseFloat(strconv.FormatFloat(decimal, 'g', -1, 32), 64); printed == decimal && math.Abs(decimal) < 1<<12 {
		return float64(float32(decimal))
	}
	return decimal
}

// snapped has the floats of x that count as a constant equal it.
func snapped(x, beside *node) *node {
	if x.constant != nil || beside.constant == nil {
		return x
	}
	decimal := beside.constant.Floats()[0]
	near := single(decimal)
	if near == decimal {
		return x
	}
	return eachFloat(x, func(f float64) float64 {
		if f == near {
			return decimal
		}
		return f
	})
}
