package report

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

func TestVerdicts(t *testing.T) {
	before := save(t, []column.Field{{Name: "state", Type: column.Int32}},
		row{0, 1, 0.1, 100}, row{1, 1, 0.1, 100}, row{2, 1, 0.1, 100}, row{3, 1, 0.1, 100},
		row{4, 0, 0, 2}, row{5, 0, 0, 100}, row{6, 0.3, 0, 100}, row{7, 0, null, 1}, row{9, 0, 0, 5})
	now := save(t, intKey,
		row{1, 2, 0.1, 100}, row{2, 0, 0.1, 100}, row{3, 1.3, 0.1, 100},
		row{4, 1, 0, 2}, row{5, 1, 0, 100}, row{6, math.Nextafter(0.3, 1), 0, 100}, row{7, 9, 0.1, 100}, row{8, 0, 0, 5})
	p, html := open(t, now, before)
	var verdicts []verdict
	for _, r := range p.Table.Rows {
		verdicts = append(verdicts, verdict(r[len(r)-2]))
	}
	// State 3 is 2.1 standard errors off, which would pass if it were the only one tested.
	equal(t, "verdicts", verdicts, []verdict{gone, rose, fell, steady, steady, rose, unchanged, untested, appeared, gone})
	equal(t, "counts", p.Comparison.Changes, Changes{Rose: 2, Fell: 1, WithinNoise: 2, Unchanged: 1, NotTestable: 1, New: 1, Gone: 2})
	says(t, html, "3 states moved by more than noise</strong>, of 5 tested", "may share episodes")
}

func TestKeysThatCannotBeCompared(t *testing.T) {
	result := save(t, intKey, row{1, 0, 0, 1})
	for _, key := range [][]column.Field{textKey, {{Name: "other", Type: column.Int64}}, {intKey[0], {Name: "action", Type: column.Int64}}} {
		_, err := Write(t.Context(), store, Options{Result: result, Baseline: save(t, key), Output: filepath.Join(t.TempDir(), "page.html")})
		if !errors.Is(err, fault.ErrUsage) {
			t.Fatalf("against %v: %v", key, err)
		}
		says(t, err.Error(), "keyed by (state int64)", spellKey(key))
	}
}

func TestUpdateIsComparedByItsAddedEpisodes(t *testing.T) {
	for _, visit := range []string{sink.FirstVisit, sink.EveryVisit} {
		logs, dir := t.TempDir(), t.TempDir()
		tonight, lastNight := filepath.Join(dir, "tonight"), filepath.Join(dir, "last night")
		update := func(opts simulate.Options) (log string) {
			log = play(t, logs, opts)
			result, err := pipeline.Update(t.Context(), pipeline.Options{Inputs: []string{logs}, Output: tonight, Settings: sink.Settings{Visit: visit}})
			check(t, err)
			result.Close()
			return log
		}
		update(simulate.Options{Environment: "random-walk", Episodes: 5000})
		content, err := os.ReadFile(tonight)
		check(t, err)
		check(t, os.WriteFile(lastNight, content, 0o600))
		added := run(t, sink.Settings{Visit: visit}, update(simulate.Options{Environment: "random-walk", Episodes: 500, Seed: 1}))

		p, html := open(t, tonight, lastNight)
		equal(t, "relation", p.Comparison.Relation, extended)
		equal(t, "changes", p.Comparison.Changes, Changes{WithinNoise: 5})
		says(t, html, "the added episodes alone")
		alone, _ := open(t, added, lastNight)
		equal(t, "relation of the added log", alone.Comparison.Relation, separate)
		want := map[string]estimate{}
		for _, s := range alone.Unproven.States {
			want[string(s.key)] = s.Now
		}
		for _, s := range p.Unproven.States {
			near(t, "added value", s.Added.Value, want[string(s.key)].Value, 1e-9)
			near(t, "added stderr", s.Added.StdErr, want[string(s.key)].StdErr, 1e-9)
			equal(t, "added episodes", s.Added.Episodes, want[string(s.key)].Episodes)
		}
	}
}

func TestSmallNightCanShowAChange(t *testing.T) {
	logs := t.TempDir()
	before := run(t, sink.Settings{}, play(t, logs, simulate.Options{Environment: "blackjack", Episodes: 100_000}))
	play(t, logs, simulate.Options{Environment: "blackjack", Episodes: 3000, Seed: 1, Policy: simulate.Random})
	p, _ := open(t, run(t, sink.Settings{}, logs), before)
	if p.Comparison.Fell == 0 {
		t.Fatal("hitting on 20 and 21 went unnoticed")
	}
	equal(t, "the largest move is a fall", p.Moved.States[0].Verdict, fell)
}

