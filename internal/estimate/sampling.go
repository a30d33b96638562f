package estimate

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/episode"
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
	return &samplingFolder{i.reducer.NewTable(), reducer.Sampling{
		Gamma: *s.Gamma, EveryVisit: s.Visit == spec.EveryVisit, Weighted: s.Weighting == spec.Weighted, ActionValues: i.Header.ActionParts > 0, Clip: s.Clip,
	}}
}

func (i importanceSampling) Finish(ctx context.Context) (*sink.Table, error) {
	table := i.table(nil)
	table.Fields[len(i.Header.Key)+sink.Value].Nullable = true // where every weight is zero
	return table, i.combine(ctx)
}

type samplingFolder struct {
	table    *reducer.Table
	sampling reducer.Sampling
}

func (f *samplingFolder) Fold(e *episode.Episode) (float64, error) {
	g := f.table.AddWeightedEpisode(e.Keys, e.Rewards, e.Ratios, f.sampling)
	return g, f.table.Err()
}

func (f *samplingFolder) Close() error { return f.table.Close() }
