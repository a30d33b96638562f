package formula

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
)

// node is a compiled part of an expression. It may have several parents, and is evaluated once for each batch.
type node struct {
	typ  column.Type
	args []*node
	// run reads its operands from args, never from a closure, so that Split can replace them.
	run func(args []*node, b *batch) Result
	// scope is the predicate whose elements it has a value for. It is nil for a node with a value for each row.
	scope *scope
	// constant is the dictionary of a node that is the same in all rows. Its value is null if it has a failure.
	constant *column.Vector
	failure  *Failure
	traits
	dependencies

	// key is equal for nodes of equal source. It is zero for those that only serve to build another.
	key xxh3.Uint128
	// size counts the operations in it, with variables written out.
	size int
	// path is the name of a column or a struct.
	path string
	// source holds the column that the node is, or is an element of. A ?? after the node lets that be absent.
	source []int
	// unparsed is the argument of a node that is fromJSON.
	unparsed *node

	// result is the value for batch, which was the last.
	batch  *batch
	result Result
	flat   column.Vector
}

// traits is what the compiler knows of a value beside its type. They also apply to the elements of a list.
type traits struct {
	unit
	// zone names the time zone of an instant. It is nil for UTC.
	zone *node
	// label is the name of a weekday or a month.
	label *node
	// record is set if the value stands for a struct in a list.
	record *record
	// refusal is set if only a few operations may take the value, and is the error for the others.
	refusal error
}

// dependencies says what a node, or any below it, needs.
type dependencies struct {
	readsColumns bool
	// needsExact says that the value depends on whether the batch may round integers.
	needsExact bool
	// episodeFunction is the name of a function over an episode.
	episodeFunction string
}

func dependenciesOf(args []*node) (c dependencies) {
	for _, arg := range args {
		c.readsColumns = c.readsColumns || arg.readsColumns
		c.needsExact = c.needsExact || arg.needsExact
		c.episodeFunction = cmp.Or(c.episodeFunction, arg.episodeFunction)
	}
	return c
}

// batch is the rows of an evaluation, or the elements that a predicate sees in them.
type batch struct {
	n        int
	columns  []*column.Vector
	failures [][]*Failure
	// spans has the elements of each row of the enclosing batch. In reduce, where all
	// elements have one index, parents has the row of each instead.
	spans   []uint64
	parents []int32
	index   int
	// rows is the outermost batch. Only that has ends and mayRound.
	rows     *batch
	ends     []int32
	mayRound bool
}

func (n *node) eval(b *batch) Result {
	b = b.rows
	if n.scope != nil {
		b = n.scope.batch
	}
	if n.batch != b {
		n.result = n.run(n.args, b)
		n.batch = b
	}
	return n.result
}

// flatResult returns the last result without a dictionary.
func (n *node) flatResult() *column.Vector { return n.result.Flat(&n.flat) }

func (n *node) evalFlat(b *batch) Result {
	failures := n.eval(b).Failures
	return Result{n.flatResult(), failures}
}

// identify sets the key of a node that has none.
func (n *node) identify(operation string, operands ...*node) {
	if n.size > 0 {
		return
	}
	n.size = 1
	text := append([]byte(operation), 0)
	for _, operand := range operands {
		text = binary.BigEndian.AppendUint64(text, operand.key.Hi)
		text = binary.BigEndian.AppendUint64(text, operand.key.Lo)
		n.size += operand.size
	}
	n.key = xxh3.Hash128(text)
}

// newNode returns a constant if it can.
func newNode(typ column.Type, in *scope, run func(args []*node, b *batch) Result, args ...*node) *node {
	n := &node{typ: typ, scope: in, run: run, args: args, dependencies: dependenciesOf(args)}
	if in != nil || n.readsColumns || n.episodeFunction != "" {
		return n
	}
	one := &batch{n: 1}
	one.rows = one
	result := n.eval(one)
	dict := column.New(typ)[0]
	dict.Append(result.Vector)
	dict.AppendNull()
	return constant(dict, result.failure(0))
}

// alias returns a new node with the values of x, to which other traits can be given.
func alias(x *node, m traits) *node {
	return newNode(x.typ, x.scope, func(args []*node, b *batch) Result { return args[0].eval(b) }, x).with(m)
}

// with sets the traits of a new node.
func (n *node) with(m traits) *node {
	n.traits = m
	return n
}

// input reads a column of the batch of a scope.
func input(typ column.Type, in *scope, place int) *node {
	n := &node{typ: typ, scope: in}
	n.readsColumns = in == nil
	n.run = func(_ []*node, b *batch) Result {
		if b.failures == nil {
			return Result{Vector: b.columns[place]}
		}
		return Result{b.columns[place], b.failures[place]}
	}
	return n
}

func constant(dict *column.Vector, failure *Failure) *node {
	n := &node{typ: dict.Type, constant: dict, failure: failure}
	var rows column.Vector
	n.run = func(_ []*node, b *batch) Result {
		rows.Repeat(dict, b.n)
		return Result{&rows, repeatFailure(failure, b.n)}
	}
	return n
}

func literal(typ column.Type, value any) *node {
	dict := column.New(typ)[0]
	if err := dict.AppendGo(value); err != nil {
		panic(err) // callers pass a value of that type
	}
	dict.AppendNull()
	return constant(dict, nil)
}

func integerLiteral(value int64) *node { return literal(column.Int64, value) }

func textLiteral(value string) *node { return literal(column.String, value) }

func nullLiteral() *node { return literal(column.Nothing, nil) }

// isKnown reports whether a node is a constant of one of the kinds, and not null.
func (n *node) isKnown(kinds ...column.Kind) bool {
	return n.constant != nil && n.typ.Is(kinds...) && !n.constant.IsNull(0)
}

// knownText returns the value of a constant text, or else "".
func (n *node) knownText() string {
	if !n.isKnown(column.Text) {
		return ""
	}
	return n.constant.Text(0)
}

func (r Result) failure(row int) *Failure {
	if r.Failures == nil {
		return nil
	}
	return r.Failures[row]
}

// fail records the failure of a row, if there is one. An overflow wins over any other, so that ?? cannot hide it.
func (r *Result) fail(row, rows int, failure *Failure) {
	if failure == nil {
		return
	}
	if r.Failures == nil {
		r.Failures = make([]*Failure, rows)
	}
	earlier := r.Failures[row]
	if earlier == nil || failure.Overflow && !earlier.Overflow {
		r.Failures[row] = failure
	}
}

// take returns the rows at places, where -1 stands for a null. It keeps any dictionary.
func (r Result) take(scratch *column.Vector, places []int32) Result {
	scratch.Take(r.Vector, places)
	taken := Result{Vector: scratch}
	if r.Failures == nil {
		return taken
	}
	for row, place := range places {
		if place >= 0 {
			taken.fail(row, len(places), r.Failures[place])
		}
	}
	return taken
}

func repeatFailure(failure *Failure, n int) []*Failure {
	if failure == nil {
		return nil
	}
	return slices.Repeat([]*Failure{failure}, n)
}

func mapped(args []*node, f func(*node) *node) []*node {
	results := make([]*node, len(args))
	for i, arg := range args {
		results[i] = f(arg)
	}
	return results
}
