package formula

import (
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

// integerArithmetic gives null for a result that overflows.
func integerArithmetic(operator string, a, b *node) *node {
	l := new(losses)
	return applyWithLosses(column.Int64, l, func(out *column.Vector, args []*column.Vector) *column.Vector {
		a, b, large := args[0].Ints(), args[1].Ints(), int64(0)
		arithmetic(operator, out.Ints(), a, b)
		withNulls(out, args)
		for i := range a {
			large |= (a[i] ^ a[i]>>63) | (b[i] ^ b[i]>>63)
		}
		for i := 0; large >= 1<<31 && i < len(a); i++ {
			var exact [1]float64
			if arithmetic(operator, exact[:], []float64{float64(a[i])}, []float64{float64(b[i])}); wrapped(float64(out.Ints()[i]), exact[0]) && !out.IsNull(i) {
				out.SetNull(i)
				l.add(i, madeNull)
			}
		}
		return out
	}, cast(a, column.Int64), cast(b, column.Int64))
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

// logic is "or" when decisive is 1 and "and" when it is 0. A decisive operand wins over a null.
func logic(a, b *node, decisive uint64) *node {
	l := new(losses)
	return applyWithLosses(column.Boolean, l, func(out *column.Vector, args []*column.Vector) *column.Vector {
		x, y := args[0], args[1]
		l.inherit(func(arg, row int) bool {
			other := args[1-arg]
			return other.IsNull(row) || other.Words[row] != decisive || l.of(1-arg, row)&madeNull != 0
		})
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
	typ, ok := column.Widen(a.typ, b.typ)
	if !ok {
		return nil, fmt.Errorf("the alternatives are of the types %v and %v", a.typ, b.typ)
	}
	operands, l := []*node{convert(a, typ, true), convert(b, typ, true)}, new(losses)
	if condition != nil {
		operands = append(operands, condition)
	}
	return applyWithLosses(typ, l, func(out *column.Vector, args []*column.Vector) *column.Vector {
		chosen := func(row int) int {
			if condition != nil {
				return int(column.Bit(args[2].Words[row] == 0))
			}
			return int(column.Bit(args[0].IsNull(row)))
		}
		// What decides the choice always reaches the result.
		l.inherit(func(arg, row int) bool { return arg == chosen(row) || arg == 2 || arg == 0 && condition == nil })
		if condition == nil && args[0].Nulls == nil {
			return args[0]
		}
		words := typ.IsWord()
		for i := range args[0].Words {
			if from := args[chosen(i)]; !words {
				out.AppendValue(from, i)
			} else if out.Words[i] = from.Words[i]; from.IsNull(i) {
				out.SetNull(i)
			}
		}
		return out
	}, operands...), nil
}
