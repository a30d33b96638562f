package formula

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/mcbatch/mcbatch/internal/column"
)

// scope is the inside of a predicate. Its nodes have a value for each element of the lists of a batch.
type scope struct {
	parent *scope
	depth  int
	list   *node
	// element and index are # and #index.
	element, index *node
	batch          *batch
}

// The columns of the batch of a scope.
const (
	elementColumn = iota
	accumulatorColumn
)

func newScope(list *node, parent *scope) *scope {
	s := &scope{parent: parent, depth: depthOf(parent) + 1, list: lift(list, parent)}
	s.element = s.pointer(list.typ.Elem(), elementColumn).with(list.meaning)
	s.index = &node{typ: column.Int64, scope: s, run: elementIndexes}
	s.index.identify(fmt.Sprint("#index", s.depth))
	return s
}

func (s *scope) pointer(typ column.Type, place int) *node {
	n := input(typ, s, place)
	n.identify(fmt.Sprint("#", s.depth, place))
	return n
}

// parentRows returns the row, in the enclosing batch, of each element.
func (b *batch) parentRows() []int32 {
	if b.parents == nil {
		b.parents = make([]int32, b.n)
		for row, span := range b.spans {
			from, to := column.Bounds(span)
			column.Fill(b.parents[from:to], int32(row), to-from)
		}
	}
	return b.parents
}

func elementIndexes(_ []*node, b *batch) Result {
	indexes := column.Fill(nil, uint64(b.index), b.n)
	for _, span := range b.spans {
		from, to := column.Bounds(span)
		for at := from; at < to; at++ {
			indexes[at] = uint64(at - from)
		}
	}
	return Result{Vector: &column.Vector{Type: column.Int64, Words: indexes}}
}

func depthOf(s *scope) int {
	if s == nil {
		return 0
	}
	return s.depth
}

func deepestScope(nodes ...*node) (deepest *scope) {
	for _, n := range nodes {
		if depthOf(n.scope) > depthOf(deepest) {
			deepest = n.scope
		}
	}
	return deepest
}

// lift repeats a value for each element of a scope that lies inside its own.
func lift(x *node, to *scope) *node {
	if x.scope == to {
		return x
	}
	if x.constant != nil {
		n := constant(x.constant, x.failure)
		n.scope = to
		return n
	}
	var taken column.Vector
	return newNode(x.typ, to, func(args []*node, b *batch) Result { return args[0].eval(b).take(&taken, b.parentRows()) }, lift(x, to.parent))
}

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
		n = reduceBy(name, s, elements, value, options)
	}
	n.identify(name, append([]*node{over, value}, options...)...)
	return n
}

// mustBe returns a param that refuses other types.
func mustBe(p param, function string) param {
	return func(x *node) *node {
		if converted := p(usable(x)); converted != nil {
			return converted
		}
		panic(mismatch(function, []*node{x}))
	}
}

// reduceBy makes the result of a function of the values of its body.
func reduceBy(name string, s *scope, list, value *node, options []*node) *node {
	switch name {
	case "map":
		return s.collect(value, never)
	case "sum":
		return aggregate("sum", s.collect(mustBe(number, name)(value), never)).with(meaning{unit: value.unit})
	case "sortBy":
		return sortedBy(list, s.collect(usable(value), never), options)
	case "groupBy":
		return eachDistinct(jsonType, groups, usable(list), s.collect(toText(usable(value)), never))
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
		return aggregate("sum", s.collect(holds, never))
	case "one":
		return not(truth(arithmetic("-", aggregate("sum", s.collect(holds, never)), integerLiteral(1))))
	case "filter":
		return filtered(list, s.collect(holds, never))
	case "findIndex":
		return lastTrue(s.collect(holds, 1))
	case "find":
		return element(list, lastTrue(s.collect(holds, 1)))
	case "findLastIndex":
		return lastTrue(s.collect(holds, never))
	}
	return element(list, lastTrue(s.collect(holds, never))) // findLast
}

func mapList(list *node, body func(element *node) *node) *node {
	s := newScope(list, list.scope)
	return s.collect(body(s.element), never)
}

// never is no boolean, so collect does not stop at it.
const never = 2

// collect makes a list of the values of a body, up to the first that is the boolean stop. A failure among those fails the row.
func (s *scope) collect(body *node, stop uint64) *node {
	m := body.meaning
	if m.record == nil {
		m.refusal = nil
		if body.typ.Kind != column.JSON {
			usable(body)
		}
	} else if slices.ContainsFunc(m.record.outer, func(index *node) bool { return index.scope == s }) {
		refuse("%s is a list of structs inside another; take a field of it, or use a predicate inside a predicate", m.record.path)
	}
	m.zone = commonZone([]*node{body})
	m.label = nil
	c := &collector{scope: s, stop: stop}
	return newNode(body.typ.List(), s.parent, c.run, s.list, lift(body, s)).with(m)
}

type collector struct {
	*scope
	stop          uint64
	places        []int32
	elements, out column.Vector
}

