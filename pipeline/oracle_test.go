package pipeline_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type entry struct {
	value, stdErr   float64
	count, episodes int64
}

// table holds entries by key, with the parts of a key joined by |.
type table map[string]entry

// oracle is the textbook's estimate, with the episode as the sample. A nil target means no importance sampling.
func oracle(episodes [][]trueStep, s pipeline.Settings, target func(trueStep) float64) table {
	type sample struct{ y, d float64 }
	samples, want := map[string][]sample{}, table{}
	for _, steps := range episodes {
		own := map[string]sample{}
		for t, step := range steps {
			if _, seen := own[step.key]; seen && s.Visit != "every" {
				continue
			}
			g, _ := discountedSum(steps[t:])
			weight, d := 1.0, 1.0
			for u, later := range steps[t:] {
				if target != nil && (u > 0 || len(s.Action) == 0) {
					weight *= target(later) / propensity(later)
				}
			}
			if s.Weighting == "weighted" {
				d = weight
			}
			own[step.key] = sample{own[step.key].y + weight*g, own[step.key].d + d}
			want[step.key] = entry{count: want[step.key].count + 1}
		}
		for k, sample := range own {
			samples[k] = append(samples[k], sample)
		}
	}
	for k, all := range samples {
		var y, d, spread float64
		for _, sample := range all {
			y, d = y+sample.y, d+sample.d
		}
		for _, sample := range all {
			distance := sample.y - y/d*sample.d
			spread += distance * distance
		}
		n := float64(len(all))
		if want[k] = (entry{y / d, math.NaN(), want[k].count, int64(n)}); n > 1 {
			want[k] = entry{y / d, math.Sqrt(n/(n-1)*spread) / d, want[k].count, int64(n)}
		}
	}
	return want
}

// withValues returns the table with those values, and no standard errors.
func (t table) withValues(values map[string]float64) table {
	for key, e := range t {
		t[key] = entry{values[key], math.NaN(), e.count, e.episodes}
	}
	return t
}

// visits lists the steps of an episode that count.
func visits(steps []trueStep, s pipeline.Settings) (counted []int) {
	for t, step := range steps {
		if s.Visit == "every" || !slices.ContainsFunc(steps[:t], func(earlier trueStep) bool { return earlier.key == step.key }) {
			counted = append(counted, t)
		}
	}
	return counted
}

// discountedSum also returns the discount past the last step.
func discountedSum(steps []trueStep) (g, discount float64) {
	discount = 1
	for _, step := range steps {
		g += discount * step.reward
		discount *= step.discount
	}
	return g, discount
}

// alphaValues applies the episodes in turn, each from its last visit to its first.
func alphaValues(episodes [][]trueStep, s pipeline.Settings) map[string]float64 {
	values := map[string]float64{}
	for _, steps := range episodes {
		for _, t := range slices.Backward(visits(steps, s)) {
			value, seen := values[steps[t].key]
			if !seen {
				value = s.Initial
			}
			g, _ := discountedSum(steps[t:])
			values[steps[t].key] = value + s.Alpha*(g-value)
		}
	}
	return values
}

// solvedValues repeats the update of TD or of bootstrap until it no longer moves. Gamma must be below 1.
func solvedValues(episodes [][]trueStep, cuts map[int]trueStep, s pipeline.Settings) map[string]float64 {
	type target struct {
		seen, discount float64
		next           string
	}
	targets := map[string][]target{}
	for n, steps := range episodes {
		for _, t := range visits(steps, s) {
			end := len(steps)
			if s.Method == "td" {
				end = t + 1
			}
			var goal target
			goal.seen, goal.discount = discountedSum(steps[t:end])
			if end < len(steps) {
				goal.next = steps[end].key
			} else if cut, found := cuts[n]; found {
				goal.next = cut.key
			}
			targets[steps[t].key] = append(targets[steps[t].key], goal)
		}
	}
	values, size := map[string]float64{}, 1.0
	for moved := true; moved; {
		moved = false
		for k, all := range targets {
			sum := 0.0
			for _, goal := range all {
				sum += goal.seen + goal.discount*values[goal.next]
			}
			mean := sum / float64(len(all))
			moved = moved || math.Abs(mean-values[k]) > 2e-15*size
			values[k], size = mean, max(size, math.Abs(mean))
		}
	}
	return values
}

// tableOf takes the outcome of a job, and closes its result.
func tableOf(t testing.TB) func(*pipeline.Result, error) table {
	return func(result *pipeline.Result, err error) table {
		t.Helper()
		check(t, err)
		defer result.Close()
		if r := result.Summary.Rows; r.Read+r.CarriedIn != r.Counted+r.CarriedOut+r.Repeated+r.Filtered+r.Dropped {
			t.Errorf("the rows do not add up: %+v", r)
		}
		got, parts := table{}, len(result.Table.Header.Key)
		var previous string
		check(t, result.Table.Scan(t.Context(), func(columns []*column.Vector) error {
			for i := range columns[0].Len() {
				var key []string
				for _, part := range columns[:parts] {
					key = append(key, part.Text(i))
				}
				if sortKey := string(column.AppendRowKey(nil, columns[:parts], i)); sortKey > previous {
					previous = sortKey
				} else {
					t.Errorf("the key %v is out of order", key)
				}
				rest := columns[parts:]
				got[strings.Join(key, "|")] = entry{rest[sink.Value].FloatOrNaN(i), rest[sink.StdErr].FloatOrNaN(i), rest[sink.Count].Ints()[i], rest[sink.EpisodeCount].Ints()[i]}
			}
			return nil
		}))
		return got
	}
}

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance || math.IsNaN(got) && math.IsNaN(want)
}

// sameTable is the promise: the same counts, and values within 1e-12 of the size of the returns.
func sameTable(t testing.TB, what string, got, want table) {
	t.Helper()
	size := 1.0
	for _, e := range want {
		if !math.IsNaN(e.value) {
			size = max(size, math.Abs(e.value))
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s: %d keys, want %d", what, len(got), len(want))
	}
	for key, w := range want {
		g := got[key]
		// Where one weight dwarfs the others, the product leaves the error out, and the formula gives about zero.
		lopsided := math.IsNaN(g.stdErr) && g.episodes > 1 && w.stdErr < 1e-8*size
		if g.count != w.count || g.episodes != w.episodes || !near(g.value, w.value, 1e-12*size) || !near(g.stdErr, w.stdErr, 1e-11*size) && !lopsided {
			t.Fatalf("%s: %s has %+v, want %+v", what, key, g, w)
		}
	}
}
