package pipeline_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/mcbatch/mcbatch/pipeline"
)

// weightsOf returns each weight by its labels and feature, and the held-out errors by their place.
func weightsOf(t *testing.T) func(*pipeline.Result, error) map[string]float64 {
	return func(result *pipeline.Result, err error) map[string]float64 {
		t.Helper()
		check(t, err)
		defer result.Close()
		weights := map[string]float64{}
		for _, row := range rowsOf(t, result) {
			weights[row["segment"]+row["feature"]] = numberIn(t, row["weight"])
		}
		var details struct {
			HeldOut []struct{ MSE float64 } `json:"held_out"`
		}
		check(t, json.Unmarshal(result.Summary.Details, &details))
		for i, e := range details.HeldOut {
			weights[fmt.Sprint("error ", i)] = e.MSE
		}
		return weights
	}
}

func TestAFeatureForEachStateIsEveryVisitMonteCarlo(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 0))
	opts := logOf(t, episodesOf(200, 9, func(s *step) { s.State, s.Reward = rng.Int64N(30), rng.NormFloat64() }))
	opts.Gamma, opts.Visit = new(0.9), "every"
	want := tableOf(t)(pipeline.Run(t.Context(), opts))
	opts.Features, opts.Ridge = []string{"s=string(state)"}, new(0.0)
	weights := weightsOf(t)(pipeline.Run(t.Context(), opts))
	for state, entry := range want {
		if got := weights["(intercept)"] + weights["s="+state]; math.Abs(got-entry.value) > 1e-12 {
			t.Errorf("V(%s) is %v, want %v", state, got, entry.value)
		}
	}
}

// TestStateAggregation is example 9.1 of Sutton and Barto: a walk over 1,000 states, in jumps of up to 100.
func TestStateAggregation(t *testing.T) {
	t.Parallel()
	const states, jump, start = 1000, 100, 499
	// The true values solve (I - P) v = r, and the expected visits (I - P)' n = the start.
	system, rewards, starts := mat.NewDense(states, states, nil), mat.NewVecDense(states, nil), mat.NewVecDense(states, nil)
	starts.SetVec(start, 1)
	for from := range states {
		system.Set(from, from, 1)
		for to := from - jump; to <= from+jump; to++ {
			if to < 0 || to >= states {
				rewards.SetVec(from, rewards.AtVec(from)+math.Copysign(0.5/jump, float64(to)))
			} else if to != from {
				system.Set(from, to, -0.5/jump)
			}
		}
	}
	var values, visits mat.VecDense
	check(t, values.SolveVec(system, rewards))
	check(t, visits.SolveVec(system.T(), starts))

	rng := rand.New(rand.NewPCG(2, 0))
	var steps []step
	for e := range int64(5000) {
		for s := (step{Episode: e, State: start}); !s.Terminated; s.Step++ {
			next := s.State + (1+rng.Int64N(jump))*pick[int64](rng, -1, 1)
			if next < 0 || next >= states {
				s.Terminated, s.Reward = true, math.Copysign(1, float64(next))
			}
			steps = append(steps, s)
			s.State = next
		}
	}
	opts := logOf(t, steps)
	opts.Features = []string{"group=string(bin(state, 100))"}
	weights := weightsOf(t)(pipeline.Run(t.Context(), opts))
	for from := 0; from < states; from += 100 {
		own := visits.SliceVec(from, from+100)
		want := mat.Dot(own, values.SliceVec(from, from+100)) / mat.Sum(own)
		// The standard error is about 0.02.
		if got := weights["(intercept)"] + weights[fmt.Sprint("group=", from)]; math.Abs(got-want) > 0.05 {
			t.Errorf("the group from %d has the value %v, want %v", from, got, want)
		}
	}
}

type robotStep struct {
	Episode    int64     `parquet:"episode_id"`
	Step       int64     `parquet:"step"`
	Pose       []float64 `parquet:"pose,list"`
	Tool       string    `parquet:"tool"`
	Site       string    `parquet:"site"`
	Reward     float64   `parquet:"reward"`
	Terminated bool      `parquet:"terminated"`
	Time       time.Time `parquet:"timestamp"`
}