func (c *collector) run(args []*node, b *batch) Result {
	lists := args[0].evalFlat(b)
	c.out = column.Vector{Type: args[1].typ.List(), Words: append(c.out.Words[:0], lists.Words...), Nulls: slices.Clone(lists.Nulls)}
	result := Result{&c.out, slices.Clone(lists.Failures)}
	elements := c.flatten(lists.Elems, &result)
	c.batch = &batch{rows: b.rows, n: elements.Len(), spans: c.out.Words, columns: []*column.Vector{elements}}
	values := args[1].eval(b)
	c.out.Elems = values.Vector
	if c.stop != never {
		c.truncate(args[1].flatResult())
	}
	for row := 0; values.Failures != nil && row < b.n; row++ {
		from, to := column.Bounds(c.out.Words[row])
		for _, failure := range values.Failures[from:to] {
			result.fail(row, b.n, failure)
		}
		if result.failure(row) != nil {
			c.out.SetNull(row)
		}
	}
	return result
}

// flatten returns the elements of all lists in turn, and points the lists' spans into those.
func (c *collector) flatten(elements *column.Vector, lists *Result) *column.Vector {
	// Most lists lie that way already.
	next, inTurn := 0, true
	for _, span := range lists.Words {
		from, to := column.Bounds(span)
		inTurn = inTurn && (from == next || span == 0)
		next = max(next, to)
	}
	if inTurn {
		return new(elements.Slice(0, next))
	}
	c.places = c.places[:0]
	for row, span := range lists.Words {
		from, to := column.Bounds(span)
		if len(c.places)+to-from > max(maxElements, elements.Len()) {
			lists.fail(row, lists.Len(), errTooLarge)
			lists.SetNull(row)
			continue
		}
		if to > from {
			lists.Words[row] = column.Span(len(c.places), len(c.places)+to-from)
		} else {
			lists.Words[row] = 0
		}
		for at := from; at < to; at++ {
			c.places = append(c.places, int32(at))
		}
	}
	c.elements.Take(elements, c.places)
	return &c.elements
}

func (c *collector) truncate(values *column.Vector) {
	for row, span := range c.out.Words {
		from, to := column.Bounds(span)
		for at := from; at < to; at++ {
			if values.Words[at] == c.stop && !values.IsNull(at) {
				c.out.Words[row] = column.Span(from, at+1)
				break
			}
		}
	}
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

// groups is groupBy, of a list and the keys of its elements.
func groups(v []any) (any, error) {
	keys, ok := v[1].([]string)
	if !ok {
		return nil, nil // a key is null
	}
	groups := map[string][]any{}
	for i, key := range keys {
		groups[key] = append(groups[key], runtime.Fetch(v[0], i))
	}
	return groups, nil
}

// reduction is reduce. It compiles the body again with a wider accumulator until that holds the body's values.
func reduction(s *scope, options []*node, compileBody func(accumulator *node) *node) (body, result *node) {
	initial, skipped := element(s.list, integerLiteral(0)), 1
	if len(options) > 0 {
		initial, skipped = options[0], 0
	} else {
		usable(s.element)
	}
	for {
		body = compileBody(s.pointer(initial.typ, accumulatorColumn).with(meaning{unit: initial.unit}))
		typ, both, _ := unify([]*node{initial, body})
		if typ == initial.typ {
			run := func(args []*node, b *batch) Result { return s.reduce(args, b, skipped) }
			return body, newNode(typ, s.parent, run, s.list, lift(initial, s.parent), lift(both[1], s)).with(meaning{unit: body.unit})
		}
		initial = both[0]
	}
}

// reduce takes a list, an initial value and a body. It evaluates the body for the first elements of all lists, then for the second, and so on.
func (s *scope) reduce(args []*node, b *batch, skipped int) Result {
	lists, values := args[0].evalFlat(b), args[1].eval(b)
	done := Result{Vector: column.New(values.Type)[0]}
	entries := make([]int32, b.n)
	// values has the accumulator of each of rows.
	rows := column.Sequence(nil, 0, b.n)
	for index := skipped; len(rows) > 0; index++ {
		var going, places []int32
		accumulators := column.New(values.Type)[0]
		for i, row := range rows {
			from, to := column.Bounds(lists.Words[row])
			failure := cmp.Or(lists.failure(int(row)), values.failure(i))
			if from+index < to && failure == nil {
				going = append(going, row)
				places = append(places, int32(from+index))
				accumulators.AppendValue(values.Vector, i)
				continue
			}
			entries[row] = int32(done.Len())
			done.fail(done.Len(), b.n, failure)
			if lists.IsNull(int(row)) {
				done.AppendNull()
			} else {
				done.AppendValue(values.Vector, i)
			}
		}
		rows = going
		elements := new(column.Vector)
		elements.Take(lists.Elems, places)
		s.batch = &batch{rows: b.rows, n: len(rows), parents: rows, index: index, columns: []*column.Vector{elements, accumulators}}
		values = args[2].eval(b)
	}
	return done.take(new(column.Vector), entries)
}
