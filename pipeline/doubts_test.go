package pipeline_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/pipeline"
)

type scoredStep struct {
	Episode    int64   `parquet:"episode"`
	Step       int64   `parquet:"step"`
	State      int64   `parquet:"state"`
	Position   float64 `parquet:"position"`
	Name       string  `parquet:"name"`
	Reward     float64 `parquet:"reward"`
	Terminated bool    `parquet:"terminated"`
}

// scoredEpisodes returns episodes [from, to), each of that length.
func scoredEpisodes(from, to, length int64, reward func(episode, step int64) float64) (rows []scoredStep) {
	for e := from; e < to; e++ {
		for step := range length {
			rows = append(rows, scoredStep{e, step, step % 2, float64(e*length+step) / 1000, fmt.Sprint(e, "-", step), reward(e, step), step == length-1})
		}
	}
	return rows
}

func TestAnOutcomeOnEveryStepIsNotSummed(t *testing.T) {
	outcome := func(episode, _ int64) float64 { return float64(episode % 2) }
	sparse := func(episode, step int64) float64 { return float64(episode % 2 * (step / 2)) }
	cost := func(int64, int64) float64 { return -1 }
	for _, c := range []struct {
		name          string
		first, second []scoredStep
		named         string
		stops         bool
	}{
		{"an outcome, in too few episodes of each file", scoredEpisodes(0, 6, 3, outcome), scoredEpisodes(6, 12, 3, outcome), "", true},
		{"named", scoredEpisodes(0, 6, 3, outcome), scoredEpisodes(6, 12, 3, outcome), "reward", false},
		{"refuted by an earlier file", scoredEpisodes(0, 2, 3, sparse), scoredEpisodes(2, 30, 3, outcome), "", false},
		{"a cost for each step", scoredEpisodes(0, 20, 3, cost), scoredEpisodes(20, 40, 5, cost), "", false},
		{"episodes of one step", scoredEpisodes(0, 20, 1, outcome), scoredEpisodes(20, 40, 1, outcome), "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			files := []string{writeFile(t, filepath.Join(dir, "1.parquet"), c.first), writeFile(t, filepath.Join(dir, "2.parquet"), c.second)}
			do := func(command entryPoint, output string, partial bool, reward string, inputs ...string) error {
				opts := pipeline.Options{Inputs: inputs, Output: filepath.Join(dir, output), Partial: partial}
				opts.Reward = reward
				result, err := command(t.Context(), opts)
				if err == nil {
					result.Close()
				}
				return err
			}
			check(t, do(pipeline.Update, "nightly", false, c.named, files[0]))
			check(t, do(pipeline.Run, "a", true, c.named, files[0]))
			check(t, do(pipeline.Run, "b", true, c.named, files[1]))
			for route, err := range map[string]error{
				"run":    do(pipeline.Run, "whole", false, c.named, files...),
				"update": do(pipeline.Update, "nightly", false, "", files...),
				"merge":  do(pipeline.Merge, "merged", false, "", filepath.Join(dir, "a"), filepath.Join(dir, "b")),
			} {
				_, found := errors.AsType[*pipeline.FindingsError](err)
				if (err != nil) != c.stops || c.stops && (!found || !strings.Contains(err.Error(), "--outcome reward")) {
					t.Errorf("%s gave the error %v", route, err)
				}
			}
		})
	}
}

func TestNotes(t *testing.T) {
	reward := func(_, step int64) float64 { return float64(step) }
	even := scoredEpisodes(0, 50, 4, reward)
	withBot := append(scoredEpisodes(50, 51, 200, reward), even...)
	for _, c := range []struct {
		name         string
		rows         []scoredStep
		state, where string
		want         string
	}{
		{"a bot", withBot, "state", "", "one id holds 50% of the rows"},
		{"a bot that is removed", withBot, "state", "episode != 50", ""},
		{"long episodes", scoredEpisodes(0, 3, 200, reward), "state", "", ""},
		{"distinct floats", even, "state,position", "", "--state 'state,bin(position, 0.1)'"},
		{"distinct text", even, "name", "", "choose a coarser --state"},
		{"distinct ids", even, "episode,step", "", "choose a coarser --state"},
	} {
		t.Run(c.name, func(t *testing.T) {
			opts := pipeline.Options{Inputs: []string{writeFile(t, filepath.Join(t.TempDir(), "log.parquet"), c.rows)}}
			opts.State = []string{c.state}
			opts.Where = c.where
			result, err := pipeline.Run(t.Context(), opts)
			check(t, err)
			defer result.Close()
			notes := strings.Join(result.Summary.Notes, "\n")
			if !strings.Contains(notes, c.want) || c.want == "" && notes != "" {
				t.Errorf("got the notes %q, want %q", notes, c.want)
			}
		})
	}
}
