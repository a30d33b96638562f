package pipeline_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mcbatch/mcbatch/pipeline"
)

// step is a row of a log that needs no flags.
type step struct {
	Episode    int64   `parquet:"episode_id"`
	Step       int32   `parquet:"step"`
	State      int64   `parquet:"state"`
	Action     int64   `parquet:"action"`
	Propensity float64 `parquet:"propensity"`
	Reward     float64 `parquet:"reward"`
	Terminated bool    `parquet:"terminated"`
}

// episodesOf makes episodes of one length, and lets fill set each step.
func episodesOf(count, length int, fill func(*step)) (steps []step) {
	for e := range count {
		for t := range length {
			s := step{Episode: int64(e), Step: int32(t), Propensity: 0.5, Terminated: t == length-1}
			fill(&s)
			steps = append(steps, s)
		}
	}
	return steps
}

func logOf(t testing.TB, steps []step) pipeline.Options {
	return pipeline.Options{Inputs: []string{writeFile(t, filepath.Join(t.TempDir(), "log.parquet"), steps)}}
}

func TestAMillionStepEpisode(t *testing.T) {
	t.Parallel()
	const steps = 1_000_000
	opts := logOf(t, episodesOf(1, steps, func(s *step) { s.State, s.Reward = int64(min(steps-1-s.Step, 2)), 1 }))
	opts.Gamma = new(0.9)
	sameTable(t, "first", tableOf(t)(pipeline.Run(t.Context(), opts)), table{"0": {1, math.NaN(), 1, 1}, "1": {1.9, math.NaN(), 1, 1}, "2": {10, math.NaN(), 1, 1}})
	// The return with k steps left is 10 (1 - 0.9^k), and those sum to 10 (steps - 9).
	opts.Visit = "every"
	if got, want := tableOf(t)(pipeline.Run(t.Context(), opts))["2"].value, (10*(steps-9)-2.9)/(steps-2); !near(got, want, 1e-11) {
		t.Errorf("every-visit gave %v, want %v", got, want)
	}
	opts.Memory = pipeline.MinMemory
	if _, err := pipeline.Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "the limit is 349,525 with 64 MiB of memory") {
		t.Errorf("too little memory gave %v", err)
	}
}

func TestReturnsThatOverflow(t *testing.T) {
	t.Parallel()
	// In the first log a sum of rewards overflows, and in the second only the values that rest on others.
	for _, episodes := range []int{2, 1} {
		log := logOf(t, episodesOf(episodes, 3, func(s *step) { s.State, s.Reward = int64(s.Step), 1e308 }))
		for name, set := range map[string]func(*pipeline.Options){
			"mean":  func(*pipeline.Options) {},
			"alpha": func(o *pipeline.Options) { o.Alpha = 0.5 },
			"td":    func(o *pipeline.Options) { o.Method = "td" },
			"bootstrap": func(o *pipeline.Options) {
				o.Terminated, o.Truncated, o.OnTruncated = "none", "terminated", "bootstrap"
			},
		} {
			opts := log
			set(&opts)
			if _, err := pipeline.Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "more than a float can hold") {
				t.Errorf("%s, %d episodes: %v", name, episodes, err)
			}
		}
	}
}

// One state that leads to itself 999 times in 1,000 is worth 1,000 rewards, whatever their size.
func TestTDOfHugeAndTinyRewards(t *testing.T) {
	t.Parallel()
	for _, reward := range []float64{1e200, 1e-200} {
		opts := logOf(t, episodesOf(1, 1000, func(s *step) { s.Reward = reward }))
		opts.Method = "td"
		if got := tableOf(t)(pipeline.Run(t.Context(), opts))["0"].value; !near(got/reward, 1000, 1e-9) {
			t.Errorf("rewards of %v gave %v", reward, got)
		}
	}
}

func TestLargeCloseReturns(t *testing.T) {
	t.Parallel()
	const episodes = 200_000
	opts := logOf(t, episodesOf(episodes, 1, func(s *step) { s.Reward = 1e9 + 0.1 + float64(s.Episode%2) }))
	want := table{"0": {1e9 + 0.6, 0.5 / math.Sqrt(episodes-1), episodes, episodes}}
	opts.Shrink(1000)
	for _, visit := range []string{"first", "every"} {
		opts.Visit = visit
		got := tableOf(t)(pipeline.Run(t.Context(), opts))
		if sameTable(t, visit, got, want); !near(got["0"].stdErr/want["0"].stdErr, 1, 1e-6) || !near(got["0"].value, 1e9+0.6, 3e-7) {
			t.Errorf("%s: got %+v, want %+v", visit, got["0"], want["0"])
		}
	}
}

