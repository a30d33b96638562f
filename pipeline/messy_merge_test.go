package pipeline_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/pipeline"
)

// TestMessyLogsMergeOrStop cuts a messy log in time, and adds up a result for each piece.
// Partial results must give the table of one run. Finished ones must give it too, or be refused.
func TestMessyLogsMergeOrStop(t *testing.T) {
	for seed := *firstHistory; seed < *firstHistory+*histories; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m, dir := newMessyLog(rand.New(rand.NewPCG(seed, 16))), t.TempDir()
			s := &m.settings
			s.Alpha, s.Initial, s.Method = 0, 0, ""
			t.Logf("%+v %v", m.messiness, s.Flags())
			rows := m.until((firstDay + 2) * dayMillis)
			slices.SortStableFunc(rows, func(a, b messyRow) int { return cmp.Compare(a.Time, b.Time) })
			cut := m.rng.IntN(len(rows) + 1)
			// A cut after an end flag is the one that finished results may survive.
			for cut > 0 && !rows[cut-1].Terminated {
				cut--
			}
			if cut == 0 || cut == len(rows) {
				return
			}
			files := []string{
				writeFile(t, filepath.Join(dir, "log", pick(m.rng, "1", "3")+".parquet"), rows[:cut]),
				writeFile(t, filepath.Join(dir, "log", "2.parquet"), rows[cut:]),
			}
			whole, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: files, Settings: *s})
			if nothingLeft(err) {
				return
			}
			want := tableOf(t)(whole, err)
			for _, partial := range []bool{true, false} {
				merged, err := mergePieces(t, files, *s, partial)
				if !errors.Is(err, pipeline.ErrData) || partial {
					sameTable(t, fmt.Sprint("partial ", partial), tableOf(t)(merged, err), want)
				}
			}
		})
	}
}

func mergePieces(t *testing.T, files []string, s pipeline.Settings, partial bool) (*pipeline.Result, error) {
	dir := t.TempDir()
	s.CarryAll = partial
	for i, file := range files {
		result, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{file}, Settings: s, Partial: partial, Output: filepath.Join(dir, fmt.Sprint(i, ".parquet"))})
		if err != nil {
			return nil, err
		}
		result.Close()
	}
	return pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{dir}})
}
