package reader

import (
	"context"
	"errors"
	"io"
	"iter"
	"reflect"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// The least that one read of a column fetches.
const (
	localReadAhead  = 32 << 10
	remoteReadAhead = 4 << 20
)

// chunk is consecutive rows of an object, in the log's columns. It is valid until the next is read.
type chunk struct {
	object *Object
	// first is the number in the object of the first row.
	first   int64
	rows    int
	columns []*column.Vector
}

func (c *chunk) eval(f *formula.Formula) *column.Vector { return f.Eval(c.rows, c.columns) }

// evaluator gives the value of a formula for the rows in hand.
type evaluator func(*formula.Formula) *column.Vector

func appendValues(dst []*column.Vector, formulas []*formula.Formula, eval evaluator) []*column.Vector {
	for _, f := range formulas {
		dst = append(dst, eval(f))
	}
	return dst
}

var errStopped = errors.New("no more rows are wanted")

// chunks reads the log in input order, on one goroutine. It takes the bounds that Plan does.
// Of records that can be read only once it yields just the first task, and leaves the rest for the pass.
func (y *Layout) chunks(ctx context.Context, taskRows, window int64) iter.Seq2[chunk, error] {
	return func(yield func(chunk, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		plan := y.Plan(1, taskRows, window)
		defer plan.Wait()
		defer cancel()
		source := newColumnReader(y)
		for task := range plan.Tasks(ctx) {
			err := source.scanTask(ctx, task, func(c chunk) error {
				if !yield(c, nil) {
					return errStopped
				}
				return nil
			})
			if err != nil && !errors.Is(err, errStopped) {
				yield(chunk{}, err)
			}
			if err != nil || !y.log.Rereadable() {
				return
			}
		}
	}
}

// columnReader reads splits of any format as the log's columns, in the log's types.
type columnReader struct {
	layout *Layout
	// decoders has one for each type of Source.
	decoders map[reflect.Type]Decoder
	buffer   []byte

	// These follow the log's fields. A column that an object lacks has a constant.
	columns   []*column.Vector
	casters   []column.Caster
	constants []*column.Vector
	repeated  []column.Vector
}

func newColumnReader(y *Layout) *columnReader {
	n := len(y.log.Fields)
	r := &columnReader{layout: y, decoders: map[reflect.Type]Decoder{}, columns: make([]*column.Vector, n), casters: make([]column.Caster, n),
		constants: make([]*column.Vector, n), repeated: make([]column.Vector, n)}
	for i, f := range y.log.Fields {
		r.casters[i].To = f.Type
	}
	return r
}

// scanTask waits until a task has been fetched, and gives use its chunks in turn.
func (r *columnReader) scanTask(ctx context.Context, t *Task, use func(chunk) error) error {
	if t.freeRows != nil {
		defer t.freeRows()
	}
	if t.fetched != nil {
		select {
		case <-t.fetched:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if t.err != nil {
		return t.err
	}
	for i := range t.splits {
		if err := r.scan(ctx, &t.splits[i], use); err != nil {
			return err
		}
	}
	t.release()
	return nil
}

// scan gives use each chunk of a split.
func (r *columnReader) scan(ctx context.Context, s *split, use func(chunk) error) error {
	o := s.object
	log := r.layout.log
	for _, c := range r.layout.columns {
		r.constants[c] = nil
		if o.field(log.Fields[c].Name) < 0 {
			r.constants[c], _ = o.pathValue(log.Fields[c])
		}
	}
	// An error of use is not the object's, and must not be blamed on it.
	var useErr error
	err := o.read(ctx, log.store, s.ranges, func(file io.ReaderAt) error {
		return r.decode(s, file, func(firstRow int64, rows int, decoded []*column.Vector) error {
			if err := r.conform(rows, decoded, firstRow == 0); err != nil {
				return err
			}
			useErr = ctx.Err()
			if useErr == nil {
				useErr = use(chunk{o, firstRow, rows, r.columns})
			}
			return useErr
		})
	})
	if useErr != nil {
		return useErr
	}
	return err
}

func (r *columnReader) decode(s *split, file io.ReaderAt, use BatchFunc) error {
	source := s.object.source
	read := Read{Source: source, Columns: r.layout.columnsIn(s.object), Splits: s.splits, File: file, ReadAhead: localReadAhead}
	remote := storage.Remote(s.object.URL)
	switch {
	case remote && s.ranges == nil:
		read.ReadAhead = remoteReadAhead
	case !remote && haveSmallExtents(s.splits):
		r.buffer = r.buffer[:0]
		ranges := cover(s.splits, &r.buffer)
		for _, span := range ranges {
			if _, err := file.ReadAt(span.data, span.offset); err != nil {
				return err
			}
		}
		read.File = cachedFile{file, ranges}
	}
	format := reflect.TypeOf(source)
	if r.decoders[format] == nil {
		r.decoders[format] = source.NewDecoder()
	}
	return r.decoders[format].Decode(read, use)
}

// conform sets the columns from those that were decoded, which come in the same order.
func (r *columnReader) conform(rows int, decoded []*column.Vector, atStart bool) (err error) {
	for _, c := range r.layout.columns {
		if r.constants[c] != nil {
			r.repeated[c].Repeat(r.constants[c], rows)
			r.columns[c] = &r.repeated[c]
			continue
		}
		name := r.layout.log.Fields[c].Name
		if atStart {
			if err := checkNotPickled(name, decoded[0]); err != nil {
				return err
			}
		}
		r.columns[c], err = r.casters[c].Cast(decoded[0])
		if err != nil {
			return fault.Data("column %s: %w, which it must take to go with %s", name, err, r.layout.log.widest[name].Path)
		}
		decoded = decoded[1:]
	}
	return nil
}
