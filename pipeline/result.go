package pipeline

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// Result is a table and the account of the job that made it. Close it to free its spill space.
type Result struct {
	Summary Summary
	// Table has the columns of the result file, and its header. It is nil after the dry run of a first update.
	Table *sink.Table
	// spill and overflow are nil for a stored result.
	spill    *spill.Store
	overflow *keys.Overflow
}

// Open reads the footer of a stored result or policy.
func Open(ctx context.Context, location string, resources Resources) (*Result, error) {
	stored, err := sink.Open(ctx, resources.Store(), location)
	if err != nil {
		return nil, err
	}
	h := stored.Header
	return &Result{Summary: Summary{Output: location, Settings: h.Settings, Summary: h.Summary, Details: h.Details, Partial: h.Partial}, Table: &stored.Table}, nil
}

// Records streams the table in order of key. Use one reader at a time, and release it before Close.
func (r *Result) Records(ctx context.Context) array.RecordReader {
	return arrowio.NewReader(r.Table.Fields, func(use func([]*column.Vector) error) error { return r.Table.Scan(ctx, use) })
}

// Close frees the result. A stored one stays.
func (r *Result) Close() {
	if r.spill != nil {
		r.spill.Close()
		r.overflow.Close()
	}
}