func robotLog(rng *rand.Rand) (steps []robotStep) {
	for e := range int64(150) {
		length, site := 1+rng.Int64N(12), pick(rng, "north", "south")
		for t := range length {
			pose := []float64{1e6 + rng.NormFloat64(), rng.NormFloat64()}
			steps = append(steps, robotStep{e, t, pose, pick(rng, "a", "b", "c"), site, pose[0] - 1e6 + rng.NormFloat64(), t == length-1, time.Unix(1.7e9+3600*e+t, 0)})
		}
	}
	return steps
}

func TestLinearFitByEveryRoute(t *testing.T) {
	for name, settings := range map[string]pipeline.Settings{
		"plain":    {Roles: pipeline.Roles{Features: []string{"pose,tool"}}},
		"tiles":    {Roles: pipeline.Roles{Features: []string{"tiles(pose[1], 2, 3)"}}, Ridge: new(0.01)},
		"history":  {Roles: pipeline.Roles{Features: []string{"before=[lag(pose[1]) ?? 0, step_index()]", "pose", "lag(tool) ?? ''"}}, Horizon: "4"},
		"segments": {Roles: pipeline.Roles{Features: []string{"pose,tool"}, By: []string{"site"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(3, 0))
			steps := robotLog(rng)
			options := func(input, output string) pipeline.Options {
				opts := pipeline.Options{Inputs: []string{input}, Output: output, Settings: settings}
				opts.Shrink(32)
				return opts
			}
			want := weightsOf(t)(pipeline.Run(t.Context(), options(writeFile(t, filepath.Join(t.TempDir(), "log.parquet"), steps), "")))
			same := func(route string, got map[string]float64) {
				t.Helper()
				if !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*(1+math.Abs(b)) }) {
					t.Errorf("%s gives\n%v\nand one run\n%v", route, got, want)
				}
			}

			nights := func() (log string, weights map[string]float64) {
				log, nightly := t.TempDir(), filepath.Join(t.TempDir(), "fit.parquet")
				for night, rows := range slices.Collect(slices.Chunk(steps, 301)) {
					writeFile(t, filepath.Join(log, fmt.Sprint(night, ".parquet")), rows)
					opts := options(log, nightly)
					if night > 0 {
						opts.Settings = pipeline.Settings{}
					}
					weights = weightsOf(t)(pipeline.Update(t.Context(), opts))
				}
				return log, weights
			}
			_, got := nights()
			same("update", got)
			rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
			log, got := nights()
			same("update with late rows", got)
			shards := t.TempDir()
			same("a shuffled log", weightsOf(t)(pipeline.Run(t.Context(), options(log, ""))))
			for shard := range 3 {
				opts := options(log, filepath.Join(shards, fmt.Sprint(shard, ".parquet")))
				opts.Shard = pipeline.Shard{Index: shard, Count: 3}
				weightsOf(t)(pipeline.Run(t.Context(), opts))
			}
			same("a merge", weightsOf(t)(pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{shards}})))
		})
	}
}

// TestScoresOfALinearFit checks by the normal equations: the residuals of least squares are orthogonal to every feature.
func TestScoresOfALinearFit(t *testing.T) {
	t.Parallel()
	steps := robotLog(rand.New(rand.NewPCG(4, 0)))
	opts := pipeline.Options{Inputs: []string{writeFile(t, filepath.Join(t.TempDir(), "log.parquet"), steps)}, Output: filepath.Join(t.TempDir(), "fit.parquet")}
	opts.Features, opts.Ridge = []string{"pose,tool,lag(pose[1]) ?? 0"}, new(0.0)
	weightsOf(t)(pipeline.Run(t.Context(), opts))
	result, err := pipeline.Annotate(t.Context(), pipeline.Options{Inputs: opts.Inputs, Settings: pipeline.Settings{Values: opts.Output}})
	check(t, err)
	defer result.Close()
	products := map[string]float64{}
	for i, row := range rowsOf(t, result) {
		residual, s := numberIn(t, row["advantage"]), steps[i]
		products[s.Tool] += residual
		products["pose[0]"] += residual * (s.Pose[0] - 1e6)
		products["pose[1]"] += residual * s.Pose[1]
		if s.Step > 0 {
			products["lag"] += residual * steps[i-1].Pose[1]
		}
	}
	for feature, product := range products {
		if !(math.Abs(product) < 1e-5) || len(products) != 6 {
			t.Errorf("the residuals have a product of %v with %s, one of %d features", product, feature, len(products))
		}
	}
}