type policyRow struct {
	State       int64   `parquet:"state"`
	Action      int64   `parquet:"action"`
	Probability float64 `parquet:"probability"`
}

// The heavy episode is the first to be counted, as the one before it lies at the edge of its file.
func TestOneHeavyEpisode(t *testing.T) {
	t.Parallel()
	const episodes, propensity = 1000, 0.00013
	opts := logOf(t, episodesOf(episodes, 1, func(s *step) {
		if s.Action, s.Reward = 1, 0.7; s.Episode == 1 {
			s.Action, s.Propensity = 0, propensity
		}
	}))
	opts.Policy, opts.Weighting = writeFile(t, filepath.Join(t.TempDir(), "policy"), []policyRow{{0, 0, 1}}), "ordinary"
	if got, want := tableOf(t)(pipeline.Run(t.Context(), opts))["0"].value, 0.7/propensity/episodes; !near(got, want, 1e-14) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A ratio of 2 for 3,000 steps is far past the largest float, and one of 0.001 far below the least.
func TestWeightsOutOfRange(t *testing.T) {
	t.Parallel()
	for _, probability := range []float64{1, 0.0005} {
		// The second episode has three times the weight of the first.
		opts := logOf(t, episodesOf(2, 3000, func(s *step) {
			if s.Terminated {
				s.Reward, s.Propensity = float64(4*s.Episode), 0.6/float64(1+2*s.Episode)
			}
		}))
		dir := t.TempDir()
		opts.Policy, opts.Partial, opts.Output = writeFile(t, filepath.Join(dir, "policy"), []policyRow{{0, 0, probability}, {0, 1, 1 - probability}}), true, filepath.Join(dir, "out")
		for _, visit := range []string{"first", "every"} {
			opts.Visit = visit
			tableOf(t)(pipeline.Run(t.Context(), opts))
			got := tableOf(t)(pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{opts.Output}}))["0"]
			if !near(got.value, 3, 1e-12) || !near(got.stdErr, 1.5, 1e-12) {
				t.Errorf("%s-visit with the probability %v gave %+v, want 3 and 1.5", visit, probability, got)
			}
		}
	}
}

// TD is dynamic programming on the log's own model, so a dense solver must agree.
func TestTDAgainstADenseSolver(t *testing.T) {
	t.Parallel()
	const size = 150
	rng := rand.New(rand.NewPCG(3, 3))
	for _, gamma := range []float64{1, 0.9} {
		// A walk on a line mixes slowly, which is what iterations find hard.
		var steps []step
		counts, rewards := mat.NewDense(size, size, nil), mat.NewVecDense(size, nil)
		for e := range int64(20) {
			for at, n := size/2, int32(0); at >= 0 && at < size; n++ {
				next, reward := at+2*rng.IntN(2)-1, rng.NormFloat64()-1
				steps = append(steps, step{Episode: e, Step: n, State: int64(at), Reward: reward, Terminated: next < 0 || next == size})
				counts.Set(at, at, counts.At(at, at)+1)
				if rewards.SetVec(at, rewards.AtVec(at)+reward); next >= 0 && next < size {
					counts.Set(at, next, counts.At(at, next)-gamma)
				}
				at = next
			}
		}
		var want mat.VecDense
		check(t, want.SolveVec(counts, rewards))
		opts := logOf(t, steps)
		opts.Gamma, opts.Method, opts.Workers = &gamma, "td", 3
		opts.Shrink(500)
		got := tableOf(t)(pipeline.Run(t.Context(), opts))
		for state := range size {
			if e := got[fmt.Sprint(state)]; !near(e.value/want.AtVec(state), 1, 1e-10) || !math.IsNaN(e.stdErr) {
				t.Fatalf("gamma %v, state %d: got %+v, want %v", gamma, state, e, want.AtVec(state))
			}
		}
	}
}