func TestEstimatorsOnOneLog(t *testing.T) {
	log := play(t, t.TempDir(), simulate.Options{Environment: "random-walk", Episodes: 2000})
	first, td := run(t, sink.Settings{}, log), run(t, sink.Settings{Method: sink.TD}, log)
	visit := difference{"visit", "every", "first"}
	for name, c := range map[string]struct {
		now, before string
		relation    relation
		changes     Changes
		differences []difference
	}{
		"every visit": {run(t, sink.Settings{Visit: sink.EveryVisit}, log), first, shared, Changes{WithinNoise: 5}, []difference{visit}},
		"TD":          {td, first, unknown, Changes{WithinNoise: 4, Unchanged: 1}, []difference{{"method", "td", "mc"}, visit}},
		"against TD":  {run(t, sink.Settings{Visit: sink.EveryVisit, Gamma: new(0.5)}, log), td, unknown, Changes{Fell: 5}, []difference{{"gamma", "0.5", "1"}, {"method", "mc", "td"}}},
		"both TD":     {run(t, sink.Settings{Method: sink.TD, Gamma: new(0.5)}, log), td, unknown, Changes{NotTestable: 5}, []difference{{"gamma", "0.5", "1"}}},
		"alpha":       {run(t, sink.Settings{Alpha: 0.1}, log), first, unknown, Changes{NotTestable: 5}, []difference{{"alpha", "0.1", "none"}}},
	} {
		p, _ := open(t, c.now, c.before)
		equal(t, name, p.Comparison.Changes, c.changes)
		equal(t, name, p.Differences, c.differences)
		equal(t, name, p.Comparison.Relation, c.relation)
	}
}

func TestGap(t *testing.T) {
	// The variances are 4 and 1, and (99×4 + 24×1 + 20) / 124 together.
	g, _ := measureGap(estimate{Value: 0, StdErr: 0.2, Evidence: 100}, estimate{Value: 1, StdErr: 0.2, Evidence: 25})
	near(t, "t", g.t, 1/math.Sqrt(4.0/100+440.0/124/25), 1e-12)
	equal(t, "freedom", g.freedom, 24)
	// Student's quantile at 0.9975 with 10 degrees of freedom is 3.581.
	ten := newThreshold(10)
	equal(t, "threshold", []bool{ten.exceededBy(gap{3.57, 10}), ten.exceededBy(gap{-3.59, 10})}, []bool{false, true})
}

func TestSubtractUndoesMergeOfWeights(t *testing.T) {
	episode := func(weight, g float64, scale int32) *reducer.Stats {
		return &reducer.Stats{Count: 1, Episodes: 1, Sum: weight * g, Weight: weight, Squares: weight * weight,
			Mass: weight, MassSquares: weight * weight, Scale: scale, Weighted: true}
	}
	part, added := episode(1, 2, 0), episode(1.5, 7, 2)
	part.Merge(episode(0.5, 3, 0))
	added.Merge(episode(1, -1, 1))
	whole := *part
	whole.Merge(added)
	rest := subtract(&whole, part)
	near(t, "value", rest.Value(), 5, 1e-12)
	near(t, "stderr", rest.StdErr(), added.StdErr(), 1e-12)
	near(t, "effective size", rest.EffectiveSize(), 1.6, 1e-12)
}

// Rare rewards and lopsided samples are where Welch's test alone cries wolf.
func TestFalseAlarmsAreRare(t *testing.T) {
	const pages, states = 200, 50
	rng := rand.New(rand.NewPCG(1, 2))
	coin := func(p float64) func() float64 {
		return func() float64 { return float64(column.Bit(rng.Float64() < p)) }
	}
	for i, draw := range []func() float64{rng.NormFloat64, rng.ExpFloat64, coin(0.5), coin(0.02)} {
		sample := func(n int) estimate {
			var stats reducer.Stats
			for range n {
				stats.Merge(&reducer.Stats{Count: 1, Episodes: 1, Sum: draw(), Weight: 1, Squares: 1})
			}
			return newEstimate(new(sink.Header), stats.Value(), &stats)
		}
		for _, sizes := range [][2]int{{2, 2}, {5, 200}, {30, 200}, {100, 100}} {
			alarms, limit := 0, newThreshold(states)
			for range pages * states {
				if g, ok := measureGap(sample(sizes[0]), sample(sizes[1])); ok && limit.exceededBy(g) {
					alarms++
				}
			}
			if alarms > pages*falseAlarms {
				t.Errorf("distribution %d with %v episodes: %d false alarms on %d pages", i, sizes, alarms, pages)
			}
		}
	}
}
