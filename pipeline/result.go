package pipeline

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// Result is a table and the account of the job that made it. Close it to free its spill space.
type Result struct {
	Summary Summary
	// Table has the columns of the result file, and its header.
	Table *sink.Table
	spill *spill.Store
}

// Summary is the account of a job, as --json prints it.
type Summary struct {
	Output   string   `json:"output,omitempty"`
	Settings Settings `json:"settings"`
	// The counts cover the whole result. After Update they cover that update, and Total has the whole.
	sink.Summary
	Total *sink.Summary `json:"total,omitempty"`
	// Partial says that open episodes were carried, and are not in the table.
	Partial bool `json:"partial"`
	// UpToDate says that Update found nothing new, and wrote nothing.
	UpToDate bool `json:"up_to_date,omitempty"`
	// Shuffled says that all rows had to be grouped by episode first.
	Shuffled     bool     `json:"shuffled"`
	BytesRead    int64    `json:"bytes_read"`
	BytesWritten int64    `json:"bytes_written"`
	BytesSpilled int64    `json:"bytes_spilled"`
	Seconds      float64  `json:"seconds"`
	Notes        []string `json:"notes,omitempty"`
}

func (j *job) summary(counts sink.Summary) Summary {
	return Summary{Output: j.opts.Output, Settings: j.header.Settings, Summary: counts, Partial: j.header.Partial, Notes: j.notes,
		BytesRead: j.store.read.Load(), BytesWritten: j.store.written.Load(), Seconds: time.Since(j.started).Seconds()}
}

// Open reads the footer of a stored result or policy.
func Open(ctx context.Context, location string, resources Resources) (*Result, error) {
	stored, err := sink.Open(ctx, resources.Store(), location)
	if err != nil {
		return nil, err
	}
	h := stored.Header
	return &Result{Summary: Summary{Output: location, Settings: h.Settings, Summary: h.Summary, Partial: h.Partial}, Table: &stored.Table}, nil
}

// Records streams the table in order of key. Use one reader at a time, and release it before Close.
func (r *Result) Records(ctx context.Context) array.RecordReader {
	return arrowio.NewReader(r.Table.Fields, func(use func([]*column.Vector) error) error { return r.Table.Scan(ctx, use) })
}

// Close frees the result. A stored one stays.
func (r *Result) Close() {
	if r.spill != nil {
		r.spill.Close()
	}
}
