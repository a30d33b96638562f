package formula

import (
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

var numberOverloads = []overload{
	{"+, -, *, /", takes(number, number), operator(arithmetic), sameUnit},
	{"**, ^", takes(number, number), operator(arithmetic), 0},
	{"%", takes(integer, integer), binaryOf(remainder), sameUnit},
	{"unary -", takes(number), unary(negated), sameUnit},
	{"unary +", takes(number), unary(func(x *node) *node { return arithmetic("+", integerLiteral(0), x) }), sameUnit},
	{"abs", takes(number), unary(abs), sameUnit},
	{"floor, ceil, round", takes(number), rounded, sameUnit},
	{"exp, log, log2, sqrt", takes(number), floatFunction, 0},
	{"isnan", takes(number), unary(isNaN), 0},
	{"min, max", takes(number, number, number), extreme, variadic | sameUnit},
	{"bin", takes(anything, anything), binaryOf(bin), sameUnit},
	{"tiles", takes(anything, anything, anything), tiles, 0},
	{"bitand, bitor, bitxor, bitnand", takes(integer, integer), operator(bitwise), 0},
	{"bitshl, bitshr, bitushr", takes(integer, integer), library(column.Int64), 0},
	{"bitnot", takes(integer), unary(func(x *node) *node { return bitwise("bitxor", x, integerLiteral(-1)) }), 0},
}

var floatFunctions = map[string]func(float64) float64{
	"floor": math.Floor, "ceil": math.Ceil, "round": math.Round, "exp": math.Exp, "log": math.Log, "log2": math.Log2, "sqrt": math.Sqrt,
}

func floatFunction(name string, args []*node) *node { return eachFloat(args[0], floatFunctions[name]) }

func eachFloat(x *node, f func(float64) float64) *node {
	return apply(column.Float64, strict, func(k *call) {
		results := k.out.Floats()
		for i, value := range k.args[0].Floats() {
			results[i] = f(value)
		}
	}, cast(x, column.Float64))
}

func rounded(name string, args []*node) *node {
	if args[0].typ.Is(column.Int, column.Uint) {
		return args[0]
	}
	return floatFunction(name, args)
}

func isNaN(x *node) *node {
	return eachRow(column.Boolean, func(k *call, row int) uint64 { return column.Bit(math.IsNaN(k.args[0].Floats()[row])) }, cast(x, column.Float64))
}

func negated(x *node) *node { return arithmetic("-", integerLiteral(0), x) }

func abs(x *node) *node {
	if isInteger(x.typ) {
		return arithmetic("max", x, negated(x))
	}
	return eachFloat(x, math.Abs)
}

// extreme is min or max of two or more numbers.
func extreme(name string, args []*node) *node {
	unsigned := !slices.ContainsFunc(args, func(arg *node) bool { return !arg.typ.Is(column.Uint) })
	if unsigned {
		return aggregate(name, listOf(args))
	}
	result := args[0]
	for _, arg := range args[1:] {
		result = arithmetic(name, result, arg)
	}
	return result
}

// arithmetic is in int64 if both operands are integers, and otherwise in float64.
func arithmetic(operator string, a, b *node) *node {
	if !isInteger(a.typ) || !isInteger(b.typ) || slices.Contains([]string{"/", "**", "^"}, operator) {
		return apply(column.Float64, strict, func(k *call) {
			compute(operator, k.out.Floats(), k.args[0].Floats(), k.args[1].Floats())
		}, cast(a, column.Float64), cast(b, column.Float64))
	}
	return apply(column.Int64, strict, func(k *call) {
		out := k.out.Ints()
		a := k.args[0].Ints()
		b := k.args[1].Ints()
		compute(operator, out, a, b)
		var magnitudes int64
		for i := range a {
			magnitudes |= (a[i] ^ a[i]>>63) | (b[i] ^ b[i]>>63)
		}
		if magnitudes < 1<<31 || operator != "*" && magnitudes < 1<<62 {
			return
		}
		var approximate [1]float64
		for i := range a {
			compute(operator, approximate[:], []float64{float64(a[i])}, []float64{float64(b[i])})
			if hasWrapped(out[i], approximate[0]) && !k.out.IsNull(i) {
				k.overflow(i, fmt.Sprintf("%d %s %d", a[i], operator, b[i]))
			}
		}
	}, cast(a, column.Int64), cast(b, column.Int64))
}

// hasWrapped reports whether an integer has wrapped around, which the same sum or product in floats shows.
func hasWrapped(integer int64, approximate float64) bool {
	return math.Abs(approximate-float64(integer)) > 0x1p62
}

// compute has a loop for each operator, so that none makes a call for each row.
func compute[T int64 | float64](operator string, out, a, b []T) {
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
			out[i] = a[i] * a[i]
			if b[i] != 2 {
				out[i] = T(math.Pow(float64(a[i]), float64(b[i])))
			}
		}
	}
}

// remainder keeps an unsigned 64-bit hash unsigned.
func remainder(a, b *node) *node {
	typ := column.Int64
	if a.typ.Is(column.Uint) {
		typ = column.Uint64
	}
	return apply(column.Int64, strict, func(k *call) {
		divisors := k.args[1].Words
		for i, x := range k.args[0].Words {
			y := divisors[i]
			switch {
			case y == 0:
				k.setNull(i)
			case !typ.Unsigned:
				k.out.Words[i] = uint64(int64(x) % int64(y))
			case x%y > math.MaxInt64:
				k.overflow(i, x%y)
			default:
				k.out.Words[i] = x % y
			}
		}
	}, cast(a, typ), cast(b, typ))
}

func bitwise(name string, a, b *node) *node {
	// The masks say whether a bit is kept that is set in both operands, in only the first, and in only the second.
	const all = math.MaxUint64
	masks := map[string][3]uint64{"bitand": {all, 0, 0}, "bitor": {all, all, all}, "bitxor": {0, all, all}, "bitnand": {0, all, 0}}[name]
	return apply(column.Int64, strict, func(k *call) {
		right := k.args[1].Words
		for i, x := range k.args[0].Words {
			y := right[i]
			k.out.Words[i] = x&y&masks[0] | x&^y&masks[1] | y&^x&masks[2]
		}
	}, a, b)
}

// floorDivide takes a positive divisor.
func floorDivide(n, divisor int64) int64 { return n/divisor + (n%divisor)>>63 }

func floorRemainder(n, divisor int64) int64 { return n - floorDivide(n, divisor)*divisor }
