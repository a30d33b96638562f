package compare

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/resulttest"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/reducer"
)

var (
	null   = math.NaN()
	intKey = resulttest.IntKey
	row    = resulttest.NewRow
	check  = resulttest.Check
)

func save(t *testing.T, key []column.Field, rows ...resulttest.Row) string {
	return resulttest.Save(t, resulttest.Header(key...), rows...)
}

func open(t *testing.T, result, baseline string) (*Comparison, []Change) {
	return openWith(t, Options{Result: result, Baseline: baseline})
}

func openWith(t *testing.T, opts Options) (c *Comparison, changes []Change) {
	t.Helper()
	c, err := Open(t.Context(), resulttest.Store, opts)
	check(t, err)
	check(t, c.Each(t.Context(), func(change *Change) error {
		changes = append(changes, *change)
		return nil
	}))
	return c, changes
}

func verdicts(changes []Change) (all []Verdict) {
	for _, change := range changes {
		all = append(all, change.Verdict)
	}
	return all
}

func TestVerdicts(t *testing.T) {
	before := save(t, []column.Field{{Name: "state", Type: column.Int32}},
		row(0, 1, 0.1, 100), row(1, 1, 0.1, 100), row(2, 1, 0.1, 100), row(3, 1, 0.1, 100),
		row(4, 0, 0, 2), row(5, 0, 0, 100), row(6, 0.3, 0, 100), row(7, 0, null, 1), row(9, 0, 0, 5))
	now := save(t, intKey,
		row(1, 2, 0.1, 100), row(2, 0, 0.1, 100), row(3, 1.3, 0.1, 100),
		row(4, 1, 0, 2), row(5, 1, 0, 100), row(6, math.Nextafter(0.3, 1), 0, 100), row(7, 9, 0.1, 100), row(8, 0, 0, 5))
	c, changes := open(t, now, before)
	// State 3 is 2.1 standard errors off, which would pass if it were the only one tested.
	resulttest.Equal(t, "verdicts", verdicts(changes), []Verdict{Gone, Rose, Fell, WithinNoise, WithinNoise, Rose, Unchanged, NotTestable, New, Gone})
	resulttest.Equal(t, "counts", c.Counts, Counts{Rose: 2, Fell: 1, WithinNoise: 2, Unchanged: 1, NotTestable: 1, New: 1, Gone: 2})
	resulttest.Equal(t, "relation", c.Relation, Unknown)
}

func TestKeysThatCannotBeCompared(t *testing.T) {
	result := save(t, intKey, row(1, 0, 0, 1))
	for _, key := range [][]column.Field{resulttest.TextKey, {{Name: "other", Type: column.Int64}}, {intKey[0], {Name: "action", Type: column.Int64}}} {
		_, err := Open(t.Context(), resulttest.Store, Options{Result: result, Baseline: save(t, key)})
		if !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), "keyed by (state int64)") || !strings.Contains(err.Error(), spellKey(key)) {
			t.Errorf("against %v: %v", key, err)
		}
	}
}

func TestKeysNamedLikeFiguresAreRenamed(t *testing.T) {
	result := save(t, []column.Field{{Name: "verdict", Type: column.String}, {Name: "state_verdict", Type: column.String}})
	c, _ := open(t, result, result)
	resulttest.Equal(t, "key", column.Names(c.Table().Header.Key), []string{"state_verdict", "state_state_verdict"})
}

func TestPartsOfOneLogAreNotSaidToShareRows(t *testing.T) {
	log := resulttest.Play(t, t.TempDir(), simulate.Options{Environment: "random-walk", Episodes: 200})
	part := func(where string) string {
		return resulttest.Run(t, spec.Settings{Roles: spec.Roles{Where: where}}, log)
	}
	c, _ := open(t, part("episode_id % 2 == 0"), part("episode_id % 2 == 1"))
	resulttest.Equal(t, "relation", c.Relation, Filtered)
}

