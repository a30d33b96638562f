package reader

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// Copier reads a log again in input order, for the id and further columns of chosen steps. It serves one Cursor at a time.
type Copier struct {
	// ID and Copied describe the columns of a step. They leave out those that the key has already.
	ID, Copied []column.Field

	// layout reads only what the formulas need. Those are the id's, and then the copied ones.
	layout   *Layout
	formulas []*formula.Formula
	// scanner is nil unless rows hold lists that are copied, whose elements must be matched with steps.
	scanner          *Scanner
	taskRows, window int64
}

// NewCopier takes the columns to copy as --copy gives them, and the bounds that Plan takes.
func (y *Layout) NewCopier(names []string, taskRows, window int64) (*Copier, error) {
	own := *y
	own.columns = nil
	copier := &Copier{layout: &own, taskRows: taskRows, window: window}
	c := own.newCompiler(y.log.Fields)
	have := slices.Concat(c.terms("state", y.Roles.State), c.terms("action", y.Roles.Action))
	add := func(role string, lists []string) (fields []column.Field) {
		for _, term := range y.terms(role, lists) {
			if slices.Contains(have, term) {
				continue
			}
			have = append(have, term)
			if role == "copy" {
				term.Name = y.log.fullName(role, term)
			}
			f := c.formula(role, term.Source)
			if f != nil {
				copier.formulas = append(copier.formulas, f)
				fields = append(fields, column.Field{Name: term.Name, Type: f.Type})
			}
		}
		return fields
	}
	copier.ID = slices.Concat(add("stream", y.Roles.Stream), add("episode", y.Roles.Episode))
	copier.Copied = add("copy", names)
	if c.err != nil {
		return nil, c.err
	}
	if len(copier.formulas) > 0 && !y.log.Rereadable() {
		return nil, fault.Usage("annotate reads the log twice, and the records do not fit in memory; raise Memory, or write them to a file")
	}
	for i, f := range copier.Copied {
		if y.Lists && f.Type.Depth > 0 {
			copier.Copied[i].Type = f.Type.Elem()
		}
	}
	if y.Lists && len(y.listsOf(copier.formulas[len(copier.ID):]...)) > 0 {
		scanner, err := y.NewScanner()
		if err != nil {
			return nil, err
		}
		copier.scanner = scanner
		c.inputs = append(c.inputs, y.columns...)
	}
	own.columns = sortedSet(c.inputs)
	return copier, nil
}

// Cursor goes forward through the chunks of a log.
type Cursor struct {
	*Copier
	next func() (chunk, error, bool)
	stop func()

	// chunk is the current one, and end refers to the row after it.
	chunk chunk
	end   uint64
	// values has the result of each formula for the chunk, once Take has needed it.
	values []*column.Vector

	rows, places, elements []int32
	flat, picked           []column.Vector
	out                    []*column.Vector
}

// Open returns a cursor before the first row. It must be closed.
func (c *Copier) Open(ctx context.Context) *Cursor {
	count := len(c.formulas)
	r := &Cursor{Copier: c, flat: make([]column.Vector, count), picked: make([]column.Vector, count), out: make([]*column.Vector, count)}
	r.next, r.stop = iter.Pull2(c.layout.chunks(ctx, c.taskRows, c.window))
	return r
}

// Close ends the reading.
func (r *Cursor) Close() { r.stop() }

// Seek goes on to the chunk that holds a row, and returns how many rows that has from there on.
func (r *Cursor) Seek(ref uint64) (rows uint64, err error) {
	if len(r.formulas) == 0 {
		return math.MaxInt32, nil
	}
	for r.end <= ref {
		c, err, more := r.next()
		if err != nil {
			return 0, err
		}
		if !more {
			return 0, fault.Data("the log has fewer rows than when it was first read; annotate a log that does not change")
		}
		r.chunk = c
		r.end = episode.NewRowRef(c.object.Number, c.first+int64(c.rows))
		r.values = r.values[:0]
	}
	return r.end - ref, nil
}

