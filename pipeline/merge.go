package pipeline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Merge adds up the results that opts.Inputs names, and finishes their open
// episodes unless opts.Partial is set. Of the settings it takes only the
// choices for findings. With opts.Shard it does one stage, and the results of all stages are then merged.
func Merge(ctx context.Context, opts Options) (*Result, error) {
	mode := episode.Finish
	if opts.Partial {
		mode = episode.Partial
	}
	j, ctx, err := newJob(ctx, opts, mode)
	if err != nil {
		return nil, err
	}
	defer j.close()
	forMerging := opts.Partial || opts.Shard.Count > 0
	if err := cmp.Or(
		rule(opts.Records != nil || opts.EpisodesOut != "", "merge takes neither records nor --episodes-out"),
		rule(forMerging && (opts.NoAnnex || opts.Output == ""), "a partial result or a stage is only good for merging, so it needs --output and its annex"),
		rule(opts.Shard.Count > spill.Fanout, "a merge has at most %d stages", spill.Fanout),
		rule(opts.DistinctEpisodes && opts.Partial, "--distinct-episodes finishes the episodes of each result, so it cannot be used with --partial"),
		rule(opts.Bootstraps(), "bootstrap needs the whole log, so it works only in a plain run"),
	); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{j.createOutputs, j.openResults, j.joinResults} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return j.finish(ctx)
}

func (j *job) openResults(ctx context.Context) error {
	const concurrentOpens = 32
	listing, err := reader.List(ctx, j.store, j.opts.Inputs, nil)
	if err != nil {
		return err
	}
	j.priors = make([]*prior, len(listing.Entries))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentOpens)
	for i, e := range listing.Entries {
		group.Go(func() (err error) {
			j.priors[i], err = j.openResult(groupCtx, e)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if j.priors = slices.DeleteFunc(j.priors, func(p *prior) bool { return p == nil }); len(j.priors) == 0 {
		return fault.Usage("there are no results in %s", strings.Join(j.opts.Inputs, ", "))
	}
	// The stages of a merge must agree on this order, however each lists its inputs.
	slices.SortStableFunc(j.priors, func(a, b *prior) int { return cmp.Compare(a.Digest, b.Digest) })
	return nil
}

// openResult returns nil for a file in a folder that is not to be merged.
func (j *job) openResult(ctx context.Context, e reader.Entry) (*prior, error) {
	if slices.Contains(j.outputURLs(), e.URL) {
		return nil, rule(e.Below == "", "%s is both an input and the output; write the merge elsewhere", e.Path)
	}
	file, err := parquetio.OpenTable(ctx, j.store, e.Object, e.Path)
	if err != nil {
		return nil, err
	}
	result, err := sink.Of(file)
	if err != nil {
		return nil, err
	}
	switch h := result.Header; {
	case h.Kind != sink.Values:
		return nil, rule(e.Below == "", "%s is a file of the kind %q, not a table of values", e.Path, h.Kind)
	case h.Settings.Alpha > 0 || h.Settings.Bootstraps():
		return nil, fault.Data("%s was computed with --alpha, --method td or bootstrap, whose values cannot be added up; run over the whole log instead", e.Path)
	}
	return newPrior(ctx, result)
}

func (j *job) joinResults(context.Context) error {
	first, h, stage := j.priors[0], &j.header, j.opts.Shard
	j.takeLayout(first.Header)
	// An order that only told update the time is not needed again.
	ignore := []string{"order"}
	if h.Shape.HasOrder {
		h.Order, ignore = slices.Clone(first.Header.Order), nil
	}
	h.Settings = first.Header.Settings.Overlay(&j.opts.Settings)
	var digests []byte
	for i, p := range j.priors {
		if name, mine, theirs := h.Settings.Difference(&p.Header.Settings, ignore...); name != "" {
			return j.differentSettings(p, name, mine, theirs)
		}
		if err := j.absorb(p, first.Location); err != nil {
			return err
		}
		if p.Header.Forgotten != nil && slices.ContainsFunc(j.priors, p.isStrangerTo) && !j.opts.DistinctEpisodes {
			return fault.Data("%s no longer keeps the ids of its older episodes, so they cannot be checked against the other results; give --distinct-episodes if no episode is in both", p.Location)
		}
		h.Settings = p.Header.Settings.Overlay(&h.Settings)
		p.origin, p.taken = i+1, stage.Count == 0 || i%stage.Count == stage.Index
		digests = append(digests, p.Digest...)
	}
	if h.Settings.KeepIDs = 0; j.mode == episode.Finish {
		h.Settings.CarryAll = false
	}
	if err := cmp.Or(j.numberSources(), j.joinShares()); err != nil {
		return err
	}
	if stage.Count > 0 {
		h.Shares = append(h.Shares, sink.Share{Kind: sink.Stages, Of: sink.Checksum(digests), Count: stage.Count, Have: []int{stage.Index}})
	}
	j.codec = keys.NewCodec(column.Types(h.Key))
	return nil
}

func (j *job) differentSettings(p *prior, name, mine, theirs string) error {
	for _, other := range j.priors {
		if found, a, b := other.Header.Settings.Difference(&p.Header.Settings); found == name {
			return fault.Data("%s has --%s %s, and %s has --%[2]s %[5]s; results with different settings cannot be added up", other.Location, name, a, p.Location, b)
		}
	}
	return fault.Usage("%s was computed with --%s %s, so it cannot be merged with --%[2]s %[4]s", p.Location, name, theirs, mine)
}
