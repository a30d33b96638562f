package pipeline_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/pipeline"
)

const firstSeed uint64 = 900

var seeds = flag.Uint64("seeds", 120, "how many random logs TestThePromise tries")

// TestThePromise holds every way of computing a table against the oracle,
// however the log is spelled, ordered, cut, sharded, merged or fed in.
func TestThePromise(t *testing.T) {
	for seed := firstSeed; seed < firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			p := &promise{T: t, world: newWorld(seed), dir: t.TempDir()}
			target := p.maybePolicy()
			if target == nil {
				p.maybeOtherEstimator()
			}
			question := p.ask(target != nil)
			t.Logf("%+v %v", p.spelling, p.settings.Flags())
			files := p.files()
			want := p.oracle(question, target)
			var paths []string
			for n, rows := range files {
				paths = append(paths, p.write(t, filepath.Join(p.dir, "log"), n, rows))
			}

			opts := p.options(filepath.Join(p.dir, "log"))
			opts.Settings = p.settings
			result, err := pipeline.Run(t.Context(), opts)
			sameTable(t, "one run", tableOf(t)(result, err), want)
			p.rows = result.Summary.Rows

			if p.settings.Alpha > 0 { // which does not merge
				if p.updatable() {
					sameTable(t, "nights", tableOf(t)(pipeline.Open(t.Context(), p.nights(paths), pipeline.Resources{})), want)
				}
				return
			}
			p.sameResult("shards", p.mergeTree(p.shards()), want)
			p.sameResult("a partial for each file", p.mergeTree(p.partials(paths, files)), want)
			if p.updatable() {
				sameTable(t, "nights", tableOf(t)(pipeline.Merge(t.Context(), p.options(p.nights(paths)))), want)
			}
		})
	}
}

type promise struct {
	*testing.T
	*world
	dir     string
	outputs int
	rows    episode.RowCounts
}

func (p *promise) options(inputs ...string) pipeline.Options {
	p.outputs++
	opts := pipeline.Options{Inputs: inputs, Output: filepath.Join(p.dir, fmt.Sprintf("out-%d.parquet", p.outputs))}
	if opts.Workers, opts.SpillDir = 1+p.rng.IntN(4), p.dir; p.rng.IntN(4) > 0 {
		opts.Shrink(pick(p.rng, 8, 30, 200))
	}
	return opts
}

// maybePolicy turns some worlds to importance sampling.
func (p *promise) maybePolicy() func(trueStep) float64 {
	if p.rng.IntN(4) > 0 || p.grouping == "lists" {
		return nil
	}
	type row struct {
		Small       int64   `parquet:"small"`
		Action      int32   `parquet:"action"`
		Probability float64 `parquet:"probability"`
	}
	target := func(s trueStep) float64 {
		return [][2]float64{{0.25, 0.75}, {0.5, 0.5}, {0.4, 0.6}, {0.25, 0.75}, {0, 1}}[s.state%5][s.action]
	}
	var rows []row
	for i := range int64(2 * states) {
		rows = append(rows, row{i / 2, int32(i % 2), target(trueStep{state: i / 2, action: i % 2})})
	}
	s := &p.settings
	s.State, s.Weighting, s.Policy = []string{"small"}, pick(p.rng, "weighted", "ordinary"), writeFile(p.T, filepath.Join(p.dir, "policy.parquet"), rows)
	return target
}

// maybeOtherEstimator turns some worlds to TD, bootstrap or a constant alpha.
func (p *promise) maybeOtherEstimator() {
	s := &p.settings
	switch p.rng.IntN(8) {
	case 0:
		s.Method, s.Visit, s.Gamma = "td", "every", new(pick(p.rng, 0.9, 0))
		if p.final == "" && !p.filtered {
			s.OnTruncated = pick(p.rng, s.OnTruncated, "bootstrap")
		}
	case 1:
		if p.final == "" && !p.filtered {
			s.OnTruncated, s.Gamma = "bootstrap", new(0.9)
		}
	case 2, 3:
		if p.arrangement != "shuffled" && p.flags && p.grouping != "idle" && !p.repeats { // so that episodes end in the order of their last times
			s.Alpha, s.Initial, s.OnUnfinished = pick(p.rng, 0.05, 0.5, 1), pick(p.rng, 0.0, 3), "drop"
		}
	}
}

