package sink_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

var (
	store = storage.New(storage.Config{})
	// Two episodes with (Y, D) of (2, 1) and (10, 3).
	stats = reducer.Stats{Count: 4, Episodes: 2, Sum: 12, Weight: 4, Spread: 2, Cross: 2, Squares: 10}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write starts a result of one row, with two blocks of a kind of its own in the annex.
func write(t *testing.T, path string) *sink.Output {
	t.Helper()
	h := &sink.Header{Kind: sink.Values, Settings: spec.Settings{Gamma: new(1.0)}, Columns: []string{"_cross", "_squares"}}
	h.Key = []column.Field{{Name: "state", Type: column.String}}
	h.Summary.Keys = 1
	builder := sink.NewBuilder(h)
	check(t, builder.Add([]byte("home\x00\x00"), &stats))
	annex := &sink.Annex{Store: spill.NewStore(t.TempDir(), 1<<20)}
	check(t, annex.Add("own", 1, []byte("second")))
	check(t, annex.Add("own", 0, []byte("first")))
	out, err := sink.Create(t.Context(), store, path, sink.Values, false)
	check(t, err)
	t.Cleanup(out.Abort)
	scan := func(_ context.Context, use func([]*column.Vector) error) error { return use(builder.Columns()) }
	check(t, sink.WriteTable(t.Context(), out, &sink.Table{Header: h, Fields: h.Fields(), Scan: scan}, annex))
	return out
}

func TestAResultComesBackWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "values.parquet")
	out := write(t, path)
	if _, err := os.Stat(path); err == nil {
		t.Error("the result shows before its commit")
	}
	check(t, out.Commit())
	result, err := sink.OpenValues(t.Context(), store, path)
	check(t, err)

	var got []reducer.Stats
	check(t, result.EachRow(t.Context(), []column.Type{column.String}, func(row *sink.Row) error {
		got = append(got, *row.Stats)
		return nil
	}))
	if len(got) != 1 || got[0].Value() != 3 || got[0].Count != 4 || math.Abs(got[0].Spread-2) > 1e-12 || got[0].Cross != 2 || got[0].Squares != 10 {
		t.Errorf("got %+v, want %+v", got, stats)
	}
	var blocks []string
	check(t, result.ReadKind(t.Context(), "own", func(data []byte) error {
		blocks = append(blocks, string(data))
		return nil
	}))
	if !slices.Equal(blocks, []string{"first", "second"}) {
		t.Errorf("got the blocks %q", blocks)
	}
}

func TestAnOutputReplacesOnlyItsOwnKind(t *testing.T) {
	result, foreign := filepath.Join(t.TempDir(), "values.parquet"), filepath.Join(t.TempDir(), "notes.txt")
	check(t, write(t, result).Commit())
	check(t, write(t, result).Commit())
	check(t, os.WriteFile(foreign, []byte("notes"), 0o644))
	for _, c := range []struct {
		path, kind string
		nightly    bool
	}{{result, sink.Policy, false}, {result, sink.Values, true}, {foreign, sink.Values, false}} {
		if _, err := sink.Create(t.Context(), store, c.path, c.kind, c.nightly); !errors.Is(err, fault.ErrUsage) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
