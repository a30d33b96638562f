package formula

import (
	"github.com/mcbatch/mcbatch/internal/column"
)

var logicOverloads = []overload{
	{"and, &&", takes(condition, condition), binaryOf(and), takesNull},
	{"or, ||", takes(condition, condition), binaryOf(or), takesNull},
	{"unary not, unary !", takes(condition), unary(not), takesNull},
	{"?:", takes(condition, anything, anything), func(_ string, args []*node) *node { return choose(args[0], args[1], args[2]) }, takesNull | takesMixed | sameUnit},
	{"??", takes(anything, anything), binaryOf(coalesce), takesNull | takesMixed | sameUnit},
	{"==, !=", takes(anything, anything), operator(compare), takesNull | takesStructs},
	{"<, <=, >, >=", takes(anything, anything), operator(compare), takesNull},
	{"in [,]", takes(anything, anything), func(_ string, args []*node) *node { return inOptions(args[0], args[1:]) }, takesNull | variadic},
	{"in ..", takes(number, int64Value, int64Value), inRange, takesNull},
	{"in", takes(anything, dynamic), binaryOf(inJSON), takesNull},
	{"in", takes(anything, anything), binaryOf(inList), takesNull},
}

// truth takes a number.
func truth(x *node) *node {
	if x.typ.Is(column.Bool, column.Null) {
		return cast(x, column.Boolean)
	}
	return compare(">", abs(cast(x, column.Float64)), literal(column.Float64, 0))
}

func not(x *node) *node {
	return apply(column.Boolean, strict, func(k *call) {
		for i, word := range k.args[0].Words {
			k.out.Words[i] = word ^ 1
		}
	}, x)
}

func and(a, b *node) *node { return andOr(a, b, 0) }

func or(a, b *node) *node { return andOr(a, b, 1) }

// andOr is "or" when decisive is 1, and "and" when it is 0. A decisive operand wins over a null or a failure.
func andOr(a, b *node, decisive uint64) *node {
	return apply(column.Boolean, seesFailures, func(k *call) {
		x, y := k.args[0], k.args[1]
		for i, left := range x.Words {
			k.out.Words[i] = (left + y.Words[i] + decisive) >> 1 // the majority of the three
		}
		if x.Nulls == nil && y.Nulls == nil {
			return
		}
		for i := range x.Words {
			decided := !x.IsNull(i) && x.Words[i] == decisive || !y.IsNull(i) && y.Words[i] == decisive
			if !decided && (x.IsNull(i) || y.IsNull(i)) {
				k.setNull(i)
				k.fail(i, x.failure(i))
				k.fail(i, y.failure(i))
			}
		}
	}, a, b)
}
