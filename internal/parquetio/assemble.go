package parquetio

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// maxListValues bounds the elements of one batch of rows, and so of one row.
const maxListValues = 1 << 28

// assembler makes rows from the levels and values of a column's pages.
type assembler struct {
	pages
	// Lists are copied out, as a row may run over several pages.
	entries    int
	rowStarts  []int
	reps, defs []int32
	elems      column.Vector
	flattened  column.Vector

	levels []column.Vector
	spread column.Vector
	places []int32
}

// rows returns the next n rows. Unless they are lists, the current page must hold them.
func (a *assembler) rows(n int) (*column.Vector, error) {
	if len(a.leaf.lists) > 0 {
		return a.listRows(n)
	}
	values, err := a.take(n)
	if err != nil || values.Len() == n {
		return values, err
	}
	return a.withNulls(values, a.def, 0), nil
}

// withNulls spreads values over the entries whose level is at least floor.
func (a *assembler) withNulls(values *column.Vector, defs []int32, floor int32) *column.Vector {
	a.places = column.Resize(a.places, len(defs))
	places := a.places
	maxDef := int32(a.leaf.maxDef)
	var next, n int32
	for _, level := range defs { // with no branch, as nulls cannot be predicted
		defined := int32(column.Bit(level == maxDef))
		places[n] = next | (defined - 1)
		next += defined
		n += int32(column.Bit(level >= floor))
	}
	a.places = places[:n]
	a.spread.Take(values, a.places)
	return &a.spread
}

// listRows returns the next n rows of a column of lists.
func (a *assembler) listRows(n int) (*column.Vector, error) {
	a.entries = 0
	a.rowStarts = a.rowStarts[:0]
	a.reps = a.reps[:0]
	a.defs = a.defs[:0]
	index := a.elems.Index[:0]
	a.elems.Reset(a.leaf.value)
	a.elems.Index = index
	for a.at < a.count || a.unread > 0 {
		if a.at == a.count {
			if _, err := a.next(0); err != nil {
				return nil, err
			}
		}
		rows := min(n-len(a.rowStarts), len(a.starts))
		for _, start := range a.starts[:rows] {
			a.rowStarts = append(a.rowStarts, a.entries+int(start)-a.at)
		}
		end := a.count
		a.starts = a.starts[rows:]
		if len(a.starts) > 0 {
			end = int(a.starts[0])
		}
		if err := a.collect(end); err != nil {
			return nil, err
		}
		if end < a.count {
			break
		}
	}
	if len(a.rowStarts) < n || a.rowStarts[0] != 0 {
		return nil, damaged("a column of lists has too few rows")
	}
	if len(a.leaf.lists) > 1 || a.elems.Len() < a.entries {
		return a.nest()
	}
	// With no list empty and nothing null, the rows' starts say it all.
	a.spread.Size(a.leaf.value.List(), n)
	a.spread.Elems = &a.elems
	a.rowStarts = append(a.rowStarts, a.entries)
	for i := range a.spread.Words {
		a.spread.Words[i] = column.Span(a.rowStarts[i], a.rowStarts[i+1])
	}
	return &a.spread, nil
}

// padDefs writes out the levels that collect has left implied.
func (a *assembler) padDefs() {
	start := len(a.defs)
	a.defs = slices.Grow(a.defs, a.entries-start)[:a.entries]
	column.Fill(a.defs[start:], int32(a.leaf.maxDef), a.entries-start)
}

// collect copies the page's entries up to end, and keeps their dictionary while all share it.
func (a *assembler) collect(end int) error {
	entries := end - a.at
	values, err := a.take(entries)
	if err != nil {
		return err
	}
	a.reps = append(a.reps, a.rep...)
	if a.def != nil {
		a.padDefs()
		a.defs = append(a.defs, a.def...)
	}
	a.entries += entries
	switch {
	case values.Len() == 0:
	case a.entries > maxListValues || len(a.elems.Data) > maxPageSize:
		err = fault.Data("a row is over the limit of 1 GiB or %d list elements", maxListValues)
	case values.Dict != nil && (a.elems.Len() == 0 || a.elems.Dict != nil):
		a.elems.Dict = values.Dict
		a.elems.Index = append(a.elems.Index, values.Index...)
	default:
		if a.elems.Dict != nil {
			a.flattened.Reset(a.leaf.value)
			a.flattened.Append(&a.elems)
			a.elems, a.flattened = a.flattened, a.elems
		}
		a.elems.Append(values)
	}
	return err
}

// nest builds the lists around the collected values, from the innermost out.
func (a *assembler) nest() (*column.Vector, error) {
	lists := a.leaf.lists
	a.padDefs()
	if len(lists) == 1 {
		a.reps = column.Fill(a.reps, 1, a.entries)
		for _, start := range a.rowStarts {
			a.reps[start] = 0
		}
	}
	inner := &a.elems
	if inner.Len() < len(a.defs) {
		inner = a.withNulls(inner, a.defs, int32(lists[len(lists)-1])+1)
	}
	a.levels = column.Resize(a.levels, len(lists))
	for depth := len(lists) - 1; depth >= 0; depth-- {
		level := &a.levels[depth]
		*level = column.Vector{Type: inner.Type.List(), Words: level.Words[:0], Elems: inner}
		// A list exists here when the one around it is not empty.
		exists := int32(0)
		empty := int32(lists[depth])
		if depth > 0 {
			exists = int32(lists[depth-1]) + 1
		}
		elems := 0
		for i := 0; i < len(a.reps); {
			def := a.defs[i]
			start := elems
			elems += int(column.Bit(def > empty))
			for i++; i < len(a.reps) && int(a.reps[i]) > depth; i++ {
				elems += int(column.Bit(int(a.reps[i]) == depth+1))
			}
			if def >= empty {
				level.AppendWord(column.Span(start, elems))
			} else if def >= exists {
				level.AppendNull()
			}
		}
		if elems != inner.Len() {
			return nil, damaged("a column of lists has levels that contradict each other")
		}
		inner = level
	}
	return inner, nil
}
