package formula

import (
	"bytes"
	"fmt"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// eachRow makes a node of a function that gives the word of one row.
func eachRow(typ column.Type, word func(args []*column.Vector, row int) uint64, args ...*node) *node {
	return strict(typ, func(out *column.Vector, args []*column.Vector) *column.Vector {
		for row := range out.Words {
			out.Words[row] = word(args, row)
		}
		return out
	}, args...)
}

func eachFloat(x *node, f func(float64) float64) *node {
	return strict(column.Float64, func(out *column.Vector, args []*column.Vector) *column.Vector {
		results := out.Floats()
		for i, value := range args[0].Floats() {
			results[i] = f(value)
		}
		return out
	}, cast(x, column.Float64))
}

func eachInt(a, b *node, f func(a, b int64) int64) *node {
	return strict(column.Int64, func(out *column.Vector, args []*column.Vector) *column.Vector {
		results, right := out.Ints(), args[1].Ints()
		for i, left := range args[0].Ints() {
			results[i] = f(left, right[i])
		}
		return out
	}, cast(a, column.Int64), cast(b, column.Int64))
}

// arithmetic has a loop for each operator, so that none makes a call for each row.
func arithmetic[T int64 | float64](operator string, out, a, b []T) {
	switch operator {
	case "+":
		for i := range out {
			out[i] = a[i] + b[i]
		}
	case "-":
		for i := range out {
			out[i] = a[i] - b[i]
		}
	case "*":
		for i := range out {
			out[i] = a[i] * b[i]
		}
	case "/":
		for i := range out {
			out[i] = a[i] / b[i]
		}
	case "min":
		for i := range out {
			out[i] = min(a[i], b[i])
		}
	case "max":
		for i := range out {
			out[i] = max(a[i], b[i])
		}
	default:
		for i := range out {
			if out[i] = a[i] * a[i]; b[i] != 2 {
				out[i] = T(math.Pow(float64(a[i]), float64(b[i])))
			}
		}
	}
}

// wrapped reports whether an integer has wrapped around, which the same sum or product in floats shows.
func wrapped(integer, float float64) bool { return math.Abs(float-integer) > 0x1p62 }

func nullOverflows(operator string, out *column.Vector, a, b []int64) {
	var large int64
	for i := range a {
		large |= (a[i] ^ a[i]>>63) | (b[i] ^ b[i]>>63)
	}
	for i := 0; large >= 1<<31 && i < len(a); i++ {
		var exact [1]float64
		if arithmetic(operator, exact[:], []float64{float64(a[i])}, []float64{float64(b[i])}); wrapped(float64(out.Ints()[i]), exact[0]) {
			out.SetNull(i)
		}
	}
}

// remainder keeps an unsigned 64-bit hash unsigned.
func remainder(a, b *node) *node {
	typ := column.Int64
	if a.typ.Is(column.Uint) {
		typ = column.Uint64
	}
	return strict(column.Int64, func(out *column.Vector, args []*column.Vector) *column.Vector {
		for i, x := range args[0].Words {
			switch y := args[1].Words[i]; {
			case y == 0:
				out.SetNull(i)
			case typ.Unsigned:
				out.Words[i] = x % y
			default:
				out.Words[i] = uint64(int64(x) % int64(y))
			}
		}
		return out
	}, cast(a, typ), cast(b, typ))
}

// compare follows expr-lang in that null equals only null. It returns nil for types that do not compare.
func compare(operator string, a, b *node) *node {
	a, b, ok := common(suited(a, b.typ), suited(b, a.typ))
	if !ok || a.typ.Depth > 0 && b.constant == nil {
		return nil
	}
	if a.typ.Is(column.Float) {
		a, b = snapped(a, b), snapped(b, a)
	}
	if operator[0] == '>' {
		a, b, operator = b, a, "<"+operator[1:]
	}
	typ := a.typ
	if operator[0] == '<' && typ.Depth > 0 {
		return nil
	}
	return apply(column.Boolean, func(out *column.Vector, args []*column.Vector) *column.Vector {
		x, y := args[0], args[1]
		switch {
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
		for i := 0; (x.Nulls != nil || y.Nulls != nil) && i < out.Len(); i++ {
			switch {
			case !x.IsNull(i) && !y.IsNull(i):
			case operator[0] == '<':
				out.SetNull(i)
			default:
				out.Words[i] = column.Bit((x.IsNull(i) == y.IsNull(i)) == (operator == "=="))
			}
		}
		return out
	}, a, b)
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

// logic is "or" when decisive is 1 and "and" when it is 0. A decisive operand wins over a null.
func logic(a, b *node, decisive uint64) *node {
	return apply(column.Boolean, func(out *column.Vector, args []*column.Vector) *column.Vector {
		x, y := args[0], args[1]
		for i, left := range x.Words {
			out.Words[i] = (left + y.Words[i] + decisive) >> 1
		}
		for i := 0; (x.Nulls != nil || y.Nulls != nil) && i < out.Len(); i++ {
			decided := !x.IsNull(i) && x.Words[i] == decisive || !y.IsNull(i) && y.Words[i] == decisive
			if !decided && (x.IsNull(i) || y.IsNull(i)) {
				out.SetNull(i)
			}
		}
		return out
	}, a, b)
}

// choose gives a where the condition holds and b elsewhere. A nil condition holds where a is not null.
func choose(condition, a, b *node) (*node, error) {
	x, y, ok := common(a, b)
	if !ok {
		return nil, fmt.Errorf("the alternatives are of the types %v and %v", a.typ, b.typ)
	}
	operands := []*node{x, y}
	if condition != nil {
		operands = append(operands, condition)
	}
	return apply(x.typ, func(out *column.Vector, args []*column.Vector) *column.Vector {
		if condition == nil && args[0].Nulls == nil {
			return args[0]
		}
		words := x.typ.IsWord()
		for i := range args[0].Words {
			first := !args[0].IsNull(i)
			if condition != nil {
				first = args[2].Words[i] != 0
			}
			if from := args[1-column.Bit(first)]; !words {
				out.AppendValue(from, i)
			} else if out.Words[i] = from.Words[i]; from.IsNull(i) {
				out.SetNull(i)
			}
		}
		return out
	}, operands...), nil
}
