// Package policy reads and makes policies: tables of states, actions and their probabilities.
package policy

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Probability is the name of the last column of a policy.
const Probability = "probability"

// tolerance lets probabilities be stored as float32 or to six decimals.
const tolerance = 1e-5

// Table is a policy as its file has it.
type Table struct {
	Location string
	fields   []column.Field
	columns  []*column.Vector
}

// Load reads a policy into memory.
func Load(ctx context.Context, store storage.Store, location string) (*Table, error) {
	file, err := parquetio.Locate(ctx, store, location)
	if err != nil {
		return nil, err
	}
	t := &Table{location, file.Fields, column.New(column.Types(file.Fields)...)}
	return t, file.Scan(ctx, file.All(), func(_ int, columns []*column.Vector) error {
		for i, v := range columns {
			t.columns[i].Append(v)
		}
		return nil
	})
}

// Fields lists the columns.
func (t *Table) Fields() []column.Field { return t.fields }

// Actions names the columns that are not the state's or the probability.
func (t *Table) Actions(state []column.Field) ([]string, error) {
	known := append(column.Names(state), Probability)
	for _, name := range known {
		if _, err := t.column(column.Field{Name: name}); err != nil {
			return nil, err
		}
	}
	// pandas adds its index as a column.
	actions := slices.DeleteFunc(column.Names(t.fields), func(name string) bool {
		return slices.Contains(known, name) || strings.HasPrefix(name, "__index_level_")
	})
	if len(actions) == 0 {
		return nil, fault.Usage("the policy %s has no action column", t.Location)
	}
	return actions, nil
}

// column returns a column as the field's type, if that has one, with nulls for values that the type cannot hold.
func (t *Table) column(f column.Field) (*column.Vector, error) {
	i := slices.Index(column.Names(t.fields), f.Name)
	if i < 0 {
		return nil, fault.Usage("the policy %s has no column %q; it needs the state columns, the action columns and %s, and has %s",
			t.Location, f.Name, Probability, strings.Join(column.Names(t.fields), ", "))
	}
	v := t.columns[i]
	if f.Type == column.Nothing {
		return v, nil
	}
	if row := slices.Index(v.Missing(), true); row >= 0 {
		return nil, fault.Data("the policy %s row %d: %s is null", t.Location, row+1, f.Name)
	}
	wide, ok := column.Widen(v.Type, f.Type)
	if !ok || v.Type.Unit < f.Type.Unit || f.Type.Kind == column.Decimal && (wide.Kind != column.Decimal || wide.Scale != f.Type.Scale) {
		return nil, fault.Data("column %s is %v in the policy %s, and %v in the log", f.Name, v.Type, t.Location, f.Type)
	}
	if v.Type.IsBytes() && f.Type.Is(column.Text) {
		return v, nil
	}
	return (&column.Caster{To: f.Type, OrNull: true}).Cast(v)
}

// Policy looks up probabilities by key. It is safe for concurrent use.
type Policy struct {
	// Digest is the same for the same probabilities in any row order.
	Digest string

	states  index.Bytes
	choices [][]Choice
}

// Choice is an action, as a key, and its probability.
type Choice struct {
	Action      string
	Probability float64
}

// Bind checks the table, and indexes it by keys of those fields' types.
func (t *Table) Bind(state, action []column.Field) (*Policy, error) {
	var columns, originals []*column.Vector
	for _, f := range slices.Concat(state, action, []column.Field{{Name: Probability, Type: column.Float64}}) {
		v, err := t.column(f)
		if err != nil {
			return nil, err
		}
		columns, originals = append(columns, v), append(originals, t.columns[slices.Index(column.Names(t.fields), f.Name)])
	}
	states, actions, probabilities := columns[:len(state)], columns[len(state):len(columns)-1], columns[len(columns)-1]
	p := new(Policy)
	var firstRows []int
	var digest uint64
	for row, probability := range probabilities.Floats() {
		digest += xxh3.HashString(column.RowText(originals, row))
		isNull := func(v *column.Vector) bool { return v.IsNull(row) }
		if slices.ContainsFunc(states, isNull) { // the log cannot have this state
			continue
		}
		if slices.ContainsFunc(actions, isNull) {
			return nil, fault.Data("the policy %s row %d has an action that the log's type cannot hold", t.Location, row+1)
		}
		s := int(p.states.Add(column.AppendRowKey(nil, states, row)))
		if s == len(p.choices) {
			p.choices, firstRows = append(p.choices, nil), append(firstRows, row)
		}
		if probability < 0 || probability > 1+tolerance {
			return nil, fault.Data("the policy %s row %d: the probability %v is outside [0, 1]", t.Location, row+1, probability)
		}
		p.choices[s] = append(p.choices[s], Choice{string(column.AppendRowKey(nil, actions, row)), probability})
	}
	for s, choices := range p.choices {
		slices.SortFunc(choices, compareActions)
		total := 0.0
		for i, choice := range choices {
			if total += choice.Probability; i > 0 && choice.Action == choices[i-1].Action {
				return nil, fault.Data("the policy %s has an action twice in the state %s", t.Location, column.RowText(states, firstRows[s]))
			}
		}
		if math.Abs(total-1) > tolerance {
			return nil, fault.Data("the policy %s: the probabilities in the state %s add up to %.6g, not 1", t.Location, column.RowText(states, firstRows[s]), total)
		}
	}
	p.Digest = fmt.Sprintf("%016x", digest)
	return p, nil
}

func compareActions(a, b Choice) int { return strings.Compare(a.Action, b.Action) }

// Choices returns the actions of a state in order, or nil if the policy lacks the state.
func (p *Policy) Choices(state []byte) []Choice {
	if s := p.states.Find(state); s >= 0 {
		return p.choices[s]
	}
	return nil
}

// Probability returns the probability of an action, and whether the policy has the state.
func (p *Policy) Probability(state, action []byte) (probability float64, known bool) {
	choices := p.Choices(state)
	if i, found := slices.BinarySearchFunc(choices, Choice{Action: string(action)}, compareActions); found {
		return choices[i].Probability, true
	}
	return 0, choices != nil
}
