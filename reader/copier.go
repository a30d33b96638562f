package reader

import (
	"context"
	"errors"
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
		for _, term := range own.newCompiler(y.log.Fields).terms(role, lists) { // whose refusal of a map is only for keys
			if slices.Contains(have, term) {
				continue
			}
			have = append(have, term)
			if role == "copy" {
				term.Name = y.log.fullName(role, term)
			}
			if f := c.formula(role, term.Source); f != nil {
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
	own.columns = slices.Compact(slices.Sorted(slices.Values(c.inputs)))
	return copier, nil
}

// Cursor goes forward through the batches of a log.
type Cursor struct {
	*Copier
	next func() (struct{}, bool)
	stop func()
	err  error

	// The current batch is rows [first, end) of an object, and has these columns.
	object     *Object
	first, end int64
	columns    []*column.Vector
	// values has the result of each formula for the batch, once Take has needed it.
	values []*column.Vector

	rows, places, elements []int32
	flat, picked           []column.Vector
	out                    []*column.Vector
}

var errStopped = errors.New("the cursor was closed")

// Open returns a cursor before the first row. It must be closed.
func (c *Copier) Open(ctx context.Context) *Cursor {
	count := len(c.formulas)
	r := &Cursor{Copier: c, flat: make([]column.Vector, count), picked: make([]column.Vector, count), out: make([]*column.Vector, count)}
	r.next, r.stop = iter.Pull(func(yield func(struct{}) bool) {
		r.err = c.scan(ctx, func(o *Object, first int64, rows int, columns []*column.Vector) error {
			r.object, r.first, r.end, r.columns = o, first, first+int64(rows), columns
			r.values = r.values[:0]
			if !yield(struct{}{}) {
				return errStopped
			}
			return nil
		})
	})
	return r
}

func (c *Copier) scan(ctx context.Context, use rowsFunc) error {
	ctx, cancel := context.WithCancel(ctx)
	plan := c.layout.Plan(1, c.taskRows, c.window)
	defer plan.Wait()
	defer cancel()
	source := newColumnReader(c.layout)
	for task := range plan.Tasks(ctx) {
		if err := source.scanTask(ctx, task, use); err != nil {
			return err
		}
	}
	return fault.Data("the log has fewer rows than when it was first read; annotate a log that does not change")
}

// Close ends the reading.
func (r *Cursor) Close() { r.stop() }

// Seek goes on to the batch that holds a row, and returns how many rows that has from there on.
func (r *Cursor) Seek(ref uint64) (rows uint64, err error) {
	if len(r.formulas) == 0 {
		return math.MaxInt32, nil
	}
	for r.object == nil || episode.NewRowRef(r.object.Number, r.end) <= ref {
		if _, more := r.next(); !more {
			return 0, r.err
		}
	}
	return episode.NewRowRef(r.object.Number, r.end) - ref, nil
}

// Take returns the columns of steps of the current batch, given by their rows, counted from 1, and their numbers.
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
		r.rows[i] = int32(row - 1 - r.first)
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
	n, columns := int(r.end-r.first), r.columns
	if s := r.scanner; s != nil {
		if err := s.build(r.object, r.first, n, columns); err != nil {
			return err
		}
		columns = s.computeStepList(n, columns)
	}
	r.values = evalAll(r.values, r.formulas, n, columns)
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
		numbers, flags := s.batch.Words[episode.Step][from:to], s.flags[from:to]
		if at := step - numbers[0]; at < uint64(len(numbers)) && numbers[at] == step && flags[at]&episode.Filtered == 0 {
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
	values, at := r.values[i], r.rows
	failures := r.formulas[i].Failures()
	for n := 0; failures != nil && n < len(at); n++ {
		if failure := failures[at[n]]; failure != nil {
			return r.fail(at[n], "--copy fails: %w", failure)
		}
	}
	if i < len(r.ID) {
		r.picked[i].Take(values, at)
		r.out[i] = r.picked[i].Flat(&r.flat[i])
		return nil
	}
	field := r.Copied[i-len(r.ID)]
	if field.Type != values.Type {
		if err := r.findElements(values, field.Name); err != nil {
			return err
		}
		lists, _ := values.At(0)
		values, at = lists.Elems, r.elements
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
		from, to := column.Bounds(lists.Words[at])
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
	return fault.Data("%s row %d: "+format, slices.Concat([]any{r.object.Path, r.first + int64(row) + 1}, args)...)
}