func TestUpdateIsComparedByItsAddedEpisodes(t *testing.T) {
	byUnit := spec.Settings{}
	byUnit.Unit = "episode_id % 700"
	for _, settings := range []spec.Settings{{Visit: spec.FirstVisit}, {Visit: spec.EveryVisit}, byUnit} {
		tolerance := 1e-9
		if settings.Unit != "" { // whose sums are stored rounded
			tolerance = 1e-4
		}
		logs, dir := t.TempDir(), t.TempDir()
		tonight, lastNight := filepath.Join(dir, "tonight"), filepath.Join(dir, "last night")
		update := func(opts simulate.Options) (log string) {
			log = resulttest.Play(t, logs, opts)
			result, err := pipeline.Update(t.Context(), pipeline.Options{Inputs: []string{logs}, Output: tonight, Settings: settings})
			check(t, err)
			result.Close()
			return log
		}
		update(simulate.Options{Environment: "random-walk", Episodes: 5000})
		content, err := os.ReadFile(tonight)
		check(t, err)
		check(t, os.WriteFile(lastNight, content, 0o600))
		added := resulttest.Run(t, settings, update(simulate.Options{Environment: "random-walk", Episodes: 500, Seed: 1}))

		c, changes := open(t, tonight, lastNight)
		resulttest.Equal(t, "relation", c.Relation, Extended)
		resulttest.Equal(t, "counts", c.Counts, Counts{WithinNoise: 5})
		c, alone := open(t, added, lastNight)
		resulttest.Equal(t, "relation of the added log", c.Relation, Separate)
		for i, change := range changes {
			resulttest.Near(t, "added value", change.Added.Value, alone[i].Now.Value, 1e-9)
			resulttest.Near(t, "added stderr", change.Added.StdErr, alone[i].Now.StdErr, tolerance)
			resulttest.Equal(t, "added episodes", change.Added.Episodes, alone[i].Now.Episodes)
			resulttest.Near(t, "added samples", change.Added.Samples, alone[i].Now.Samples, 1e-6)
			share := change.Difference() / alone[i].Difference()
			resulttest.Near(t, "low", change.Low, share*alone[i].Low, tolerance)
			resulttest.Near(t, "high", change.High, share*alone[i].High, tolerance)
		}
	}
}

func TestSmallNightCanShowAChange(t *testing.T) {
	logs := t.TempDir()
	before := resulttest.Run(t, spec.Settings{}, resulttest.Play(t, logs, simulate.Options{Environment: "blackjack", Episodes: 100_000}))
	resulttest.Play(t, logs, simulate.Options{Environment: "blackjack", Episodes: 3000, Seed: 1, Policy: simulate.Random})
	p, _ := open(t, resulttest.Run(t, spec.Settings{}, logs), before)
	if p.Counts.Fell == 0 {
		t.Fatal("hitting on 20 and 21 went unnoticed")
	}
}

func TestEstimatorsOnOneLog(t *testing.T) {
	log := resulttest.Play(t, t.TempDir(), simulate.Options{Environment: "random-walk", Episodes: 2000})
	first, td := resulttest.Run(t, spec.Settings{}, log), resulttest.Run(t, spec.Settings{Method: spec.TD}, log)
	visit := SettingDifference{"visit", "every", "first"}
	for name, c := range map[string]struct {
		now, before string
		relation    Relation
		changes     Counts
		differences []SettingDifference
	}{
		"every visit": {resulttest.Run(t, spec.Settings{Visit: spec.EveryVisit}, log), first, Shared, Counts{WithinNoise: 5}, []SettingDifference{visit}},
		"TD":          {td, first, Unknown, Counts{WithinNoise: 4, Unchanged: 1}, []SettingDifference{{"method", "td", "mc"}, visit}},
		"against TD":  {resulttest.Run(t, spec.Settings{Visit: spec.EveryVisit, Gamma: new(0.5)}, log), td, Unknown, Counts{Fell: 5}, []SettingDifference{{"gamma", "0.5", "1"}, {"method", "mc", "td"}}},
		"both TD":     {resulttest.Run(t, spec.Settings{Method: spec.TD, Gamma: new(0.5)}, log), td, Unknown, Counts{NotTestable: 5}, []SettingDifference{{"gamma", "0.5", "1"}}},
		"alpha":       {resulttest.Run(t, spec.Settings{Alpha: 0.1}, log), first, Unknown, Counts{NotTestable: 5}, []SettingDifference{{"alpha", "0.1", "none"}}},
	} {
		p, _ := open(t, c.now, c.before)
		resulttest.Equal(t, name, p.Counts, c.changes)
		resulttest.Equal(t, name, p.SettingDifferences(), c.differences)
		resulttest.Equal(t, name, p.Relation, c.relation)
	}
}