// Take returns the columns of steps of the current chunk, given by their rows, counted from 1, and their numbers.
// They have no dictionaries, and are valid until the next call.
func (r *Cursor) Take(rows []int64, steps []uint64) (id, copied []*column.Vector, err error) {
	if len(r.formulas) == 0 {
		return nil, nil, nil
	}
	if len(r.values) == 0 {
		if err := r.evaluate(); err != nil {
			return nil, nil, err
		}
	}
	r.rows = column.Resize(r.rows, len(rows))
	for i, row := range rows {
		r.rows[i] = int32(row - 1 - r.chunk.first)
	}
	if r.scanner != nil {
		r.findPlaces(steps)
	}
	for i := range r.formulas {
		if err := r.pick(i); err != nil {
			return nil, nil, err
		}
	}
	return r.out[:len(r.ID)], r.out[len(r.ID):], nil
}

func (r *Cursor) evaluate() error {
	rows := r.chunk
	if r.scanner != nil {
		if err := r.scanner.build(rows); err != nil {
			return err
		}
		rows = r.scanner.withStepList(rows)
	}
	r.values = appendValues(r.values, r.formulas, rows.eval)
	return nil
}

// findPlaces finds where each step lies in the lists of its row.
func (r *Cursor) findPlaces(steps []uint64) {
	s := r.scanner
	r.places = column.Resize(r.places, len(steps))
	run := 0
	// places is made only for a row whose steps do not count up.
	var places map[uint64]int32
	for i, step := range steps {
		for s.IDRows[run] < r.rows[i] {
			run++
			places = nil
		}
		from, to := s.batch.Start(run), s.batch.Start(run+1)
		numbers := s.batch.Words[episode.Step][from:to]
		flags := s.flags[from:to]
		at := step - numbers[0]
		if at < uint64(len(numbers)) && numbers[at] == step && flags[at]&episode.Filtered == 0 {
			r.places[i] = int32(at)
			continue
		}
		if places == nil {
			places = map[uint64]int32{}
			for at, number := range slices.Backward(numbers) {
				if flags[at]&episode.Filtered == 0 {
					places[number] = int32(at)
				}
			}
		}
		r.places[i] = places[step]
	}
}

// pick sets the column of formula i.
func (r *Cursor) pick(i int) error {
	values := r.values[i]
	at := r.rows
	failures := r.formulas[i].Failures()
	for n := 0; failures != nil && n < len(at); n++ {
		failure := failures[at[n]]
		if failure != nil {
			return r.fail(at[n], "--copy fails: %w", failure)
		}
	}
	copied := i - len(r.ID)
	if copied >= 0 && r.Copied[copied].Type != values.Type {
		if err := r.findElements(values, r.Copied[copied].Name); err != nil {
			return err
		}
		lists, _ := values.At(0)
		values = lists.Elems
		at = r.elements
	}
	r.picked[i].Take(values, at)
	r.out[i] = r.picked[i].Flat(&r.flat[i])
	return nil
}

// findElements finds each step among the elements of a column of lists. A null list stands for nulls.
func (r *Cursor) findElements(values *column.Vector, name string) error {
	s := r.scanner
	r.elements = column.Resize(r.elements, len(r.rows))
	run := 0
	for i, row := range r.rows {
		for s.IDRows[run] < row {
			run++
		}
		lists, at := values.At(int(row))
		from, to := lists.Bounds(at)
		end := s.batch.Start(run + 1)
		steps := end - s.batch.Start(run) - int(column.Bit(s.flags[end-1]&episode.Final != 0))
		switch {
		case lists.IsNull(at):
			r.elements[i] = -1
		case to-from != steps && to-from != steps+1:
			return r.fail(row, "--copy gives each step its element of a list, but %s has %d for %s; leave it out", name, to-from, fault.Count(int64(steps), "step"))
		default:
			r.elements[i] = int32(from) + r.places[i]
		}
	}
	return nil
}

func (r *Cursor) fail(row int32, format string, args ...any) error {
	return fault.Data("%s row %d: "+format, slices.Concat([]any{r.chunk.object.Path, r.chunk.first + int64(row) + 1}, args)...)
}
