package formula

import (
	"github.com/expr-lang/expr/ast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// predicate compiles a function that evaluates its body for each element of a list.
func (c *compiler) predicate(name string, over *node, body ast.Node, options []*node) *node {
	if over.record == nil {
		usable(over)
	}
	elements := list(over)
	if over.typ.Is(column.Null) {
		elements = cast(over, column.Nothing.List())
	}
	if elements == nil {
		panic(mismatch(name, []*node{over}))
	}
	// It runs in the outermost scope that has all that it can name. An enclosing # can be named only through a variable.
	visible := append([]*node{elements}, mapped(options, usable)...)
	for _, b := range c.bindings {
		if b.name[0] != '#' || b.name == "#acc" {
			visible = append(visible, b.value)
		}
	}
	s := newScope(elements, deepestScope(visible...))
	pointers := []binding{{"#", s.element}, {"#index", s.index}}
	var value, n *node
	if name == "reduce" {
		value, n = reduction(s, options, func(accumulator *node) *node {
			return usable(c.compileWith(body, append(pointers, binding{"#acc", accumulator})...))
		})
	} else {
		value = c.compileWith(body, pointers...)
		n = combineValues(name, s, elements, value, options)
	}
	n.identify(name, append([]*node{over, value}, options...)...)
	return n
}

// combineValues makes the result of a function of the values of its body.
func combineValues(name string, s *scope, list, value *node, options []*node) *node {
	switch name {
	case "map":
		return s.collect(value, noStop)
	case "sum":
		return aggregate("sum", s.collect(mustBe(number, name)(value), noStop)).with(traits{unit: value.unit})
	case "sortBy":
		return sortedBy(list, s.collect(usable(value), noStop), options)
	case "groupBy":
		return eachDistinct(jsonType, groups, usable(list), s.collect(toText(usable(value)), noStop))
	}
	holds := mustBe(condition, name)(value)
	switch name {
	case "any":
		return quantify(s, holds, 1)
	case "none":
		return not(quantify(s, holds, 1))
	case "all":
		return quantify(s, holds, 0)
	case "count":
		return aggregate("sum", s.collect(holds, noStop))
	case "one":
		return not(truth(arithmetic("-", aggregate("sum", s.collect(holds, noStop)), integerLiteral(1))))
	case "filter":
		return filtered(list, s.collect(holds, noStop))
	case "findIndex":
		return lastTrue(s.collect(holds, 1))
	case "find":
		return element(list, lastTrue(s.collect(holds, 1)))
	case "findLastIndex":
		return lastTrue(s.collect(holds, noStop))
	}
	return element(list, lastTrue(s.collect(holds, noStop))) // findLast
}

// quantify is any when decisive is 1, and all when it is 0. They are "or" and "and" over the elements.
func quantify(s *scope, holds *node, decisive uint64) *node {
	return apply(column.Boolean, strict, func(k *call) {
		values := k.flatElements(0)
		for row, span := range k.args[0].Words {
			from, to := column.Bounds(span)
			k.out.Words[row] = decisive ^ 1
			if to > from && values.Words[to-1] == decisive && !values.IsNull(to-1) {
				k.out.Words[row] = decisive
			} else if hasNull(values, from, to) {
				k.setNull(row)
			}
		}
	}, s.collect(holds, decisive))
}

// lastTrue gives the index of the last true in a list of booleans, or null.
func lastTrue(flags *node) *node {
	return apply(column.Int64, strict, func(k *call) {
		values := k.flatElements(0).Words
		for row, span := range k.args[0].Words {
			from, to := column.Bounds(span)
			for to > from && values[to-1] == 0 {
				to--
			}
			k.out.Words[row] = uint64(to - from - 1)
			if to == from {
				k.setNull(row)
			}
		}
	}, flags)
}

// groups is groupBy, of a list and the keys of its elements. It is null if a key is.
func groups(v []any) (any, error) {
	groups := map[any][]any{}
	for i, key := range v[1].([]any) {
		if key == nil {
			return nil, nil
		}
		groups[key] = append(groups[key], v[0].([]any)[i])
	}
	return groups, nil
}
