package formula

import (
	"cmp"

	"github.com/mcbatch/mcbatch/internal/column"
)

// reduction is reduce. It compiles the body again with a wider accumulator until that holds the body's values.
func reduction(s *scope, options []*node, compileBody func(accumulator *node) *node) (body, result *node) {
	skipped := 0
	if len(options) == 0 { // the first element is the initial value
		usable(s.element)
		options = []*node{element(s.list, integerLiteral(0))}
		skipped = 1
	}
	initial := options[0]
	for {
		body = compileBody(s.pointer(initial.typ, accumulatorColumn).with(traits{unit: initial.unit}))
		typ, both, _ := unify([]*node{initial, body})
		if typ == initial.typ {
			run := func(args []*node, b *batch) Result { return s.reduce(args, b, skipped) }
			return body, newNode(typ, s.parent, run, s.list, broadcast(initial, s.parent), broadcast(both[1], s)).with(traits{unit: body.unit})
		}
		initial = both[0]
	}
}

// reduce takes a list, an initial value and a body. It evaluates the body for the first elements of all lists, then for the second, and so on.
func (s *scope) reduce(args []*node, b *batch, skipped int) Result {
	lists := args[0].evalFlat(b)
	values := args[1].eval(b)
	done := Result{Vector: column.New(values.Type)[0]}
	entries := make([]int32, b.n)
	// values has the accumulator of each of rows.
	rows := column.Sequence(nil, 0, b.n)
	for index := skipped; len(rows) > 0; index++ {
		var going, places []int32
		accumulators := column.New(values.Type)[0]
		for i, row := range rows {
			from, to := lists.Bounds(int(row))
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
