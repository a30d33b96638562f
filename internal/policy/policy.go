package policy

import (
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/radix"
)

// Tolerance lets probabilities be stored as float32 or to six decimals.
const Tolerance = 1e-5

// Policy is a table whose rows, its entries, are sorted by the numbers of their state and action. It is safe for concurrent use.
type Policy struct {
	stateParts      int
	states, actions index.Bytes
	lacked          lackedStates
	// starts has the first entry of each state, and one more.
	starts []int32
	// An entry's Key is the two numbers, and its Value the bits of the probability.
	entries []radix.Pair
	// columns are those of the table that are in use, as the file has them.
	columns []*column.Vector
}

// Bind checks the table, and indexes it by keys of those fields' types.
func (t *Table) Bind(state, action []column.Field) (*Policy, error) {
	p := &Policy{stateParts: len(state), lacked: lackedStates{keys: map[int32][]byte{}}}
	var columns []*column.Vector
	for _, f := range slices.Concat(state, action, []column.Field{{Name: Probability, Type: column.Float64}}) {
		v, err := t.column(f)
		if err != nil {
			return nil, err
		}
		columns = append(columns, v)
		p.columns = append(p.columns, t.columns[slices.Index(column.Names(t.File.Fields), f.Name)])
	}
	states := columns[:len(state)]
	actions := columns[len(state) : len(columns)-1]
	probabilities := columns[len(columns)-1].Floats()
	rows := column.Room([]int32(nil), len(probabilities))
	for row, probability := range probabilities {
		isNull := func(v *column.Vector) bool { return v.IsNull(row) }
		switch {
		case slices.ContainsFunc(states, isNull): // the log cannot have this state
		case slices.ContainsFunc(actions, isNull):
			return nil, fault.Data("the policy %s row %d has an action that the log's type cannot hold", t.Location, row+1)
		case probability < 0 || probability > 1+Tolerance:
			return nil, fault.Data("the policy %s row %d: the probability %v is outside [0, 1]", t.Location, row+1, probability)
		default:
			rows = append(rows, int32(row))
		}
	}
	entries := p.sort(states, actions, rows)
	p.entries = entries
	p.starts = append(column.Room(p.starts, p.States()+1), 0)
	total := 0.0
	for i, e := range entries {
		entries[i].Value = math.Float64bits(probabilities[e.Value])
		total += probabilities[e.Value]
		switch {
		case i > 0 && e.Key == entries[i-1].Key:
			return nil, fault.Data("the policy %s has an action twice in the state %s", t.Location, column.RowText(states, int(e.Value)))
		case i+1 < len(entries) && e.Key>>32 == entries[i+1].Key>>32:
		case math.Abs(total-1) > Tolerance:
			return nil, fault.Data("the policy %s: the probabilities in the state %s add up to %.6g, not 1", t.Location, column.RowText(states, int(e.Value)), total)
		default:
			p.starts = append(p.starts, int32(i+1))
			total = 0
		}
	}
	return p, nil
}

// sort numbers the states and actions of rows, and returns the rows in order of those.
func (p *Policy) sort(states, actions []*column.Vector, rows []int32) []radix.Pair {
	entries := column.Room([]radix.Pair(nil), len(rows))
	var state, action rowKeys
	for rows := range slices.Chunk(rows, 4096) {
		state.set(states, rows)
		action.set(actions, rows)
		p.states.AddAll(state.numbers, state.data, state.spans)
		p.actions.AddAll(action.numbers, action.data, action.spans)
		for i, row := range rows {
			entries = append(entries, radix.Pair{Key: uint64(state.numbers[i])<<32 | uint64(action.numbers[i]), Value: uint64(row)})
		}
	}
	new(radix.Sorter).Sort(entries)
	return entries
}

// States counts the states.
func (p *Policy) States() int { return p.states.Len() }

// Entries counts the entries.
func (p *Policy) Entries() int { return len(p.entries) }

// Digest is the same for the same probabilities in any row order.
func (p *Policy) Digest() string {
	var digest uint64
	var text []byte
	for row := range p.columns[0].Len() {
		text = column.AppendRowText(text[:0], p.columns, row)
		digest += xxh3.Hash(text)
	}
	return fmt.Sprintf("%016x", digest)
}
