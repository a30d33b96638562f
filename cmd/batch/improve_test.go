package main

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/pipeline"
)

func TestImproveBeatsTheLog(t *testing.T) {
	t.Parallel()
	const seeds = 20
	var wins, greedyWins, tdWins int
	var worths [4][]float64
	for seed := range uint64(seeds) {
		rng := rand.New(rand.NewPCG(seed, 4))
		m := newMDP(rng, 100, 25, 2)
		dir := t.TempDir()
		q, path := filepath.Join(dir, "q.parquet"), filepath.Join(dir, "policy.parquet")
		log := m.play(t, rng, 5000)
		batch(t, "run", log, "--action", "action", "-o", q)
		logged := m.worth(m.logged)

		batch(t, "improve", q, "--min-episodes", "1", "-o", path)
		greedy := m.worth(m.readPolicy(t, path))
		greedyWins += int(bit(greedy > logged))

		batch(t, "improve", q, "-o", path)
		improved := m.worth(m.readPolicy(t, path))
		wins += int(bit(improved > logged))
		var e pipeline.Evaluation
		check(t, json.Unmarshal(batch(t, "evaluate", m.play(t, rng, 2000), "--policy", path, "--json"), &e))
		weighted := e.Estimates[2]
		near(t, "the estimate on other episodes", *weighted.Value, improved, 4**weighted.StdErr)

		batch(t, "run", log, "--action", "action", "--method", "td", "-o", q)
		batch(t, "improve", q, "-o", path)
		byTD := m.worth(m.readPolicy(t, path))
		tdWins += int(bit(byTD > improved))
		for i, worth := range []float64{logged, greedy, improved, byTD} {
			worths[i] = append(worths[i], worth)
		}
	}
	for i, name := range []string{"logged", "greedy", "improved", "improved by TD"} {
		t.Logf("%s: %.3f", name, floats.Sum(worths[i])/seeds)
	}
	if tdWins < seeds*3/4 {
		t.Errorf("action values by TD chose better in only %d seeds", tdWins)
	}
	t.Logf("wins: %d, greedy %d, TD over Monte Carlo %d", wins, greedyWins, tdWins)
	if wins < seeds-1 || greedyWins > seeds/2 {
		t.Errorf("of %d seeds, improve beat the log in %d, and the greedy step, which these problems should mislead, in %d", seeds, wins, greedyWins)
	}
}
