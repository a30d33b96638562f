// Package resulttest makes results for the tests of what reads them.
package resulttest

import (
	"context"
	"math"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// Store reads and writes the disk.
var Store = storage.New(storage.Config{})

// Keys of one part.
var (
	TextKey = []column.Field{{Name: "state", Type: column.String}}
	IntKey  = []column.Field{{Name: "state", Type: column.Int64}}
)

// Row is a row of a made-up result.
type Row struct {
	key           []any
	value, stdErr float64
	episodes      int64
}

// NewRow takes a value as the key, or a []any of several. A NaN stands for a null.
func NewRow(key any, value, stdErr float64, episodes int64) Row {
	parts, isComposite := key.([]any)
	if !isComposite {
		parts = []any{key}
	}
	return Row{parts, value, stdErr, episodes}
}

// Header describes a first-visit result with that key.
func Header(key ...column.Field) *sink.Header {
	h := &sink.Header{Kind: sink.Values, Settings: spec.Settings{Gamma: new(1.0), Visit: spec.FirstVisit, Method: spec.MonteCarlo}}
	h.Key = key
	return h
}

// Save writes a result of rows that are in order of key, and returns its path. Its returns reach 1 beyond its values.
func Save(t testing.TB, h *sink.Header, rows ...Row) string {
	t.Helper()
	h.Summary.Keys = int64(len(rows))
	for _, r := range rows {
		h.Summary.Returns.Add(r.value - 1)
		h.Summary.Returns.Add(r.value + 1)
		metric := ""
		if h.Labels > 0 && h.Key[0].Name == "metric" {
			metric = r.key[0].(string)
		}
		h.Widen(metric, interval.Empty().With(r.value-1).With(r.value+1))
	}
	builder := sink.NewBuilder(h)
	figures := column.New(column.Float64, column.Float64)
	for _, r := range rows {
		parts := column.New(column.Types(h.Key)...)
		for i, part := range parts {
			Check(t, part.AppendGo(r.key[i]))
		}
		Check(t, builder.Add(column.AppendRowKey(nil, parts, 0), &reducer.Stats{Count: r.episodes, Episodes: r.episodes}))
		figures[0].AppendFloat(r.value)
		figures[1].AppendFloat(r.stdErr)
	}
	builder.Columns()[len(h.Key)+sink.Value] = figures[0]
	builder.Columns()[len(h.Key)+sink.StdErr] = figures[1]
	table := &sink.Table{Header: h, Fields: h.Fields()}
	table.Fields[len(h.Key)+sink.Value].Nullable = true // as it is under importance sampling
	table.Scan = func(_ context.Context, use func([]*column.Vector) error) error { return use(builder.Columns()) }
	path := filepath.Join(t.TempDir(), "values.parquet")
	Check(t, sink.Save(t.Context(), Store, path, table))
	return path
}

// Play adds a log to a folder, and returns the log's path.
func Play(t testing.TB, dir string, opts simulate.Options) string {
	t.Helper()
	opts.Dir = dir
	opts.MaxSteps = 1000
	summary, err := simulate.Run(t.Context(), Store, opts)
	Check(t, err)
	return summary.Output
}

// Run computes a result, and returns its path.
func Run(t testing.TB, settings spec.Settings, inputs ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.parquet")
	result, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: inputs, Output: path, Settings: settings})
	Check(t, err)
	result.Close()
	return path
}

// Check stops the test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless two values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Near fails the test unless two numbers are within a tolerance.
func Near(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
