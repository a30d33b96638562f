package formula

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

var (
	vectorBuiltins = []string{"floor", "ceil", "round", "abs", "int", "float", "min", "max", "date", "len", "sum", "mean", "split"}
	ownFunctions   = []string{"bin", "from_unix"}
	logicOperators = []string{"and", "&&", "or", "||", "unary not", "unary !"}
)

// vectorize returns the operation over whole columns, or nil if it has no such form for those types.
func vectorize(name string, args []*node) (*node, error) {
	switch name {
	case "bin":
		return bin(args)
	case "from_unix":
		return fromUnix(args)
	case "in":
		return among(args[0], args[1:]), nil
	case "??":
		return choose(nil, args[0], args[1])
	case "if":
		if !args[0].typ.IsNumber() {
			return nil, fmt.Errorf("a condition cannot be %v", args[0].typ)
		}
		return choose(truth(args[0]), args[1], args[2])
	case "index":
		if args[0].typ.Depth > 0 && args[1].typ.Is(column.Int) {
			return element(args[0], args[1]), nil
		}
	case "==", "!=", "<", "<=", ">", ">=":
		return compare(name, args[0], args[1]), nil
	}
	all := func(is func(column.Type) bool) bool {
		return !slices.ContainsFunc(args, func(arg *node) bool { return !is(arg.typ) })
	}
	switch {
	case len(args) == 0:
	case len(args) == 1 && args[0].typ.Depth == 1:
		return onList(name, args[0]), nil
	case len(args) == 2 && args[0].typ.IsInstant():
		return onInstant(name, args[0], args[1]), nil
	case all(func(t column.Type) bool { return t.Is(column.Text) }):
		return onText(name, args), nil
	case !all(column.Type.IsNumber):
	case len(args) == 1:
		return unary(name, args[0]), nil
	case len(args) == 2:
		return binary(name, args[0], args[1]), nil
	case (name == "min" || name == "max") && !args[0].typ.Is(column.Uint): // which an int64 may not hold
		return vectorize(name, append([]*node{binary(name, args[0], args[1])}, args[2:]...))
	}
	return nil, nil
}

func isInteger(t column.Type) bool { return t.Is(column.Bool, column.Int, column.Uint) }

func unary(name string, x *node) *node {
	zero := literal(column.Int64, 0)
	switch name {
	case "unary not", "unary !":
		return strict(column.Boolean, func(out *column.Vector, args []*column.Vector) *column.Vector {
			for i, word := range args[0].Words {
				out.Words[i] = word ^ 1
			}
			return out
		}, truth(x))
	case "unary -":
		return binary("-", zero, x)
	case "float":
		return cast(x, column.Float64)
	case "int":
		if !isInteger(x.typ) && (!x.typ.Is(column.Decimal) || x.typ.Scale > 0) {
			x = eachFloat(x, math.Trunc)
		}
		return cast(x, column.Int64)
	case "abs":
		if isInteger(x.typ) {
			return eachInt(x, zero, func(a, _ int64) int64 { return max(a, -a) })
		}
		return eachFloat(x, math.Abs)
	case "floor", "ceil", "round":
		if x.typ.Is(column.Int, column.Uint) {
			return x
		}
		return eachFloat(x, map[string]func(float64) float64{"floor": math.Floor, "ceil": math.Ceil, "round": math.Round}[name])
	}
	return nil
}

func binary(name string, a, b *node) *node {
	integers := isInteger(a.typ) && isInteger(b.typ)
	switch name {
	case "and", "&&":
		return logic(truth(a), truth(b), 0)
	case "or", "||":
		return logic(truth(a), truth(b), 1)
	case "%":
		if integers {
			return remainder(a, b)
		}
	case "+", "-", "*", "min", "max":
		if integers {
			return integerArithmetic(name, a, b)
		}
		fallthrough
	case "/", "**", "^":
		return strict(column.Float64, func(out *column.Vector, args []*column.Vector) *column.Vector {
			arithmetic(name, out.Floats(), args[0].Floats(), args[1].Floats())
			return out
		}, cast(a, column.Float64), cast(b, column.Float64))
	}
	return nil
}

func truth(x *node) *node {
	if x.typ.Is(column.Bool, column.Null) {
		return cast(x, column.Boolean)
	}
	return compare(">", unary("abs", cast(x, column.Float64)), literal(column.Float64, 0))
}

func among(x *node, options []*node) *node {
	found := literal(column.Boolean, false)
	for _, option := range options {
		equal := compare("==", x, option)
		if equal == nil {
			return nil
		}
		found = logic(found, equal, 1)
	}
	return found
}

func bin(args []*node) (*node, error) {
	if len(args) != 2 || args[1].constant == nil || !args[1].typ.Is(column.Int, column.Float) {
		return nil, errors.New("bin takes a value and a constant width")
	}
	x, width := args[0], cast(args[1], column.Float64).constant.Floats()[0]
	switch {
	case !(width > 0) || math.IsInf(width, 0):
		return nil, errors.New("the width of a bin must be above zero")
	case x.typ.Depth > 0:
		return eachElement(x, func(elem *node) (*node, error) { return bin([]*node{elem, args[1]}) })
	case !x.typ.IsNumber():
		return nil, fmt.Errorf("bin takes numbers, not %v", x.typ)
	case isInteger(x.typ) && isInteger(args[1].typ):
		return eachInt(x, args[1], func(a, w int64) int64 { return a - (a%w+w)%w }), nil
	}
	return eachFloat(x, lowerEdge(width, x.typ.Bits == 32)), nil
}

// lowerEdge takes a width for the decimal that it prints as, so that 0.3 lies in the bin 0.3 of width 0.1, and not in 0.2.
func lowerEdge(width float64, isSingle bool) func(float64) float64 {
	units, scale := width, 1.0
	for power := 1.0; power <= 1e15; power *= 10 {
		if whole := math.Round(width * power); whole/power == width {
			units, scale = whole, power
			break
		}
	}
	return func(f float64) float64 {
		bin := math.RoundToEven(f / width)
		edge := bin * units / scale
		if float64(float32(edge)) == f && edge > f && (isSingle || single(edge) == f) {
			edge = f
		}
		return (bin - float64(column.Bit(edge > f))) * units / scale
	}
}

func fromUnix(args []*node) (*node, error) {
	var unit time.Duration
	if len(args) == 2 && args[0].typ.IsNumber() && args[1].constant != nil && args[1].typ.Is(column.Text) {
		unit = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": 1}[args[1].constant.Text(0)]
	}
	if unit == 0 {
		return nil, errors.New("from_unix takes a number and its unit: 's', 'ms', 'us' or 'ns'")
	}
	ticks := args[0]
	if !isInteger(ticks.typ) {
		micros := float64(unit) / float64(time.Microsecond)
		ticks, unit = eachFloat(ticks, func(f float64) float64 { return math.Round(f * micros) }), time.Microsecond
	}
	typ := column.Instant(unit, true)
	instants := strict(typ, func(out *column.Vector, args []*column.Vector) *column.Vector {
		copy(out.Words, args[0].Words)
		return out
	}, cast(ticks, column.Int64))
	return cast(instants, column.Instant(min(unit, time.Millisecond), true)), nil
}
