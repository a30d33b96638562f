package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// DefaultKeepIDs is how long, by the log's own clock, Update keeps the id of a counted episode.
const DefaultKeepIDs = Duration(7 * 24 * time.Hour)

// Update adds to the result at opts.Output the objects that it has not read
// yet, or creates it. It remembers the settings, and carries open episodes to the next update.
func Update(ctx context.Context, opts Options) (*Result, error) {
	j, ctx, err := newJob(ctx, opts, episode.Nightly)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if err := cmp.Or(
		rule(opts.Output == "", "update needs --output, the result to add to"),
		rule(opts.Records != nil || opts.EpisodesOut != "" || opts.NoAnnex || opts.Shard.Count > 0 || opts.DistinctEpisodes,
			"update takes no records, --episodes-out, --no-annex, --shard or --distinct-episodes"),
	); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{j.createOutputs, j.recall, j.findNew} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	switch previous := j.output.Previous; {
	case len(j.log.Objects) > 0:
		err = j.joinNew(ctx)
	case previous == nil:
		err = j.listing.Empty(opts.Inputs)
	case j.revised:
		j.takeLayout(previous.Header)
		j.header.Order, j.header.Clock, j.header.Forgotten = previous.Header.Order, previous.Header.Clock, previous.Header.Forgotten
		j.codec, err = keys.NewCodec(column.Types(j.header.Key)), j.numberSources()
	default:
		total := previous.Header.Summary
		summary := j.summary(sink.Summary{Keys: total.Keys})
		summary.Total, summary.UpToDate = &total, true
		return &Result{Summary: summary, Table: &previous.Table}, nil
	}
	if err != nil {
		return nil, err
	}
	if applied := j.header.Nightly.Applied; applied != nil {
		applied.RowRef, _ = j.priors[0].renumber(applied.RowRef) // the header has passed its checksum
	}
	return j.finish(ctx)
}

// recall takes the settings and sources of the last update.
func (j *job) recall(ctx context.Context) error {
	h, previous := &j.header, j.output.Previous
	h.Nightly = new(sink.Nightly)
	if previous != nil {
		p, err := newPrior(ctx, previous)
		if err != nil {
			return err
		}
		j.priors, *h.Nightly, h.Settings = []*prior{p}, *previous.Header.Nightly, previous.Header.Settings.Overlay(&j.opts.Settings)
		if len(h.Settings.Order) == 0 {
			h.Settings.Order = []string{reader.None}
		}
		if name, now, before := j.departure(); name != "" {
			return fault.Usage("%s was computed with --%s %s, not %s; leave the flag out, or start a new output", previous.Location, name, before, now)
		}
		was := &previous.Header.Settings
		j.revised = h.Settings.FirstStep != was.FirstStep || h.Settings.KeepIDs != was.KeepIDs || h.Settings.Choices != was.Choices
	}
	h.Settings.KeepIDs = cmp.Or(h.Settings.KeepIDs, DefaultKeepIDs)
	return settle(&h.Settings, j.mode)
}

// departure returns a setting that has changed in a way that would have changed the table so far, or "".
func (j *job) departure() (name, now, before string) {
	s, previous := &j.header.Settings, j.priors[0].Header
	var harmless []string
	if s.Reward == previous.Settings.Reward+" ?? 0" && previous.Summary.Episodes.Invalid == 0 {
		harmless = append(harmless, "reward")
	}
	if was := previous.Settings.State; len(was) == 1 && slices.Equal(s.State, []string{was[0] + ".key," + was[0] + ".value"}) && len(previous.Key)-previous.ActionParts == 2 {
		harmless = append(harmless, "state")
	}
	if !previous.Shape.HasOrder && previous.Forgotten == nil && previous.ListOrder == nil && slices.Equal(s.Order, []string{reader.None}) {
		harmless = append(harmless, "order")
	}
	return s.Difference(&previous.Settings, harmless...)
}

// joinNew binds the new objects, and makes sure that they go with the result so far.
func (j *job) joinNew(ctx context.Context) error {
	if err := j.bind(ctx); err != nil {
		return err
	}
	h := &j.header
	if !h.Shape.HasEnd && !h.Shape.Lists && h.Settings.Idle == 0 {
		return fault.Usage("update cannot tell when an episode has ended; give an end flag with --terminated, or a longest pause with --idle")
	}
	if h.Shape.Stream && h.Shape.HasOrder && !h.Order[0].IsWord() {
		return fault.Usage("update remembers how far each stream has come, so --order must start with a time or a number, not %v; convert it, such as with --order 'date(ts)'", h.Order[0])
	}
	if len(j.priors) == 0 {
		return j.numberSources()
	}
	p := j.priors[0]
	if name, now, before := j.departure(); name != "" {
		return fault.Data("%s was computed with --%s %s, and the new files have the column %s; give --%[2]s %[3]s to go on without it, or start a new output", p.Location, name, before, now)
	}
	if err := j.absorb(p, j.log.Objects[0].Path); err != nil {
		return err
	}
	if err := cmp.Or(j.layout.SetKeyTypes(column.Types(h.Key)), j.numberSources()); err != nil {
		return err
	}
	j.codec = j.layout.Codec
	// Without an order, a stream goes by path, and what has been counted cannot have rows put before it.
	if last := slices.Max(p.numbers); h.Shape.Stream && !h.Shape.HasOrder && j.log.Objects[0].Number < last {
		j.horizon = episode.NewRowRef(last, 0)
	}
	return nil
}

// markTooOld flags the rows that may belong to episodes which can no longer be told from new ones.
func (j *job) markTooOld(b *episode.Batch) {
	for i, place := range b.Words[episode.RowRef] {
		old := place < j.horizon
		if forgotten := j.header.Forgotten; forgotten != nil {
			order := int64(b.Words[episode.Order][i])
			// A row without a time could be of any age, but only a first step can start an episode again.
			old = old || order <= *forgotten && (order != 0 || !j.header.Shape.HasOrder && int64(b.Words[episode.Step][i]) == j.header.Settings.FirstStep)
		}
		b.Words[episode.Flags][i] |= column.Bit(old) * episode.TooOld
	}
}
