package main

import (
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
)

var reAgentRoles = []string{"--step", "sequence_number", "--terminated", "not not_terminal", "--gamma", "0.99"}

func TestLinearFitEqualsNumPy(t *testing.T) {
	log := logtest.Public(t, "logs", "reagent", "dqn_workflow")
	want := strings.Fields(logtest.Python(t, "least_squares.py", log))
	var got []struct{ Weight float64 }
	check(t, json.Unmarshal(batch(t, slices.Concat([]string{"run", log, "--features", "state_features", "--ridge", "0", "--format", "json"}, reAgentRoles)...), &got))
	if len(got) != len(want) {
		t.Fatalf("the weights are %v, want %v", got, want)
	}
	for i := range want {
		weight, err := strconv.ParseFloat(want[i], 64)
		check(t, err)
		if math.Abs(got[i].Weight-weight) > 1e-10 {
			t.Errorf("weight %d is %v, want %v", i, got[i].Weight, weight)
		}
	}
}

// TestTilesBeatAConstant holds out each third of the episodes in turn, as the fit's own fifth of so small a log is one episode.
func TestTilesBeatAConstant(t *testing.T) {
	log, fit := logtest.Public(t, "logs", "reagent", "dqn_workflow"), filepath.Join(t.TempDir(), "fit.parquet")
	squaredError := func(features string) (sum float64) {
		for _, third := range []string{"0", "1", "2"} {
			batch(t, slices.Concat([]string{"run", log, "--features", features, "--where-episode", "mdp_id % 3 != " + third, "-o", fit}, reAgentRoles)...)
			var steps []struct{ Advantage float64 }
			check(t, json.Unmarshal(batch(t, "annotate", log, "--values", fit, "--where-episode", "mdp_id % 3 == "+third, "--format", "json"), &steps))
			for _, step := range steps {
				sum += step.Advantage * step.Advantage
			}
		}
		return sum
	}
	tiles, constant := squaredError("tiles(state_features[2:4], [0.2, 2], 4)"), squaredError("1")
	t.Log("tiles", tiles, "constant", constant)
	if !(tiles < constant) {
		t.Errorf("tiles have a squared error of %v, and a constant %v", tiles, constant)
	}
}
