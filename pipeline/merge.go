package pipeline

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Merge adds up the results that opts.Inputs names, and finishes their open
// episodes unless opts.Partial is set. Of the settings it takes only the
// choices for findings. With opts.Shard it does one stage, and the results of all stages are then merged.
func Merge(ctx context.Context, opts Options) (*Result, error) {
	ws, ctx, err := openWorkspace(ctx, spec.Merge, &opts)
	if err != nil {
		return nil, err
	}
	defer ws.close()
	p, err := planMerge(ctx, ws, &opts)
	if err != nil {
		return nil, err
	}
	return compute(ctx, ws, p)
}

func planMerge(ctx context.Context, ws *workspace, opts *Options) (*plan, error) {
	switch {
	case opts.Shard.Count > spill.Fanout:
		return nil, fault.Usage("a merge has at most %d stages", spill.Fanout)
	case opts.DistinctEpisodes && opts.Partial:
		return nil, fault.Usage("--distinct-episodes finishes the episodes of each result, so it cannot be used with --partial")
	}
	priors, err := ledger.OpenPriors(ctx, ws.store, opts.Inputs, opts.Output)
	if err != nil {
		return nil, err
	}
	mode := episode.Finish
	if opts.Partial {
		mode = episode.Partial
	}
	p := newPlan(priors[0].Header.Kind, mode, opts)
	p.priors = priors
	p.stage = opts.Shard
	if err := p.joinPriors(); err != nil {
		return nil, err
	}
	if err := p.createOutputs(ctx, ws, opts); err != nil {
		return nil, err
	}
	if err := p.bindWithoutLog(ctx, ws); err != nil {
		return nil, err
	}
	p.baselines, err = sharedBaselines(ctx, priors)
	if err != nil {
		return nil, err
	}
	if err := p.numberFiles(); err != nil {
		return nil, err
	}
	p.header.ShardSets, err = ledger.JoinShards(priors, opts.Partial)
	if opts.Shard.Count > 0 {
		p.header.ShardSets = append(p.header.ShardSets, ledger.Stage(priors, opts.Shard.Index, opts.Shard.Count))
	}
	return p, err
}

// joinPriors gives the header settings and a schema that hold those of all priors, and picks the priors of the plan's stage.
func (p *plan) joinPriors() error {
	h := &p.header
	first := p.priors[0]
	h.Schema = first.Header.Schema
	h.Settings = first.Header.Settings.Overlay(&h.Settings)
	var ignore []string
	if !h.Shape.HasOrder && h.Settings.Window == 0 { // an order that only told update the time is not needed again
		h.Order = nil
		ignore = []string{"order"}
	}
	for i, prior := range p.priors {
		if name, mine, theirs := h.Settings.Difference(&prior.Header.Settings, ignore...); name != "" {
			return differentSettings(p.priors, prior, name, mine, theirs)
		}
		if err := p.absorb(prior, first.Location); err != nil {
			return err
		}
		unchecked := slices.ContainsFunc(p.priors, func(other *ledger.Prior) bool { return prior.Header.Forgotten != nil && !prior.SameMerge(other) })
		if unchecked && !p.distinctEpisodes {
			return fault.Data("%s no longer keeps the ids of its older episodes, so they cannot be checked against the other results; give --distinct-episodes if no episode is in both", prior.Location)
		}
		h.Settings = prior.Header.Settings.Overlay(&h.Settings)
		prior.Taken = p.stage.Count == 0 || i%p.stage.Count == p.stage.Index
	}
	h.Settings.KeepIDs = 0
	if p.mode == episode.Finish {
		h.Settings.CarryAll = false
	}
	return h.Settings.Resolve(p.mode)
}

// differentSettings names the result that a prior differs from, or else blames the flag.
func differentSettings(priors []*ledger.Prior, prior *ledger.Prior, name, mine, theirs string) error {
	for _, other := range priors {
		if found, a, b := other.Header.Settings.Difference(&prior.Header.Settings); found == name {
			return fault.Data("%s has --%s %s, and %s has --%[2]s %[5]s; results with different settings cannot be added up", other.Location, name, a, prior.Location, b)
		}
	}
	return fault.Usage("%s was computed with --%s %s, so it cannot be merged with --%[2]s %[4]s", prior.Location, name, theirs, mine)
}