func TestGap(t *testing.T) {
	// The variances are 4 and 1, and (99×4 + 24×1 + 20) / 124 together.
	side := func(value, n float64) Estimate {
		return Estimate{Estimate: interval.Estimate{Value: value, StdErr: 0.2, Samples: n}, Evidence: n}
	}
	g := measureGap(new(side(0, 100)), new(side(1, 25)))
	resulttest.Near(t, "t", g.t, 1/math.Sqrt(4.0/100+440.0/124/25), 1e-12)
	resulttest.Equal(t, "freedom", g.freedom, 24)
	// Student's quantile at 0.9975 with 10 degrees of freedom is 3.581.
	ten := newThreshold(10)
	resulttest.Equal(t, "threshold", []bool{ten.exceededBy(gap{3.57, 10, 1, 2}), ten.exceededBy(gap{-3.59, 10, -2, -1})}, []bool{false, true})
	resulttest.Equal(t, "an interval that holds zero", ten.exceededBy(gap{9, 10, -1, 2}), false)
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
	resulttest.Near(t, "value", rest.Value(), 5, 1e-12)
	resulttest.Near(t, "stderr", rest.StdErr(), added.StdErr(), 1e-12)
	resulttest.Near(t, "effective size", rest.EffectiveSize(), 1.6, 1e-12)
}

// Rare rewards and lopsided samples are where Welch's test alone gives false alarms, and its interval fails.
func TestFalseAlarmsAreRareAndIntervalsCover(t *testing.T) {
	const comparisons, keys = 100, 50
	rng := rand.New(rand.NewPCG(1, 2))
	coin := func(p float64) func() float64 {
		return func() float64 { return float64(column.Bit(rng.Float64() < p)) }
	}
	revenue := func() float64 { return coin(0.03)() * math.Exp(rng.NormFloat64()) }
	for i, draw := range []func() float64{rng.NormFloat64, rng.ExpFloat64, coin(0.5), coin(0.02), revenue} {
		returns := interval.Empty()
		for range 2000 {
			returns = returns.With(draw())
		}
		sample := func(n int) Estimate {
			var stats reducer.Stats
			for range n {
				stats.Merge(&reducer.Stats{Count: 1, Episodes: 1, Sum: draw(), Weight: 1, Squares: 1})
			}
			e := interval.Estimate{Value: stats.Value(), StdErr: stats.StdErr(), Samples: float64(n), Returns: returns}
			return Estimate{Estimate: e, Evidence: e.Samples}
		}
		for _, sizes := range [][2]int{{2, 2}, {5, 200}, {30, 200}, {100, 100}} {
			limit := newThreshold(keys)
			var alarms, covered uint64
			for range comparisons * keys {
				g := measureGap(new(sample(sizes[0])), new(sample(sizes[1])))
				alarms += column.Bit(limit.exceededBy(g))
				covered += column.Bit(g.low <= 0 && 0 <= g.high)
			}
			if alarms > comparisons*falseAlarms || covered < comparisons*keys*95/100 {
				t.Errorf("distribution %d with %v episodes: %d false alarms, and %d intervals cover", i, sizes, alarms, covered)
			}
		}
	}
}
