package pipeline_test

import (
	"path/filepath"
	"slices"
	"testing"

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
