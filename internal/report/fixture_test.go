package report

import (
	"context"
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

var (
	store   = storage.New(storage.Config{})
	null    = math.NaN()
	inf     = math.Inf(1)
	textKey = []column.Field{{Name: "state", Type: column.String}}
	intKey  = []column.Field{{Name: "state", Type: column.Int64}}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// row is a row of a made-up result. Its key is a value, or a []any of several.
type row struct {
	key           any
	value, stdErr float64
	episodes      int64
}

// save writes a result of rows that are in order of key, and returns its path.
func save(t *testing.T, key []column.Field, rows ...row) string {
	t.Helper()
	h := &sink.Header{Kind: sink.Values, Key: key, Settings: sink.Settings{Gamma: new(1.0), Visit: sink.FirstVisit, Method: sink.MonteCarlo}}
	h.Summary.Keys = int64(len(rows))
	h.Summary.Returns.Add(-1)
	h.Summary.Returns.Add(1)
	builder, means, stdErrs := sink.NewBuilder(h), &column.Vector{Type: column.Float64}, &column.Vector{Type: column.Float64}
	for _, r := range rows {
		values, ok := r.key.([]any)
		if !ok {
			values = []any{r.key}
		}
		parts := column.New(column.Types(key)...)
		for i, part := range parts {
			check(t, part.AppendGo(values[i]))
		}
		check(t, builder.Add(column.AppendRowKey(nil, parts, 0), &reducer.Stats{Count: r.episodes, Episodes: r.episodes}))
		means.AppendFloat(r.value)
		stdErrs.AppendFloat(r.stdErr)
	}
	builder.Columns[len(key)+sink.Value], builder.Columns[len(key)+sink.StdErr] = means, stdErrs
	path, fields := filepath.Join(t.TempDir(), "values.parquet"), h.Fields()
	fields[len(key)+sink.Value].Nullable = true // as it is under importance sampling
	check(t, sink.Save(t.Context(), store, path, &sink.Table{Header: h, Fields: fields,
		Scan: func(_ context.Context, use func([]*column.Vector) error) error { return use(builder.Columns) }}))
	return path
}

// play adds a log to a folder, and returns the log's path.
func play(t *testing.T, dir string, opts simulate.Options) string {
	t.Helper()
	opts.Dir, opts.MaxSteps = dir, 1000
	summary, err := simulate.Run(t.Context(), store, opts)
	check(t, err)
	return summary.Output
}

// run computes a result, and returns its path.
func run(t *testing.T, settings sink.Settings, inputs ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.parquet")
	result, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: inputs, Output: path, Settings: settings})
	check(t, err)
	result.Close()
	return path
}

// open makes the page of a result, and its HTML. The baseline may be "".
func open(t *testing.T, path, baselinePath string) (*page, string) {
	t.Helper()
	result, err := sink.OpenValues(t.Context(), store, path)
	check(t, err)
	var baseline *sink.Result
	if baselinePath != "" {
		baseline, err = sink.OpenValues(t.Context(), store, baselinePath)
		check(t, err)
	}
	p, err := newPage(t.Context(), result, baseline)
	check(t, err)
	var html strings.Builder
	check(t, p.render(&html))
	// The last is what html/template writes for a value that it distrusts.
	for _, flaw := range []string{"NaN%", ">NaN", "ZgotmplZ"} {
		if strings.Contains(html.String(), flaw) {
			t.Errorf("the page holds %q", flaw)
		}
	}
	return p, html.String()
}

func says(t *testing.T, html string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(html, phrase) {
			t.Errorf("the page does not say %q", phrase)
		}
	}
}

func names(l list) (keys []string) {
	for _, s := range l.States {
		keys = append(keys, strings.Join(keyParts(l.Key, s.key), " "))
	}
	return keys
}
