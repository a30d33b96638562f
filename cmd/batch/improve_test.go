package main

import (
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func TestImproveBeatsTheLog(t *testing.T) {
	t.Parallel()
	const seeds = 20
	var wins, greedyWins int
	for seed := range uint64(seeds) {
		rng := rand.New(rand.NewPCG(seed, 4))
		m := newMDP(rng, 100, 25, 2)
		dir := t.TempDir()
		q, path := filepath.Join(dir, "q.parquet"), filepath.Join(dir, "policy.parquet")
		batch(t, "run", m.play(t, rng, 5000), "--action", "action", "-o", q)
		logged := m.worth(m.logged)

		batch(t, "improve", q, "--min-episodes", "1", "-o", path)
		greedy := m.worth(m.readPolicy(t, path))
		greedyWins += int(bit(greedy > logged))

		batch(t, "improve", q, "-o", path)
		improved := m.worth(m.readPolicy(t, path))
		wins += int(bit(improved > logged))
		t.Logf("logged %.3f, greedy %.3f, improved %.3f", logged, greedy, improved)
	}
	if wins < seeds-1 || greedyWins > seeds/2 {
		t.Errorf("of %d seeds, improve beat the log in %d, and the greedy step, which these problems should mislead, in %d", seeds, wins, greedyWins)
	}
}
