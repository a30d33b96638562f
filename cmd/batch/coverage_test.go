package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/mcbatch/mcbatch/pipeline"
)

// coverage counts intervals, and those that hold the true value.
type coverage struct {
	shown, covered, null int
	width                float64
}

func (c *coverage) add(low, high, truth float64) {
	if math.IsNaN(low) || math.IsNaN(high) {
		c.null++
		return
	}
	c.shown++
	c.covered += int(bit(low <= truth && truth <= high))
	c.width += high - low
}

func coverageOf(rows table, truth float64) (c coverage) {
	for _, row := range rows {
		c.add(row["low"], row["high"], truth)
	}
	return c
}

func (c coverage) share() float64 { return float64(c.covered) / float64(c.shown) }

func (c coverage) String() string {
	return fmt.Sprintf("%.1f%% of %d intervals cover, %.3g wide on average, and %d are null", 100*c.share(), c.shown, c.width/float64(c.shown), c.null)
}

// Each key of a log is one experiment. An episode stays in its key for a geometric number of steps, two on average.
func TestIntervalsCover(t *testing.T) {
	t.Parallel()
	chance := func(p float64) func(*rand.Rand) float64 {
		return func(rng *rand.Rand) float64 { return bit(rng.Float64() < p) }
	}
	for i, returns := range []struct {
		name string
		// An episode earns perStep at each step, and atEnd on top at its last.
		perStep, truth float64
		atEnd          func(*rand.Rand) float64
		wellBehaved    bool
	}{
		{"1%", 0, 0.01, chance(0.01), true},
		{"3%", 0, 0.03, chance(0.03), true},
		{"50%", 0, 0.5, chance(0.5), true},
		{"normal", 0, 0, (*rand.Rand).NormFloat64, true},
		{"length", -1, -2, chance(0), true},
		{"revenue", 0, 0.03 * math.Exp(3.5), func(rng *rand.Rand) float64 { return chance(0.03)(rng) * math.Exp(3+rng.NormFloat64()) }, false},
	} {
		t.Run(returns.name, func(t *testing.T) {
			t.Parallel()
			for episodes, keys := range map[int]int{4: 2000, 10: 2000, 30: 1000, 100: 1000, 1000: 400, 10_000: 150} {
				rng := rand.New(rand.NewPCG(uint64(i), uint64(episodes)))
				log := newNumberLog("episode_id", "state", "reward")
				for id := range episodes * keys {
					for rng.IntN(2) == 0 {
						log.add(float64(id), float64(id/episodes), returns.perStep)
					}
					log.add(float64(id), float64(id/episodes), returns.perStep+returns.atEnd(rng))
				}
				path := log.write(t, filepath.Join(t.TempDir(), "log.parquet"))
				for _, visit := range []string{"first", "every"} {
					rows := values(t, "run", path, "--visit", visit)
					c := coverageOf(rows, returns.truth)
					var student float64
					for _, row := range rows {
						student += 2 * 1.9602 * row["stderr"]
					}
					t.Logf("%s of %d episodes: %v; that is %.2f times 3.92 stderr", visit, episodes, c, c.width/student)
					if c.shown != keys || c.share() < 0.92 || episodes == 10_000 && returns.wellBehaved && c.width > 1.1*student {
						t.Errorf("%s visits of %d episodes fall short", visit, episodes)
					}
				}
			}
		})
	}
}

// writeSessions writes a file for each day. Each key has users of its own, who come back a heavy-tailed number
// of times, five on average, and each buy with their own chance, a fifth on average.
func writeSessions(t *testing.T, dir string, keys, users, days int) (files []string) {
	const day, hour = 24 * 3600, 3600
	rng := rand.New(rand.NewPCG(uint64(users), 2))
	logs := make([]*numberLog, days)
	for i := range logs {
		logs[i] = newNumberLog("user", "seconds", "state", "reward")
	}
	for user := range keys * users {
		chance := distuv.Beta{Alpha: 1, Beta: 4, Src: rng}.Rand()
		sessions := min(int(math.Ceil(math.Exp(1+rng.NormFloat64()))), 20*days)
		for _, slot := range rng.Perm(20 * days)[:sessions] {
			start := float64(1_700_006_400 + slot/20*day + slot%20*hour)
			logs[slot/20].add(float64(user), start, float64(user/users), 0)
			logs[slot/20].add(float64(user), start+60, float64(user/users), bit(rng.Float64() < chance))
		}
	}
	for i, log := range logs {
		files = append(files, log.write(t, filepath.Join(dir, fmt.Sprint("day", i, ".parquet"))))
	}
	return files
}

