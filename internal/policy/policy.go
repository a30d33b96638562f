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
		p.columns = append(p.columns, t.columns[t.index(f.Name)])
	}
	states := columns[:len(state)]
	actions := columns[len(state) : len(columns)-1]
	probabilities := columns[len(columns)-1].Floats()
	rows, err := t.usableRows(states, actions, probabilities)
	if err != nil {
		return nil, err
	}
	p.entries = p.sort(states, actions, rows)
	return p, p.setProbabilities(t.Location, states, probabilities)
}

// usableRows checks each row, and leaves out those with a state that the log's type cannot hold.
func (t *Table) usableRows(states, actions []*column.Vector, probabilities []float64) ([]int32, error) {
	rows := column.Room([]int32(nil), len(probabilities))
	for row, probability := range probabilities {
		isNull := func(v *column.Vector) bool { return v.IsNull(row) }
		if slices.ContainsFunc(states, isNull) {
			continue
		}
		if slices.ContainsFunc(actions, isNull) {
			return nil, fault.Data("the policy %s row %d has an action that the log's type cannot hold", t.Location, row+1)
		}
		if probability < 0 || probability > 1+Tolerance {
			return nil, fault.Data("the policy %s row %d: the probability %v is outside [0, 1]", t.Location, row+1, probability)
		}
		rows = append(rows, int32(row))
	}
	return rows, nil
}

// setProbabilities replaces the row of each entry with its probability, and finds and checks the entries of each state.
func (p *Policy) setProbabilities(location string, states []*column.Vector, probabilities []float64) error {
	p.starts = append(column.Room(p.starts, p.States()+1), 0)
	total := 0.0
	for i, e := range p.entries {
		row := int(e.Value)
		if i > 0 && e.Key == p.entries[i-1].Key {
			return fault.Data("the policy %s has an action twice in the state %s", location, column.RowText(states, row))
		}
		p.entries[i].Value = math.Float64bits(probabilities[row])
		total += probabilities[row]
		if i+1 < len(p.entries) && e.Key>>32 == p.entries[i+1].Key>>32 { // the state has more
			continue
		}
		if math.Abs(total-1) > Tolerance {
			return fault.Data("the policy %s: the probabilities in the state %s add up to %.6g, not 1", location, column.RowText(states, row), total)
		}
		p.starts = append(p.starts, int32(i+1))
		total = 0
	}
	return nil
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
