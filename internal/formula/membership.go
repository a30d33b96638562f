package formula

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// inOptions is x in a list of options.
func inOptions(x *node, options []*node) *node {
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
		if options.Len() <= 1000 { // as constants, they are coerced to the type of x
			return inOptions(x, constantElements(list))
		}
	}
	each := newScope(list, deepestScope(list, x))
	equal := compare("==", x, each.element)
	if equal == nil {
		return nil
	}
	return quantify(each, equal, 1)
}
