package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/pipeline"
)

// A job that is refused for its size names a memory with which it runs.
func TestRefusalsNameTheMemoryThatWorks(t *testing.T) {
	ownState := func(s *step) { s.State = 20*s.Episode + int64(s.Step) }
	for name, c := range map[string]struct {
		episodes, length int
		set              func(*step)
		method, problem  string
	}{
		"td":          {25_000, 20, ownState, "td", "an estimate for about 500,000 steps"},
		"rows":        {1, 400_000, func(*step) {}, "", "has about 400,000 rows"},
		"states":      {1, 200_000, ownState, "", "200,000 steps with about .* distinct states"},
		"rows+states": {1, 400_000, ownState, "", "if most of them have a state of their own"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := logOf(t, episodesOf(c.episodes, c.length, c.set))
			opts.Method = c.method
			opts.Memory = pipeline.MinMemory
			_, err := pipeline.Run(t.Context(), opts)
			if !errors.Is(err, pipeline.ErrUsage) || !regexp.MustCompile(c.problem).MatchString(err.Error()) {
				t.Fatalf("got %v", err)
			}
			advice := regexp.MustCompile(`\d+MiB`).FindAllString(fmt.Sprint(err), -1)
			if name == "rows+states" {
				advice = advice[1:]
			}
			memory, err := humanize.ParseBytes(advice[0])
			check(t, err)
			opts.Memory = int64(memory)
			result, err := pipeline.Run(t.Context(), opts)
			check(t, err)
			result.Close()
		})
	}
}

// Text keys that overflow to the disk give the table that they give in memory.
func TestTextKeysOnDisk(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	log := logOf(t, episodesOf(100, 12, func(s *step) {
		s.State = rng.Int64N(1 + rng.Int64N(400))
		s.Action = rng.Int64N(2)
		s.Reward = rng.Float64()
	}))
	const path = "'/page/' + string(state)"
	log.State = []string{"path=" + path}
	log.Gamma = new(0.9)
	stored := log
	stored.Output = filepath.Join(t.TempDir(), "values.parquet")
	tableOf(t)(pipeline.Run(t.Context(), stored))

	for name, c := range map[string]struct {
		command func(context.Context, pipeline.Options) (*pipeline.Result, error)
		set     func(*pipeline.Options)
	}{
		"alpha":    {pipeline.Run, func(o *pipeline.Options) { o.Alpha = 0.3 }},
		"td":       {pipeline.Run, func(o *pipeline.Options) { o.Method = "td" }},
		"segments": {pipeline.Run, func(o *pipeline.Options) { o.By = []string{"episode_id % 3"} }},
		"lag":      {pipeline.Run, func(o *pipeline.Options) { o.State = []string{"before=lag(" + path + ") ?? ''"} }},
		"annotate": {pipeline.Annotate, func(*pipeline.Options) {}},
		"values":   {pipeline.Annotate, func(o *pipeline.Options) { o.Values = stored.Output }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rowsWith := func(opts pipeline.Options) []map[string]string {
				result, err := c.command(t.Context(), opts)
				check(t, err)
				defer result.Close()
				return rowsOf(t, result)
			}
			opts := log
			c.set(&opts)
			want := rowsWith(opts)
			opts.Shrink(8)
			got := rowsWith(opts)
			if len(got) != len(want) {
				t.Fatalf("got %d rows, want %d", len(got), len(want))
			}
			for i, row := range want {
				for _, name := range []string{"path", "before", "count", "episodes", "value"} {
					if got[i][name] != row[name] && (name != "value" || !near(numberIn(t, got[i][name]), numberIn(t, row[name]), 1e-9)) {
						t.Fatalf("got %v, want %v", got[i], row)
					}
				}
			}
		})
	}
}

// Bootstrap holds only the states of the episodes that are cut. TD is refused for as many states.
func TestBootstrapOnManyStates(t *testing.T) {
	t.Parallel()
	const episodes, length = 30_000, 20
	opts := logOf(t, episodesOf(episodes, length, func(s *step) {
		s.State = length*s.Episode + int64(s.Step)
		s.Reward = 1
		if s.Episode == 0 && s.Terminated { // it is cut at the start of the next
			s.Terminated = false
			s.State = length
		}
	}))
	opts.OnUnfinished = "bootstrap"
	opts.Memory = pipeline.MinMemory
	got := tableOf(t)(pipeline.Run(t.Context(), opts))
	if len(got) != episodes*length-1 || !near(got["0"].value, 2*length-1, 1e-12) || got["41"].value != length-1 {
		t.Errorf("there are %d states, of which 0 has %v and 41 has %v", len(got), got["0"], got["41"])
	}
}
