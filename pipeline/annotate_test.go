package pipeline_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/pipeline"
)

// loggedStep is a row of a log of steps. Its serial tells it from every other.
type loggedStep struct {
	Episode string  `parquet:"episode_id"`
	Step    int64   `parquet:"step"`
	State   int64   `parquet:"state"`
	Reward  float64 `parquet:"reward"`
	Keep    bool    `parquet:"keep"`
	Serial  int64   `parquet:"serial"`
}

// loggedEpisode is a row of a log of lists.
type loggedEpisode struct {
	Episode string    `parquet:"episode_id"`
	Step    []int64   `parquet:"step,list"`
	State   []int64   `parquet:"state,list"`
	Reward  []float64 `parquet:"reward,list"`
	Keep    []bool    `parquet:"keep,list"`
	Serial  []int64   `parquet:"serial,list"`
}

func randomEpisodes(rng *rand.Rand) (episodes [][]loggedStep) {
	states := pick[int64](rng, 3, 40, 400)
	var serial int64
	for e := range 1 + rng.IntN(80) {
		var steps []loggedStep
		for t := range 1 + rng.Int64N(pick[int64](rng, 3, 8, 40)) {
			serial++
			steps = append(steps, loggedStep{fmt.Sprint("e", e), t + 1, rng.Int64N(states), rng.NormFloat64(), rng.IntN(5) > 0, serial})
		}
		episodes = append(episodes, steps)
	}
	return episodes
}

// place is where a step lies in a log.
type place struct {
	file string
	row  int
	loggedStep
}

// writeEpisodes writes three files, and returns the steps in input order.
func writeEpisodes(t *testing.T, rng *rand.Rand, dir string, episodes [][]loggedStep, lists bool) (places []place) {
	shuffled := rng.IntN(3) > 0
	shuffle := func(steps []loggedStep) []loggedStep {
		steps = slices.Clone(steps)
		if shuffled {
			rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		}
		return steps
	}
	all := shuffle(slices.Concat(episodes...))
	for file := range 3 {
		path := filepath.Join(dir, fmt.Sprint(file, ".parquet"))
		if !lists {
			rows := all[file*len(all)/3 : (file+1)*len(all)/3]
			for i, s := range rows {
				places = append(places, place{path, i + 1, s})
			}
			writeFile(t, path, rows)
			continue
		}
		var rows []loggedEpisode
		for i, steps := range episodes[file*len(episodes)/3 : (file+1)*len(episodes)/3] {
			row := loggedEpisode{Episode: steps[0].Episode}
			for at, s := range shuffle(steps) {
				row = loggedEpisode{row.Episode, append(row.Step, s.Step), append(row.State, s.State), append(row.Reward, s.Reward), append(row.Keep, s.Keep), append(row.Serial, s.Serial)}
				places = append(places, place{path, i + 1, steps[at]})
			}
			rows = append(rows, row)
		}
		writeFile(t, path, rows)
	}
	return places
}

// annotationOracle computes annotations from their definitions.
type annotationOracle struct {
	gamma, lambda float64
	horizon       int
	everyVisit    bool
	stateOf       func(steps []loggedStep, t int) string
	// evidence holds the episodes that values come from.
	evidence [][]loggedStep
	leaveOut bool
}

func (o *annotationOracle) discounted(steps []loggedStep) (g float64) {
	for t, s := range steps[:min(len(steps), o.horizon)] {
		g += math.Pow(o.gamma, float64(t)) * s.Reward
	}
	return g
}

func (o *annotationOracle) value(state, own string) (value, episodes float64) {
	var sum, visits float64
	for _, steps := range o.evidence {
		seen := false
		for t, s := range steps {
			if o.stateOf(steps, t) == state && (!o.leaveOut || s.Episode != own) && (o.everyVisit || !seen) {
				sum += o.discounted(steps[t:])
				visits++
				seen = true
			}
		}
		episodes += float64(column.Bit(seen))
	}
	return sum / visits, episodes
}

// figures returns the reward, return, value, episodes and advantage of each step. The lambda-return is a mixture of n-step returns.
func (o *annotationOracle) figures(steps []loggedStep) (figures [][]float64) {
	for t, s := range steps {
		value, episodes := o.value(o.stateOf(steps, t), s.Episode)
		figures = append(figures, []float64{s.Reward, o.discounted(steps[t:]), value, episodes})
	}
	for t := range steps {
		target, left := 0.0, 1.0
		for next := t + 1; next < len(steps); next++ {
			if value := figures[next][2]; !math.IsNaN(value) {
				target += left * (1 - o.lambda) * (o.discounted(steps[t:next]) + math.Pow(o.gamma, float64(next-t))*value)
				left *= o.lambda
			}
		}
		figures[t] = append(figures[t], target+left*figures[t][1]-figures[t][2])
	}
	return figures
}

