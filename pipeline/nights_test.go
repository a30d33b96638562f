package pipeline_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/pipeline"
)

// TestLateRowsAndWrongClocksCostFewNights has rows that are up to three days late, from 1970, and months ahead.
func TestLateRowsAndWrongClocksCostFewNights(t *testing.T) {
	const users, nights = 200, 40
	for _, grouping := range []string{"stream", "id"} {
		t.Run(grouping, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			opts := pipeline.Options{Inputs: []string{filepath.Join(dir, "log")}, Output: filepath.Join(dir, "values.parquet")}
			opts.Order, opts.State, opts.Reward = []string{"time"}, []string{"state"}, "reward"
			opts.Step, opts.Terminated, opts.Truncated, opts.KeepIDs = "none", "none", "none", pipeline.Duration(5*24*time.Hour)
			id := func(user, _ int64) int64 { return user }
			if grouping == "stream" {
				opts.Stream, opts.Idle = []string{"id"}, pipeline.Duration(messyIdle)
			} else {
				opts.Episode, opts.Terminated, opts.OnUnfinished = []string{"id"}, "terminated", "end"
				id = func(user, day int64) int64 { return day*1000 + user }
			}
			for day := range int64(nights) {
				rows := []messyRow{visit(id(0, day), -firstDay, 1, "1970", float64(day)), visit(id(users, day), day+20, 1, "ahead", 2)}
				for user := range int64(users) {
					rows = append(rows, visit(id(user, day), day, 12, "home", float64(user)))
					rows[len(rows)-1].Terminated = true
				}
				for late := int64(1); late <= min(3, day); late++ {
					rows = append(rows, visit(id(late, day-late), day-late, 11, "late", 3))
				}
				writeFile(t, filepath.Join(dir, "log", fmt.Sprint(day, ".parquet")), rows)
				result, err := pipeline.Update(t.Context(), opts)
				tableOf(t)(result, err)
				if scanned := result.Summary.Changes.RowsScanned; scanned > 8*users {
					t.Fatalf("night %d read %d rows: %+v", day, scanned, result.Summary.Changes)
				}
			}
			merged := tableOf(t)(pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{opts.Output}}))
			opts.Output, opts.KeepIDs = "", 0
			for key, want := range tableOf(t)(pipeline.Run(t.Context(), opts)) {
				if got := merged[key]; got.count != want.count || !near(got.value, want.value, 1e-9) {
					t.Errorf("%s has %+v, want %+v", key, got, want)
				}
			}
		})
	}
}
