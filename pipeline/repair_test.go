package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
)

// The audit undoes the first night for episode 0, and only then finds that the guess of whole episodes was wrong for episode 25.
func TestARepairSurvivesAWrongGuess(t *testing.T) {
	t.Parallel()
	const length = 3
	steps := episodesOf(30, length, func(s *step) { s.State, s.Reward = s.Episode%4, float64(s.Episode)+float64(s.Step) })
	episodes := func(from, to int) []step { return steps[from*length : to*length] }
	dir := t.TempDir()
	log := pipeline.Options{Inputs: []string{filepath.Join(dir, "log")}}
	nightly := log
	nightly.Output = filepath.Join(dir, "values.parquet")

	writeFile(t, filepath.Join(dir, "log", "1.parquet"), episodes(0, 20))
	tableOf(t)(pipeline.Update(t.Context(), nightly))
	writeFile(t, filepath.Join(dir, "log", "2.parquet"), slices.Concat(episodes(0, 1), episodes(20, 30), episodes(25, 26)))
	sameTable(t, "update", tableOf(t)(pipeline.Update(t.Context(), nightly)), tableOf(t)(pipeline.Run(t.Context(), log)))
}

// Each night one device reports the same day of 2036, which so becomes the log's last. Files expire after four nights.
func TestADateInTheFutureDoesNotAgeTheLog(t *testing.T) {
	t.Parallel()
	const nights, users, kept = 8, 50, 4
	all, listed := t.TempDir(), t.TempDir()
	nightly := pipeline.Options{Inputs: []string{listed}, Output: filepath.Join(t.TempDir(), "values.parquet")}
	nightly.Stream = []string{"user"}
	nightly.Idle = spec.Duration(30 * time.Minute)
	for night := 1; night <= nights; night++ {
		var text strings.Builder
		fmt.Fprintf(&text, "user,timestamp,state,reward\nphone%d,2036-02-07T06:00:00Z,0,1\n", night)
		for user := range users {
			fmt.Fprintf(&text, "user%d,2026-03-%02dT12:00:00Z,%d,%d\n", user, night, user%3, night)
		}
		for _, dir := range []string{all, listed} {
			check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(night, ".csv")), []byte(text.String()), 0o644))
		}
		check(t, os.RemoveAll(filepath.Join(listed, fmt.Sprint(night-kept, ".csv"))))
		tableOf(t)(pipeline.Update(t.Context(), nightly))
	}
	got := tableOf(t)(pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{nightly.Output}}))
	want := tableOf(t)(pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{all}, Settings: nightly.Settings}))
	for key, row := range want {
		if got[key].count != row.count || !near(got[key].value, row.value, 1e-12) {
			t.Errorf("state %s has %+v, want %+v", key, got[key], row)
		}
	}
}
