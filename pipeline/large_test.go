package pipeline_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/pipeline"
)

// These logs outgrow the caches that small ones stay in.

// Keys that hardly recur pass by a worker's own numbering and its table. The last episodes repeat theirs.
// Half of them are small enough to be packed.
func TestManyCompositeKeys(t *testing.T) {
	t.Parallel()
	const episodes, length = 16_000, 20
	rng, returns := rand.New(rand.NewPCG(3, 4)), map[string]map[int64]float64{}
	opts := logOf(t, episodesOf(episodes, length, func(s *step) {
		if s.State, s.Action, s.Reward = rng.Int64N(1_000_000)<<11, rng.Int64N(2), 1; s.Episode > episodes-500 {
			s.State = rng.Int64N(5) << 28
		}
		key := fmt.Sprintf("%d|%d", s.State, s.Action)
		if returns[key] == nil {
			returns[key] = map[int64]float64{}
		}
		returns[key][s.Episode] = max(returns[key][s.Episode], float64(length-s.Step))
	}))
	want := table{}
	for key, all := range returns {
		n, sum, squares := float64(len(all)), 0.0, 0.0
		for _, g := range all {
			sum, squares = sum+g, squares+g*g
		}
		want[key] = entry{sum / n, math.Sqrt((squares - sum*sum/n) / (n - 1) / n), int64(n), int64(n)}
	}
	opts.Action, opts.Workers = []string{"action"}, 1
	sameTable(t, "Q", tableOf(t)(pipeline.Run(t.Context(), opts)), want)
}

// At the fixed point, the TD errors of each state add up to zero. So do the errors of returns that are cut.
func TestManyTransitions(t *testing.T) {
	t.Parallel()
	const episodes, length, gamma = 70_000, 10, 0.9
	rng := rand.New(rand.NewPCG(5, 6))
	steps := episodesOf(episodes, length, func(s *step) { s.State, s.Reward = rng.Int64N(1+s.Episode/100)*1000, rng.Float64() })
	for _, test := range []struct {
		method  string
		workers int
	}{{"td", 1}, {"td", 3}, {"mc", 2}} {
		opts := logOf(t, steps)
		opts.Gamma, opts.Method, opts.Visit, opts.Workers = new(gamma), test.method, "every", test.workers
		opts.Terminated, opts.Truncated, opts.OnTruncated = "terminated and episode_id % 2 == 0", "terminated", "bootstrap"
		values := map[int64]float64{}
		for key, e := range tableOf(t)(pipeline.Run(t.Context(), opts)) {
			var state int64
			_, err := fmt.Sscan(key, &state)
			check(t, err)
			values[state] = e.value
		}
		errors, after := map[int64]float64{}, 0.0
		for i := len(steps) - 1; i >= 0; i-- {
			s := steps[i]
			if s.Terminated && s.Episode%2 == 1 {
				after = values[s.State]
				continue
			} else if s.Terminated {
				after = 0
			}
			after = s.Reward + gamma*after
			if errors[s.State] += after - values[s.State]; test.method == "td" {
				after = values[s.State]
			}
		}
		for state, sum := range errors {
			if !near(sum, 0, 1e-9) {
				t.Fatalf("%+v: the errors of state %d add up to %v", test, state, sum)
			}
		}
	}
}

// The actions that a policy lacks take no memory.
func TestManyActionsOutsideThePolicy(t *testing.T) {
	t.Parallel()
	const episodes = 500_000
	opts := logOf(t, episodesOf(episodes, 1, func(s *step) { s.Action, s.Reward, s.Propensity = s.Episode, float64(3+s.Episode), 0.5 }))
	opts.Policy, opts.Memory = writeFile(t, filepath.Join(t.TempDir(), "policy"), []policyRow{{0, 7, 1}}), pipeline.MinMemory
	if got := tableOf(t)(pipeline.Run(t.Context(), opts))["0"]; got.value != 10 || got.count != episodes {
		t.Errorf("got %+v", got)
	}
	e, err := pipeline.Evaluate(t.Context(), opts, "")
	if err != nil || *e.Estimates[2].Value != 10 {
		t.Errorf("evaluate gave %+v, %v", e, err)
	}
}

// The least memory holds the values of 131,072 keys, so these spill in several generations.
func TestAlphaOnManyKeys(t *testing.T) {
	t.Parallel()
	const episodes, length, alpha, initial = 30_000, 20, 0.25, 3.0
	rng := rand.New(rand.NewPCG(7, 8))
	steps := episodesOf(episodes, length, func(s *step) {
		s.State = rng.Int64N(300_000)
		s.Reward = 1
	})
	want := map[string]float64{}
	for episode := range slices.Chunk(steps, length) {
		for _, s := range slices.Backward(episode) {
			key := fmt.Sprint(s.State)
			value, known := want[key]
			if !known {
				value = initial
			}
			want[key] = value + alpha*(float64(length-s.Step)-value)
		}
	}
	opts := logOf(t, steps)
	opts.Alpha, opts.Initial = alpha, initial
	opts.Visit = "every"
	opts.Memory = pipeline.MinMemory
	got := tableOf(t)(pipeline.Run(t.Context(), opts))
	if len(got) != len(want) {
		t.Fatalf("got %d keys, want %d", len(got), len(want))
	}
	for key, value := range want {
		if !near(got[key].value, value, 1e-12) {
			t.Fatalf("state %s: got %v, want %v", key, got[key].value, value)
		}
	}
}
