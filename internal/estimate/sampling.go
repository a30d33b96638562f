package estimate

import (
	"context"
	"fmt"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// importanceSampling weights each return by how much likelier the target policy makes the steps that follow.
type importanceSampling struct{ *means }

func newImportanceSampling(env *Env) importanceSampling {
	m := newMeans(env, "ess", "_scale", "_sum", "_residue", "_weight", "_mass", "_mass_squares", "_spread", "_cross", "_squares")
	m.mayOverflow = true // an ordinary estimate can itself be infinite
	return importanceSampling{m}
}

func (i importanceSampling) NewFolder() Folder {
	s := &i.Header.Settings
	return &samplingFolder{i.newFolder(), reducer.Sampling{
		Gamma: *s.Gamma, EveryVisit: s.Visit == spec.EveryVisit, Weighted: s.Weighting == spec.Weighted, ActionValues: i.Header.ActionParts > 0, Clip: s.Clip,
	}}
}

func (i importanceSampling) Finish(ctx context.Context) (*sink.Table, error) {
	table := i.table(nil)
	table.Fields[len(i.Header.Key)+sink.Value].Nullable = true // where every weight is zero
	scan, explain := table.Scan, sync.OnceFunc(i.explainIntervals)
	table.Scan = func(ctx context.Context, use func([]*column.Vector) error) error {
		if err := scan(ctx, use); err != nil {
			return err
		}
		explain()
		return nil
	}
	return table, i.combine(ctx)
}

// explainIntervals says why intervals of the latest scan were null or wide.
func (i importanceSampling) explainIntervals() {
	var doubts [interval.Doubts]int64
	var widened int64
	for _, builder := range i.builders {
		widened += builder.Widened
		for doubt, count := range builder.Doubts {
			doubts[doubt] += count
		}
	}
	missed := "the policy takes actions or paths that the log seldom or never does, or the propensities are too large"
	if i.Header.Settings.Clip != 0 {
		missed = "--clip has cut them, " + missed
	}
	note := func(count int64, format string, args ...any) {
		if count > 0 {
			i.Note("in %s, %s", fault.Count(count, "row"), fmt.Sprintf(format, args...))
		}
	}
	note(doubts[interval.FewSamples], "there is no interval, as the weights leave fewer than %d effective samples", interval.MinWeightedSamples)
	note(doubts[interval.MissingWeight], "there is no interval, as the weights average under a half: %s", missed)
	note(doubts[interval.ExcessWeight], "there is no interval, as the weights average over 1: the propensities are too small")
	note(widened, "the weights average under 1, so the interval is widened for the episodes that the log may lack")
}

type samplingFolder struct {
	*meansFolder
	sampling reducer.Sampling
}

func (f *samplingFolder) Fold(e *episode.Episode) (float64, error) {
	f.prepare(e)
	rewards, gamma := e.Series(f.gamma)
	f.sampling.Gamma = gamma
	g := f.table.AddWeightedEpisode(e.Keys, rewards, e.Ratios, f.sampling)
	return g, f.table.Err()
}
