package formula

import (
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
)

// EpisodeFunction returns the name of a function over an episode that the formula uses, such as "lag", or else "".
// Eval makes every row of such a formula fail; see Split.
func (f *Formula) EpisodeFunction() string { return f.root.episodeFunction }

// Split takes the row parts out of formulas, and returns them. Call it after Convert, Truth and WholeCharacters.
//
// The parts are the largest subexpressions that read columns and use no function over an episode. Equal ones are shared.
// They are evaluated with Eval, and the formulas from then on with EvalEpisodes. All share buffers, and so serve one goroutine.
func Split(formulas []*Formula) (parts []*Formula) {
	s := splitter{places: map[partKey]int{}}
	for _, f := range formulas {
		s.whole = f
		s.copies = map[*node]*node{}
		f.root = s.cut(f.root)
	}
	return s.parts
}

// EvalEpisodes evaluates a formula that has been split over whole episodes. parts holds the values of all row parts, with each episode's steps
// together and in order, and ends the row after each episode. The result is valid until the next call.
// A row that fails is null, and Failures tells why.
func (f *Formula) EvalEpisodes(parts []Result, ends []int32) *column.Vector {
	rows := &batch{ends: ends}
	if len(ends) > 0 {
		rows.n = int(ends[len(ends)-1])
	}
	for _, part := range parts {
		rows.columns = append(rows.columns, part.Vector)
		rows.failures = append(rows.failures, part.Failures)
	}
	return f.evalBatch(f.root, rows)
}

type splitter struct {
	parts  []*Formula
	places map[partKey]int
	// whole is being divided. copies has the copy of each of its nodes that has been cut.
	whole  *Formula
	copies map[*node]*node
}

type partKey struct {
	source   xxh3.Uint128
	mayRound bool
}

// cut returns a copy of a node that reads row parts in place of columns.
func (s *splitter) cut(n *node) *node {
	if !n.readsColumns {
		return n
	}
	if s.copies[n] != nil {
		return s.copies[n]
	}
	if n.episodeFunction == "" && n.scope == nil && n.size > 0 {
		s.copies[n] = input(n.typ, nil, s.addPart(n))
	} else {
		s.copies[n] = &node{typ: n.typ, scope: n.scope, run: n.run, args: mapped(n.args, s.cut), dependencies: n.dependencies}
	}
	return s.copies[n]
}

// addPart returns the index of the part that a node computes.
func (s *splitter) addPart(n *node) int {
	key := partKey{n.key, n.needsExact && s.whole.mayRound}
	if _, known := s.places[key]; !known {
		s.places[key] = len(s.parts)
		inputs := columnsOf(n, map[*node]bool{}, nil)
		s.parts = append(s.parts, &Formula{Type: n.typ, Inputs: inputs, root: n, mayRound: key.mayRound})
	}
	return s.places[key]
}

// columnsOf appends the columns that a node reads.
func columnsOf(n *node, seen map[*node]bool, columns []int) []int {
	if seen[n] || !n.readsColumns {
		return columns
	}
	seen[n] = true
	if len(n.args) == 0 {
		return append(columns, n.source...)
	}
	for _, arg := range n.args {
		columns = columnsOf(arg, seen, columns)
	}
	return columns
}