func (p *promise) oracle(q *question, target func(trueStep) float64) table {
	if p.settings.Alpha > 0 {
		end := func(e trueEpisode) int64 { return e.steps[len(e.steps)-1].time }
		slices.SortStableFunc(p.episodes, func(a, b trueEpisode) int { return int(end(a) - end(b)) })
	}
	episodes, cuts := p.counted()
	episodes, cuts = q.answer(p.world, episodes, cuts)
	want := oracle(episodes, p.settings, target)
	switch {
	case p.settings.Alpha > 0:
		return want.withValues(alphaValues(episodes, p.settings))
	case p.settings.Method == "td" || len(cuts) > 0:
		return want.withValues(solvedValues(episodes, cuts, p.settings))
	}
	return want
}

func (p *promise) run(opts pipeline.Options, entry entryPoint) string {
	p.Helper()
	tableOf(p.T)(entry(p.Context(), opts))
	return opts.Output
}

type entryPoint func(context.Context, pipeline.Options) (*pipeline.Result, error)

func (p *promise) partialOptions(input string) pipeline.Options {
	opts := p.options(input)
	opts.Settings, opts.Partial = p.settings, true
	opts.CarryAll = p.repeats
	return opts
}

func (p *promise) shards() (results []string) {
	count := 1 + p.rng.IntN(7)
	for i := range count {
		opts := p.partialOptions(filepath.Join(p.dir, "log"))
		opts.Shard = pipeline.Shard{Index: i, Count: count}
		results = append(results, p.run(opts, pipeline.Run))
	}
	return results
}

func (p *promise) partials(paths []string, files [][]fileRow) (results []string) {
	for i, path := range paths {
		if len(files[i]) > 0 {
			results = append(results, p.run(p.partialOptions(path), pipeline.Run))
		}
	}
	return results
}

// mergeTree merges random subsets, sometimes in stages, until one whole result is left.
func (p *promise) mergeTree(results []string) string {
	for {
		p.rng.Shuffle(len(results), func(i, j int) { results[i], results[j] = results[j], results[i] })
		n := 1 + p.rng.IntN(len(results))
		partial := n < len(results) || p.rng.IntN(4) == 0
		inputs := results[:n]
		if stages := p.rng.IntN(6); stages > 0 && stages < 4 && (!partial || n == len(results)) {
			inputs = nil
			for i := range stages {
				opts := p.options(results...)
				opts.Partial, opts.Shard = partial, pipeline.Shard{Index: i, Count: stages}
				inputs = append(inputs, p.run(opts, pipeline.Merge))
			}
		}
		opts := p.options(inputs...)
		opts.Partial = partial
		if results = append(slices.Clone(results[n:]), p.run(opts, pipeline.Merge)); !partial {
			return results[0]
		}
	}
}

// sameResult also wants every row to have met the fate that it met in one run.
func (p *promise) sameResult(what, path string, want table) {
	p.Helper()
	result, err := pipeline.Open(p.Context(), path, pipeline.Resources{})
	sameTable(p.T, what, tableOf(p.T)(result, err), want)
	if result.Summary.Rows != p.rows {
		p.Errorf("%s: rows %+v, want %+v", what, result.Summary.Rows, p.rows)
	}
}

// updatable leaves out the logs that update rightly stops at: those with no ends, streams ordered by text, and rows that come too late.
func (p *promise) updatable() bool {
	byStepAlone := p.sequence == "step" && p.grouping == "id" || p.grouping == "lists"
	if (p.grouping == "stream" || p.grouping == "none") && p.settings.Order[0] == "stamp" {
		return false
	}
	return (p.flags || p.grouping == "idle" || p.grouping == "lists") && (p.arrangement != "shuffled" || byStepAlone)
}

// nights feeds the files in a few at a time, and deletes some that have been read.
func (p *promise) nights(paths []string) string {
	inbox, output := filepath.Join(p.dir, "inbox"), filepath.Join(p.dir, "nightly.parquet")
	check(p.T, os.Mkdir(inbox, 0o755))
	for first := true; len(paths) > 0; first = false {
		n := min(1+p.rng.IntN(3), len(paths))
		for _, path := range paths[:n] {
			check(p.T, os.Rename(path, filepath.Join(inbox, filepath.Base(path))))
		}
		opts := p.options(inbox)
		if opts.Output = output; first || p.rng.IntN(2) == 0 {
			opts.Settings = p.settings
		}
		if p.repeats {
			opts.OnLate = "drop"
		}
		if p.run(opts, pipeline.Update); p.rng.IntN(2) == 0 {
			check(p.T, os.Remove(filepath.Join(inbox, filepath.Base(paths[0]))))
		}
		paths = paths[n:]
	}
	return output
}
