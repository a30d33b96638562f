package formula

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// compare returns nil for types that do not compare. For == and !=, a null is a value that equals only itself.
func compare(operator string, a, b *node) *node {
	if operator[0] == '>' {
		return compare("<"+operator[1:], b, a)
	}
	isOrder := operator[0] == '<'
	if a.record != nil && !b.typ.Is(column.Null) {
		return nil
	}
	if a.typ.Kind == column.JSON || b.typ.Kind == column.JSON {
		return compareJSON(operator, a, b)
	}
	a, b = toComparable(coerced(a, b.typ), coerced(b, a.typ))
	if a == nil || isOrder && a.typ.Depth > 0 {
		return nil
	}
	if isOrder {
		return apply(column.Boolean, strict, func(k *call) { compareVectors(operator, k.out.Words, k.args[0].Vector, k.args[1].Vector) }, a, b)
	}
	return equality(operator, a, b, compareVectors)
}

// equality makes == or != of a function that ignores nulls.
func equality(operator string, a, b *node, compareValues func(operator string, out []uint64, x, y *column.Vector)) *node {
	return apply(column.Boolean, seesNulls, func(k *call) {
		x, y := k.args[0], k.args[1]
		compareValues(operator, k.out.Words, x.Vector, y.Vector)
		if x.Nulls == nil && y.Nulls == nil {
			return
		}
		flip := column.Bit(operator == "!=")
		for i := range x.Words {
			if x.IsNull(i) || y.IsNull(i) {
				k.out.Words[i] = column.Bit(x.IsNull(i) == y.IsNull(i)) ^ flip
			}
		}
	}, a, b)
}

// toComparable brings two operands to types that comparator takes, or returns nils.
func toComparable(a, b *node) (*node, *node) {
	// comparator itself converts these, as a value of one type may not fit the other.
	if a.typ.IsInstant() && b.typ.IsInstant() || isInteger(a.typ) && isInteger(b.typ) {
		return a, b
	}
	typ, ok := column.Widen(a.typ, b.typ)
	if !ok && text(a) != nil && text(b) != nil {
		return text(a), text(b)
	}
	if !ok {
		return nil, nil
	}
	a, b = cast(a, typ), cast(b, typ)
	if typ.Is(column.Float) {
		return snappedTo(a, b), snappedTo(b, a)
	}
	return a, b
}

// compareVectors ignores nulls.
func compareVectors(operator string, out []uint64, x, y *column.Vector) {
	switch {
	case x.Type.Is(column.Float):
		compareAll(operator, out, x.Floats(), y.Floats())
	case x.Type.IsWord() && x.Type.Unit == y.Type.Unit && !x.Type.Is(column.Uint) && !y.Type.Is(column.Uint):
		compareAll(operator, out, x.Ints(), y.Ints())
	case x.Type.IsBytes() && operator[0] != '<':
		flip := column.Bit(operator == "!=")
		for i := range out {
			out[i] = column.Bit(bytes.Equal(x.Bytes(i), y.Bytes(i))) ^ flip
		}
	default:
		outcomes := map[string][3]uint64{"<": {1, 0, 0}, "<=": {1, 1, 0}, "==": {0, 1, 0}, "!=": {1, 0, 1}}[operator]
		sign := comparator(x, y)
		for i := range out {
			out[i] = outcomes[sign(i, i)+1]
		}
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

// comparator returns a function that gives -1, 0 or 1 for value i of x beside value j of y. Neither has a dictionary.
// In lists, a null comes first.
func comparator(x, y *column.Vector) func(i, j int) int {
	switch {
	case x.Type.Depth > 0:
		return listComparator(x, y)
	case x.Type.IsBytes():
		return func(i, j int) int { return bytes.Compare(x.Bytes(i), y.Bytes(j)) }
	case x.Type.Is(column.Float):
		return func(i, j int) int { return cmp.Compare(x.Floats()[i], y.Floats()[j]) }
	case x.Type.Is(column.Uint):
		signed := !y.Type.Is(column.Uint)
		return func(i, j int) int {
			if signed && y.Ints()[j] < 0 {
				return 1
			}
			return cmp.Compare(x.Words[i], y.Words[j])
		}
	case y.Type.Is(column.Uint) || x.Type.Unit < y.Type.Unit:
		reversed := comparator(y, x)
		return func(i, j int) int { return -reversed(j, i) }
	}
	factor := int64(max(x.Type.Unit, 1) / max(y.Type.Unit, 1))
	limit := math.MaxInt64 / factor
	return func(i, j int) int {
		// A time that the finer unit cannot hold, such as the year 9999 in nanoseconds, lies beyond all that it can.
		n := x.Ints()[i]
		if factor > 1 && (n > limit || n < -limit) {
			return cmp.Compare(n, 0)
		}
		return cmp.Compare(n*factor, y.Ints()[j])
	}
}

func listComparator(x, y *column.Vector) func(i, j int) int {
	xs := x.Elems.Flat(new(column.Vector))
	ys := y.Elems.Flat(new(column.Vector))
	sign := comparator(xs, ys)
	return func(i, j int) int {
		a, endA := x.Bounds(i)
		b, endB := y.Bounds(j)
		for ; a < endA && b < endB; a, b = a+1, b+1 {
			differs := cmp.Or(cmp.Compare(column.Bit(ys.IsNull(b)), column.Bit(xs.IsNull(a))), sign(a, b))
			if differs != 0 {
				return differs
			}
		}
		return cmp.Compare(endA-a, endB-b)
	}
}

// coerced gives a constant the type that it is meant to have beside another operand.
func coerced(c *node, beside column.Type) *node {
	switch {
	case beside.IsInstant():
		if instant, ok := new(instantParser).parse(c.knownText()); ok {
			return literal(microseconds, instant)
		}
	case beside.Is(column.Time):
		for _, layout := range []string{time.TimeOnly, "15:04"} {
			if clock, err := time.Parse(layout, c.knownText()); err == nil {
				sinceMidnight := clock.Sub(clock.Truncate(24 * time.Hour))
				return retype(integerLiteral(int64(sinceMidnight)), column.Type{Kind: column.Time, Unit: time.Nanosecond})
			}
		}
	case c.isKnown(column.Float) && beside == column.Float32:
		return literal(column.Float32, float32(c.constant.Floats()[0]))
	}
	return c
}

// widenedFloat32 returns what a decimal such as 0.1 is after it has been a float32, or else the decimal itself.
// A float64 of exactly that value counts as the decimal, as a cast, an operation or a writer will have widened it.
// Large values are left out, because there a float32 is a round number in its own right.
func widenedFloat32(decimal float64) float64 {
	printed, _ := strconv.ParseFloat(strconv.FormatFloat(decimal, 'g', -1, 32), 64) // what was printed parses
	if printed == decimal && math.Abs(decimal) < 1<<12 {
		return float64(float32(decimal))
	}
	return decimal
}

// snappedTo replaces the values of x that are the widenedFloat32 of a constant with that constant.
func snappedTo(x, beside *node) *node {
	if x.constant != nil || beside.constant == nil {
		return x
	}
	decimal := beside.constant.Floats()[0]
	near := widenedFloat32(decimal)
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
