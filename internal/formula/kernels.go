package formula

import (
	"errors"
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

func floatArithmetic(operator string, a, b *node) *node {
	return strict(column.Float64, func(out *column.Vector, args []*column.Vector) *column.Vector {
		arithmetic(operator, out.Floats(), args[0].Floats(), args[1].Floats())
		return out
	}, cast(a, column.Float64), cast(b, column.Float64))
}

// wrapped reports whether an integer has wrapped around, which the same sum or product in floats shows.
func wrapped(integer, float float64) bool { return math.Abs(float-integer) > 0x1p62 }

// ErrOverflow is a Failure that comes before all others, as the null that it gives never stands for a missing value.
var ErrOverflow = errors.New("a result does not fit an integer of 64 bits; use float(), or % first")

// integerArithmetic gives null for a result that overflows, and tells fail.
func integerArithmetic(operator string, a, b *node, fail func(error)) *node {
	return strict(column.Int64, func(out *column.Vector, args []*column.Vector) *column.Vector {
		a, b, large := args[0].Ints(), args[1].Ints(), int64(0)
		arithmetic(operator, out.Ints(), a, b)
		for i := range a {
			large |= (a[i] ^ a[i]>>63) | (b[i] ^ b[i]>>63)
		}
		for i := 0; large >= 1<<31 && i < len(a); i++ {
			var exact [1]float64
			arithmetic(operator, exact[:], []float64{float64(a[i])}, []float64{float64(b[i])})
			if wrapped(float64(out.Ints()[i]), exact[0]) && !args[0].IsNull(i) && !args[1].IsNull(i) {
				out.SetNull(i)
				fail(ErrOverflow)
			}
		}
		return out
	}, cast(a, column.Int64), cast(b, column.Int64))
}

// signed makes an int64 of a uint64, and tells fail of one that does not fit.
func signed(x *node, fail func(error)) *node {
	if !x.typ.Is(column.Uint) {
		return x
	}
	exact := column.Caster{To: column.Int64}
	return apply(column.Int64, func(_ *column.Vector, args []*column.Vector) *column.Vector {
		return castChosen(&exact, args[0], func(int) bool { return true }, func(error) { fail(ErrOverflow) })
	}, x)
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