func TestIntervalsCoverForUsersWithManySessions(t *testing.T) {
	t.Parallel()
	for users, keys := range map[int]int{10: 1000, 100: 500, 1000: 150} {
		dir := t.TempDir()
		at := func(name string) string { return filepath.Join(dir, name) }
		files := writeSessions(t, at("log"), keys, users, 4)
		sessions := func(args ...string) []string {
			return append(args, "--stream", "user", "--order", "from_unix(seconds, 's')", "--idle", "30m")
		}
		check(t, os.Mkdir(at("nightly"), 0o755))
		for i, file := range files {
			batch(t, sessions("run", at("log"), "--shard", fmt.Sprint(i, "/", len(files)), "-o", at(fmt.Sprint("shards/", i, ".parquet")))...)
			check(t, os.Link(file, at("nightly/"+filepath.Base(file))))
			batch(t, sessions("update", at("nightly"), "-o", at("nightly.parquet"))...)
		}
		whole := values(t, sessions("run", at("log"))...)
		for route, rows := range map[string]table{
			"run":         whole,
			"every-visit": values(t, sessions("run", at("log"), "--visit", "every")...),
			"shards":      values(t, "merge", at("shards")),
			"update":      values(t, "merge", at("nightly.parquet")),
		} {
			c := coverageOf(rows, 0.2)
			t.Logf("%d users by %s: %v", users, route, c)
			if c.shown != keys || c.share() < 0.9 {
				t.Errorf("%d users by %s fall short", users, route)
			}
			for key, row := range rows {
				near(t, route+" stderr of "+key, row["stderr"], whole[key]["stderr"], 1e-3*whole[key]["stderr"]+1e-9)
			}
		}
		byEpisode := coverageOf(values(t, sessions("run", at("log"), "--unit", "none")...), 0.2)
		t.Logf("%d users by episode: %v", users, byEpisode)
		if byEpisode.share() > 0.85 {
			t.Errorf("sessions of %d users are too near independence to test anything", users)
		}
	}
}

func TestOffPolicyIntervalsCover(t *testing.T) {
	t.Parallel()
	// A target takes the best action with that probability, and otherwise acts as logged.
	for _, distance := range []float64{0.1, 0.6, 1} {
		t.Run(fmt.Sprint(distance), func(t *testing.T) {
			t.Parallel()
			results := map[string]*coverage{}
			result := func(name string) *coverage {
				if results[name] == nil {
					results[name] = new(coverage)
				}
				return results[name]
			}
			for seed := range uint64(30) {
				rng := rand.New(rand.NewPCG(seed, 3))
				m := newMDP(rng, 30, 4, 0.7)
				target := m.towardsBest(distance)
				log, policy, truth := m.play(t, rng, 4000), target.write(t), m.solve(target)
				for _, flag := range []string{"--weighting=weighted", "--weighting=ordinary", "--visit=every", "--clip=5"} {
					for key, row := range values(t, "run", log, "--policy", policy, flag) {
						state, err := strconv.Atoi(key)
						check(t, err)
						result("run "+flag).add(row["low"], row["high"], truth[state])
					}
				}
				q := filepath.Join(t.TempDir(), "q.parquet")
				batch(t, "run", m.play(t, rng, 1000), "--action", "action", "-o", q)
				var e pipeline.Evaluation
				check(t, json.Unmarshal(batch(t, "evaluate", log, "--policy", policy, "--q", q, "--json"), &e))
				for _, estimate := range e.Estimates[1:] {
					if estimate.Low != nil {
						result("evaluate "+estimate.Name).add(*estimate.Low, *estimate.High, m.worth(target))
					} else if estimate.StdErr != nil && len(e.Unsupported) == 0 {
						t.Errorf("seed %d: %s has no interval, and no reason is given", seed, estimate.Name)
					}
				}
			}
			for name, c := range results {
				t.Logf("%s: %v", name, c)
				// A near target must get intervals, and useful ones.
				useless := c.null > 0 || c.width > 0.25*float64(c.shown)
				if c.share() < 0.9 || distance == 0.1 && useless {
					t.Errorf("%s falls short", name)
				}
			}
			if distance == 0.1 && len(results) != 8 {
				t.Errorf("only %d kinds of estimate have intervals", len(results))
			}
		})
	}
}

// Each key is an experiment in which 30 tosses of a fair coin are logged, and the policy's coin is biased. The return is minus the tails.
// Few episodes carry the weight, and the logs that seem steadiest are those that have missed the heaviest.
func TestOffPolicyIntervalsCoverOnLongEpisodes(t *testing.T) {
	t.Parallel()
	const keys, episodes, tosses = 200, 300, 30
	rng, log := rand.New(rand.NewPCG(1, 5)), newNumberLog("episode_id", "state", "reward")
	for id := range keys * episodes {
		state := float64(1 + id/episodes)
		for range tosses {
			log.add(float64(id), state, -bit(rng.IntN(2) == 0))
			state = 0
		}
	}
	path := log.write(t, filepath.Join(t.TempDir(), "log.parquet"))
	for _, heads := range []float64{0.6, 0.7, 0.73} {
		rows := values(t, "run", path, "--target", fmt.Sprintf("reward == 0 ? %v : 1 - %[1]v", heads), "--propensity", "0.5")
		delete(rows, "0")
		c := coverageOf(rows, -tosses*(1-heads))
		t.Logf("%v: %v", heads, c)
		if !(c.share() >= 0.9) {
			t.Errorf("the intervals for %v fall short", heads)
		}
	}
}
