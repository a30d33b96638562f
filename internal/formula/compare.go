package formula

import (
	"bytes"
	"cmp"
	"math"
	"slices"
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
	a, b = commensurate(suited(a, b.typ), suited(b, a.typ))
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

// commensurate brings two operands to types that order takes, or returns nils.
func commensurate(a, b *node) (*node, *node) {
	// order itself converts these, as a value of one type may not fit the other.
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
		return snapped(a, b), snapped(b, a)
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
		sign := order(x, y)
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

// order returns a function that gives -1, 0 or 1 for value i of x beside value j of y. Neither has a dictionary.
// In lists, a null comes first.
func order(x, y *column.Vector) func(i, j int) int {
	switch {
	case x.Type.Depth > 0:
		return orderLists(x, y)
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
		reversed := order(y, x)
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

func orderLists(x, y *column.Vector) func(i, j int) int {
	xs := x.Elems.Flat(new(column.Vector))
	ys := y.Elems.Flat(new(column.Vector))
	sign := order(xs, ys)
	return func(i, j int) int {
		a, endA := column.Bounds(x.Words[i])
		b, endB := column.Bounds(y.Words[j])
		for ; a < endA && b < endB; a, b = a+1, b+1 {
			differs := cmp.Or(cmp.Compare(column.Bit(ys.IsNull(b)), column.Bit(xs.IsNull(a))), sign(a, b))
			if differs != 0 {
				return differs
			}
		}
		return cmp.Compare(endA-a, endB-b)
	}
}

// suited gives a constant the type that it is meant to have beside another operand.
func suited(c *node, beside column.Type) *node {
	switch {
	case c.isKnown(column.Text) && beside.IsInstant():
		if instant, ok := new(instantParser).parse(c.constant.Text(0)); ok {
			return literal(microseconds, instant)
		}
	case c.isKnown(column.Text) && beside.Is(column.Time):
		for _, layout := range []string{time.TimeOnly, "15:04"} {
			if clock, err := time.Parse(layout, c.constant.Text(0)); err == nil {
				sinceMidnight := clock.Sub(clock.Truncate(24 * time.Hour))
				return retype(integerLiteral(int64(sinceMidnight)), column.Type{Kind: column.Time, Unit: time.Nanosecond})
			}
		}
	case c.isKnown(column.Float) && beside == column.Float32:
		return literal(column.Float32, float32(c.constant.Floats()[0]))
	}
	return c
}

// single returns the float32 that prints as a decimal, or else the decimal itself. Any float of just that value counts as the decimal,
// since it will have been a float32 before a cast, an operation or a writer made it wider. Not so for large ones, which are round numbers in their own right.
func single(decimal float64) float64 {
	printed, _ := strconv.ParseFloat(strconv.FormatFloat(decimal, 'g', -1, 32), 64) // what was printed parses
	if printed == decimal && math.Abs(decimal) < 1<<12 {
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

// among is x in a list of options.
func among(x *node, options []*node) *node {
	if len(options) > fewOptions && !slices.ContainsFunc(options, func(option *node) bool { return !option.isKnown(x.typ.Kind) }) && hasExactKeys(x.typ) {
		return inSet(x, listOf(options))
	}
	found := literal(column.Boolean, false)
	for _, option := range options {
		equal := compare("==", x, option)
		if equal == nil {
			return nil
		}
		found = or(found, equal)
	}
	return found
}

// Beyond fewOptions, one lookup costs less than a comparison with each.
const fewOptions = 8

// hasExactKeys reports whether two values of a kind are equal just if their keys are.
func hasExactKeys(t column.Type) bool { return t.Is(column.Int, column.Text) }

// inSet takes a constant list without nulls.
func inSet(x, list *node) *node {
	set := map[string]bool{}
	for i := range list.constant.Elems.Len() {
		set[string(list.constant.Elems.AppendKey(nil, i))] = true
	}
	var key []byte
	return apply(column.Boolean, seesNulls, func(k *call) {
		for row := range k.out.Words {
			key = k.args[0].AppendKey(key[:0], row)
			k.out.Words[row] = column.Bit(set[string(key)] && !k.args[0].IsNull(row))
		}
	}, x)
}

func inRange(_ string, args []*node) *node {
	x := args[0]
	inside := and(compare("<=", args[1], x), compare("<=", x, args[2]))
	return and(and(inside, compare("!=", x, nullLiteral())), compare("==", x, rounded("floor", []*node{x})))
}

func inList(x, list *node) *node {
	if list.typ.Is(column.Null) {
		return cast(list, column.Boolean)
	}
	if list.typ.Depth == 0 {
		return nil
	}
	if list.constant != nil && !list.constant.IsNull(0) {
		options := list.constant.Elems
		if hasExactKeys(x.typ) && options.Type.Is(x.typ.Kind) && options.Nulls == nil {
			return inSet(x, list)
		}
		if options.Len() <= 1000 { // as constants, they are suited to the type of x
			return among(x, constantElements(list))
		}
	}
	each := newScope(list, deepestScope(list, x))
	equal := compare("==", x, each.element)
	if equal == nil {
		return nil
	}
	return quantify(each, equal, 1)
}