// rowsOf spells each row of a result, by the names of its columns.
func rowsOf(t *testing.T, result *pipeline.Result) (rows []map[string]string) {
	check(t, result.Table.Scan(t.Context(), func(columns []*column.Vector) error {
		for i := range columns[0].Len() {
			row := map[string]string{}
			for c, f := range result.Table.Fields {
				row[f.Name] = columns[c].Text(i)
			}
			rows = append(rows, row)
		}
		return nil
	}))
	return rows
}

func numberIn(t *testing.T, text string) (number float64) {
	_, err := fmt.Sscan(strings.Replace(text, "null", "NaN", 1), &number)
	check(t, err)
	return number
}

func TestAnnotateAgainstAnOracle(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			annotateRandomLog(t, rand.New(rand.NewPCG(seed, 18)))
		})
	}
}

func annotateRandomLog(t *testing.T, rng *rand.Rand) {
	opts := pipeline.Options{Inputs: []string{t.TempDir()}, Settings: pipeline.Settings{Gamma: new(pick(rng, 1, 0.9)), Visit: pick(rng, "first", "every")}}
	opts.Workers = 1 + rng.IntN(3)
	if rng.IntN(4) > 0 {
		opts.ShrinkTotals(pick(rng, 8, 64))
	}
	o := &annotationOracle{gamma: *opts.Gamma, lambda: 1, horizon: math.MaxInt, everyVisit: opts.Visit == "every", leaveOut: rng.IntN(3) > 0}
	state := rng.IntN(3)
	opts.State = []string{"state=" + []string{"state", "'s' + string(state)", "lag(state) ?? -1"}[state]}
	o.stateOf = func(steps []loggedStep, t int) string {
		if state == 2 && t == 0 {
			return "-1"
		}
		return fmt.Sprint([]string{"", "s", ""}[state], steps[t-state/2].State)
	}
	opts.Where = pick(rng, "", "keep")
	counted := func(episodes [][]loggedStep) (kept [][]loggedStep) {
		for _, steps := range episodes {
			kept = append(kept, slices.DeleteFunc(slices.Clone(steps), func(s loggedStep) bool { return opts.Where != "" && !s.Keep }))
		}
		return kept
	}
	var lambda *float64
	if rng.IntN(4) == 0 {
		opts.Horizon, o.horizon = "3", 3
	} else if rng.IntN(3) > 0 {
		o.lambda = pick(rng, 0, 0.6, 1)
		lambda = &o.lambda
	}
	episodes, lists := randomEpisodes(rng), rng.IntN(3) == 0
	places := writeEpisodes(t, rng, opts.Inputs[0], episodes, lists)
	o.evidence = counted(episodes)
	if !o.leaveOut {
		earlier, run := randomEpisodes(rng), opts
		run.Inputs, run.Output = []string{t.TempDir()}, filepath.Join(t.TempDir(), "values.parquet")
		writeEpisodes(t, rng, run.Inputs[0], earlier, lists)
		tableOf(t)(pipeline.Run(t.Context(), run))
		o.evidence = counted(earlier)
		opts.Settings = pipeline.Settings{Values: run.Output}
		opts.Where = run.Where
	}
	opts.Lambda, opts.Copy = lambda, []string{"serial"}
	opts.Output = pick(rng, "", filepath.Join(t.TempDir(), "steps.parquet"))

	states, figures := map[int64]string{}, map[int64][]float64{}
	for _, steps := range counted(episodes) {
		for at, own := range o.figures(steps) {
			states[steps[at].Serial], figures[steps[at].Serial] = o.stateOf(steps, at), own
		}
	}
	places = slices.DeleteFunc(places, func(p place) bool { return figures[p.Serial] == nil })
	result, err := pipeline.Annotate(t.Context(), opts)
	check(t, err)
	defer result.Close()
	rows := rowsOf(t, result)
	if len(rows) != len(places) || result.Summary.Keys != int64(len(rows)) {
		t.Fatalf("there are %d rows and the summary has %d, want %d", len(rows), result.Summary.Keys, len(places))
	}
	for i, p := range places {
		row := rows[i]
		got := fmt.Sprintln(row["file"], row["row"], row["episode_id"], row["step"], row["state"], row["serial"])
		if want := fmt.Sprintln(p.file, p.row, p.Episode, p.Step, states[p.Serial], p.Serial); got != want {
			t.Fatalf("row %d is %s, want %s", i, got, want)
		}
		for c, name := range []string{"reward", "return", "value", "episodes", "advantage"} {
			if got, want := numberIn(t, row[name]), figures[p.Serial][c]; math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-10 {
				t.Fatalf("the %s of %v is %v, want %v", name, p, got, want)
			}
		}
	}
}

func TestOneHugeReturnIsLeftOutExactly(t *testing.T) {
	t.Parallel()
	result, err := pipeline.Annotate(t.Context(), logOf(t, episodesOf(3, 1, func(s *step) { s.Reward = []float64{0.25, 1e20, 0.5}[s.Episode] })))
	check(t, err)
	defer result.Close()
	if got := rowsOf(t, result)[1]["value"]; got != "0.375" {
		t.Errorf("the value beside a return of 1e20 is %s, want 0.375", got)
	}
}
