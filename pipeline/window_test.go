package pipeline_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/pipeline"
)

// visit returns a row of a user, that many hours into a day.
func visit(user, day, hour int64, state string, reward float64) messyRow {
	return messyRow{ID: &user, Time: (firstDay+day)*dayMillis + hour*hourMillis, State: state, Reward: &reward}
}

// month writes a file a day, with a visit of each of 100 users, and returns options for the last five days.
func month(t *testing.T, more func(day int64) []messyRow) pipeline.Options {
	dir := t.TempDir()
	for day := range int64(30) {
		rows := more(day)
		for user := range int64(100) {
			rows = append(rows, visit(user, day, 12, "home", float64(day)))
		}
		writeFile(t, filepath.Join(dir, fmt.Sprint(day, ".parquet")), rows)
	}
	opts := pipeline.Options{Inputs: []string{dir}}
	opts.Stream, opts.Order, opts.State, opts.Reward = []string{"id"}, []string{"time"}, []string{"state"}, "reward"
	opts.Step, opts.Terminated, opts.Truncated = "none", "none", "none"
	opts.Idle, opts.Window = pipeline.Duration(messyIdle), pipeline.Duration(5*24*time.Hour)
	return opts
}

func TestAWindowSkipsOnlyWhatCannotMatter(t *testing.T) {
	for name, c := range map[string]struct {
		more func(day int64) []messyRow
		// read is the rows to read, and bot the value of the state of that name.
		read int64
		bot  float64
	}{
		"plain": {func(int64) []messyRow { return nil }, 800, 0},
		"a stray ahead of the clock": {func(day int64) []messyRow {
			return map[int64][]messyRow{3: {visit(7, 400, 0, "bot", 1)}}[day]
		}, 0, 0},
		"a few rows after midnight": {func(day int64) []messyRow {
			return map[int64][]messyRow{29: {visit(7, 30, 0, "bot", 1)}}[day]
		}, 701, 0},
		"an episode of thirty days": {func(day int64) (rows []messyRow) {
			for hour := range int64(12) {
				rows = append(rows, visit(-1, day, 2*hour, "bot", 1))
			}
			return rows
		}, 30 * 112, 30 * 12},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := pipeline.Run(t.Context(), month(t, c.more))
			got := tableOf(t)(result, err)
			if home := got["home"]; home.count != 500 || !near(home.value, 27, 1e-12) || got["bot"].value != c.bot {
				t.Errorf("got %+v", got)
			}
			if read := result.Summary.Rows.Read; c.read > 0 && read != c.read {
				t.Errorf("read %d rows, want %d", read, c.read)
			}
		})
	}
}

func TestAWindowThroughShards(t *testing.T) {
	opts := month(t, func(int64) []messyRow { return nil })
	want := tableOf(t)(pipeline.Run(t.Context(), opts))
	dir := t.TempDir()
	for i := range 3 {
		opts.Shard, opts.Output = pipeline.Shard{Index: i, Count: 3}, filepath.Join(dir, fmt.Sprint(i, ".parquet"))
		tableOf(t)(pipeline.Run(t.Context(), opts))
	}
	sameTable(t, "shards", tableOf(t)(pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{dir}})), want)
}
