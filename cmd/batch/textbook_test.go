package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/pipeline"
)

// The known answers are those of Sutton and Barto, Reinforcement Learning: An Introduction, 2nd edition.

func TestRandomWalk(t *testing.T) {
	t.Parallel()
	log := simulated(t, "random-walk", "--episodes", "30000")
	errors := values(t, "run", log)
	for _, flag := range []string{"--visit=first", "--visit=every", "--method=td"} {
		got := values(t, "run", log, flag)
		for i, state := range "ABCDE" {
			near(t, flag+" "+string(state), got[string(state)]["value"], float64(i+1)/6, 4*errors[string(state)]["stderr"])
		}
	}
}

func TestGridworld(t *testing.T) {
	t.Parallel()
	want := []float64{0, -14, -20, -22, -14, -18, -20, -20, -20, -20, -18, -14, -22, -20, -14}
	log := simulated(t, "gridworld", "--episodes", "20000")
	first, td := values(t, "run", log), values(t, "run", log, "--method", "td")
	for cell := 1; cell < len(want); cell++ {
		key := fmt.Sprint(cell/4, ",", cell%4)
		near(t, key, first[key]["value"], want[cell], min(4*first[key]["stderr"], 1))
		near(t, "TD "+key, td[key]["value"], want[cell], 4*first[key]["stderr"])
	}
}

func TestSeedsHaveTheirOwnEpisodes(t *testing.T) {
	t.Parallel()
	log := simulated(t, "random-walk", "--episodes", "100", "--seed", "1")
	batch(t, "simulate", "random-walk", "--episodes", "100", "--seed", "2", "-o", log)
	near(t, "episodes", values(t, "run", log)["C"]["episodes"], 200, 0)
}

// Example 5.4: the value of sticking on 20 and 21, from play by coin toss.
func TestBlackjackOffPolicy(t *testing.T) {
	t.Parallel()
	policy := "player_sum dealer_card usable_ace:bool action:text probability:float"
	for state := range 200 {
		sum := 12 + state/20
		policy += fmt.Sprintf("\n%d %d %t %s 1", sum, 1+state/2%10, state%2 == 1, map[bool]string{true: "stick", false: "hit"}[sum >= 20])
	}
	path := writeLog(t, filepath.Join(t.TempDir(), "policy.parquet"), policy)
	log := simulated(t, "blackjack", "--policy", "random", "--exploring-starts", "--episodes", "1000000")
	for _, weighting := range []string{"weighted", "ordinary"} {
		row := values(t, "run", log, "--policy", path, "--propensity", "propensity", "--weighting", weighting)["13,2,true"]
		if !(row["low"] < -0.2772041918 && -0.2772041918 < row["high"] && row["high"]-row["low"] < 0.25 && row["ess"] < row["episodes"]/2) {
			t.Errorf("%s: got %v", weighting, row)
		}
	}
}

// Figure 5.2, by the example script.
func TestBlackjackControl(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	output(t, exec.Command(logtest.Path("examples", "control.sh"), "blackjack", dir, "4", "1000000"))
	policy := parseTable(t, batch(t, "show", filepath.Join(dir, "policy.parquet"), "--format", "csv"), 4)
	q := values(t, "show", filepath.Join(dir, "q.parquet"))
	sticksFrom := map[bool][]int{true: {19, 18, 18, 18, 18, 18, 18, 18, 19, 19}, false: {17, 13, 13, 12, 12, 12, 17, 17, 17, 17}}
	wrong := 0
	for state := range 200 {
		sum, dealer, usable := 12+state/20, state/2%10, state%2 == 1
		key := fmt.Sprint(sum, ",", dealer+1, ",", usable, ",")
		if _, sticks := policy[key+"stick"]; sticks == (sum >= sticksFrom[usable][dealer]) {
			continue
		}
		wrong++
		hit, stick := q[key+"hit"], q[key+"stick"]
		near(t, "the gap of a wrong action at "+key, hit["value"], stick["value"], min(2*math.Hypot(hit["stderr"], stick["stderr"]), 0.04))
	}
	if len(policy) != 200 || wrong > 5 {
		t.Errorf("%d states, of which %d differ from the book", len(policy), wrong)
	}
}

func TestEpisodesCutShort(t *testing.T) {
	t.Parallel()
	log := simulated(t, "random-walk", "--episodes", "100000", "--max-steps", "10")
	for choice, want := range map[string][2]float64{"end": {0.040, -6.78}, "drop": {0.055, -5.30}, "bootstrap": {1.0 / 6, -9}} {
		near(t, choice+" V(A)", values(t, "run", log, "--on-truncated", choice)["A"]["value"], want[0], 0.005)
		near(t, choice+" V(C)", values(t, "run", log, "--on-truncated", choice, "--reward", "-1")["C"]["value"], want[1], 0.08)
	}
}

// With reward 1 a step, a logged policy that goes on at 0.8 and a target that
// goes on at 0.7, the answer is 3.33. Normalising over survivors gives 4.99.
func TestEvaluate(t *testing.T) {
	t.Parallel()
	rng, dir := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	var log strings.Builder
	log.WriteString("episode_id state action:text propensity:float reward")
	for e := range 20_000 {
		for rng.Float64() < 0.8 {
			fmt.Fprintf(&log, "\n%d 0 on 0.8 1", e)
		}
		fmt.Fprintf(&log, "\n%d 0 off 0.2 1", e)
	}
	path, q := writeLog(t, filepath.Join(dir, "log.parquet"), log.String()), filepath.Join(dir, "q.parquet")
	evaluate := func(rows string, args ...string) (e pipeline.Evaluation) {
		policy := writeLog(t, filepath.Join(dir, "policy.parquet"), "state action:text probability:float\n"+rows)
		batch(t, "run", path, "--policy", policy, "--action", "action", "-o", q)
		check(t, json.Unmarshal(batch(t, append([]string{"evaluate", path, "--policy", policy, "--json"}, args...)...), &e))
		return e
	}
	e := evaluate("0 on 0.7\n0 off 0.3", "--q", q, "--in-sample")
	if len(e.Estimates) != 6 || len(e.Unsupported) > 0 {
		t.Fatalf("got %+v", e)
	}
	near(t, "logged", *e.Estimates[0].Value, 5, 0.1)
	for _, estimate := range e.Estimates[1:] {
		near(t, estimate.Name, *estimate.Value, 10.0/3, 0.05)
	}
	if robust, perDecision := *e.Estimates[5].StdErr, *e.Estimates[3].StdErr; robust > perDecision/10 {
		t.Errorf("good action values leave a standard error of %v, against %v without", robust, perDecision)
	}
	if e := evaluate("0 on 0.5\n0 off 0.3\n0 never 0.2"); len(e.Unsupported) != 1 || !strings.Contains(e.Unsupported[0], "actions that the log never does") {
		t.Errorf("an action that was never logged gave %q", e.Unsupported)
	}
}
