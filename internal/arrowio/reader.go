package arrowio

import (
	"errors"
	"iter"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mcbatch/mcbatch/internal/column"
)

type recordReader struct {
	references atomic.Int64
	schema     *arrow.Schema
	next       func() ([]*column.Vector, bool)
	stop       func()
	record     arrow.Record
	err        error
}

var errReleased = errors.New("the reader was released")

// NewReader returns the batches of a scan as records.
func NewReader(fields []column.Field, scan func(use func([]*column.Vector) error) error) array.RecordReader {
	r := &recordReader{schema: schemaOf(fields)}
	r.references.Store(1)
	r.next, r.stop = iter.Pull(func(yield func([]*column.Vector) bool) {
		err := scan(func(columns []*column.Vector) error {
			if !yield(columns) {
				return errReleased
			}
			return nil
		})
		if !errors.Is(err, errReleased) {
			r.err = err
		}
	})
	return r
}

func (r *recordReader) Schema() *arrow.Schema { return r.schema }
func (r *recordReader) Record() arrow.Record  { return r.record }
func (r *recordReader) Err() error            { return r.err }
func (r *recordReader) Retain()               { r.references.Add(1) }

func (r *recordReader) Release() {
	if r.references.Add(-1) == 0 {
		r.stop()
		r.Next()
	}
}

func (r *recordReader) Next() bool {
	if r.record != nil {
		r.record.Release()
		r.record = nil
	}
	columns, ok := r.next()
	if ok {
		r.record = recordOf(r.schema, columns)
	}
	return ok
}
