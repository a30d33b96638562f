// Package policy reads and makes policies: tables of states, actions and their probabilities.
package policy

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Probability is the name of the last column of a policy.
const Probability = "probability"

// Table is a policy as its file has it.
type Table struct {
	Location string
	File     *parquetio.Table
	// Memory is about the most bytes that it takes, with the Policy that it is bound to.
	Memory int64
	// FollowsLog says that the policy is the logged one in the states that it lacks, as one of improve is.
	FollowsLog bool
	columns    []*column.Vector
}

// Load reads a policy into memory, for a job that has that many bytes in all.
func Load(ctx context.Context, store storage.Store, location string, memory int64) (*Table, error) {
	file, err := parquetio.Locate(ctx, store, location)
	if err != nil {
		return nil, err
	}
	t := &Table{Location: location, File: file, columns: column.New(column.Types(file.Fields)...)}
	probabilities := t.index(Probability)
	var size footprint
	err = file.Scan(ctx, file.All(), func(_ int, columns []*column.Vector) error {
		size.add(columns, probabilities)
		if size.jobMemory() > memory { // the rest is only measured, for the message
			return nil
		}
		for i, v := range columns {
			t.columns[i].Append(v)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if size.jobMemory() > memory {
		return nil, size.tooLarge(location, memory)
	}
	t.Memory = size.bytes()
	return t, nil
}

// Fields lists the columns.
func (t *Table) Fields() []column.Field { return t.File.Fields }

// index returns the place of a column, or -1.
func (t *Table) index(name string) int { return slices.Index(column.Names(t.File.Fields), name) }

// Actions names the columns that are not the state's or the probability.
func (t *Table) Actions(state []column.Field) ([]string, error) {
	known := append(column.Names(state), Probability)
	for _, name := range known {
		if _, err := t.column(column.Field{Name: name}); err != nil {
			return nil, err
		}
	}
	// pandas adds its index as a column.
	actions := slices.DeleteFunc(column.Names(t.File.Fields), func(name string) bool {
		return slices.Contains(known, name) || strings.HasPrefix(name, "__index_level_")
	})
	if len(actions) == 0 {
		return nil, fault.Usage("the policy %s has no action column", t.Location)
	}
	return actions, nil
}

// column returns a column as the field's type, if that has one, with nulls for values that the type cannot hold.
func (t *Table) column(f column.Field) (*column.Vector, error) {
	i := t.index(f.Name)
	if i < 0 {
		return nil, fault.Usage("the policy %s has no column %q; it needs the state columns, the action columns and %s, and has %s",
			t.Location, f.Name, Probability, strings.Join(column.Names(t.File.Fields), ", "))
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
		return nil, fault.Data("column %s is %v in the policy %s, and %v in the log; write the policy with the log's type", f.Name, v.Type, t.Location, f.Type)
	}
	if v.Type.IsBytes() && f.Type.Is(column.Text) {
		return v, nil
	}
	if f.Name != Probability && column.DifferInWidth(v.Type, f.Type) {
		v, ok = inWidth(v, f.Type)
		if !ok {
			return nil, fault.Data("column %s is float32 in the policy %s, and float64 in the log, where the same numbers are not equal; give them one type", f.Name, t.Location)
		}
	}
	return (&column.Caster{To: f.Type, OrNull: true}).Cast(v)
}

// FitsSingles reports whether every float of a column is also a float32. It is true of any other column.
func (t *Table) FitsSingles(name string) bool {
	i := t.index(name)
	if i < 0 || t.File.Fields[i].Type.Kind != column.Float {
		return true
	}
	v := t.columns[i]
	for v.Type.Depth > 0 {
		v = v.Elems
	}
	return !slices.ContainsFunc(v.Floats(), func(f float64) bool { return float64(float32(f)) != f })
}

// inWidth rounds floats to the log's. It reports false where they would have to be widened, as a float32 of 0.1 could then be either of two.
func inWidth(v *column.Vector, to column.Type) (_ *column.Vector, ok bool) {
	out := *v
	out.Type = to
	if to.Depth > 0 {
		out.Elems, ok = inWidth(v.Elems, to.Elem())
		return &out, ok
	}
	out.Words = slices.Clone(v.Words)
	for i, f := range v.Floats() {
		printed, _ := strconv.ParseFloat(v.Text(i), 64)
		if to.Bits == 64 && printed != f {
			return nil, false
		}
		out.Floats()[i] = float64(float32(f))
	}
	return &out, true
}
