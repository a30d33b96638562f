package formula

import (
	"fmt"
	"slices"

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
	s := &scope{parent: parent, depth: depthOf(parent) + 1, list: broadcast(list, parent)}
	s.element = s.pointer(list.typ.Elem(), elementColumn).with(list.traits)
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

// broadcast repeats a value for each element of a scope that lies inside its own.
func broadcast(x *node, to *scope) *node {
	if x.scope == to {
		return x
	}
	if x.constant != nil {
		n := constant(x.constant, x.failure)
		n.scope = to
		return n
	}
	var taken column.Vector
	return newNode(x.typ, to, func(args []*node, b *batch) Result { return args[0].eval(b).take(&taken, b.parentRows()) }, broadcast(x, to.parent))
}

func mapList(list *node, body func(element *node) *node) *node {
	s := newScope(list, list.scope)
	return s.collect(body(s.element), noStop)
}

// noStop is no boolean, so collect does not stop at it.
const noStop = 2

// collect makes a list of the values of a body, up to the first that is the boolean stop. A failure among those fails the row.
func (s *scope) collect(body *node, stop uint64) *node {
	m := body.traits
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
	return newNode(body.typ.List(), s.parent, c.run, s.list, broadcast(body, s)).with(m)
}

// collector is the state of a node that collect makes. Its arguments are the lists and the body.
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
	if c.stop != noStop {
		c.truncate(args[1].flatResult())
	}
	for row := 0; values.Failures != nil && row < b.n; row++ {
		from, to := c.out.Bounds(row)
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
	next := 0
	contiguous := true
	for _, span := range lists.Words {
		from, to := column.Bounds(span)
		contiguous = contiguous && (from == next || span == 0)
		next = max(next, to)
	}
	if contiguous {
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
		lists.Words[row] = 0
		if to > from {
			lists.Words[row] = column.Span(len(c.places), len(c.places)+to-from)
		}
		for at := from; at < to; at++ {
			c.places = append(c.places, int32(at))
		}
	}
	c.elements.Take(elements, c.places)
	return &c.elements
}

// truncate ends each list after its first value that is stop.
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
