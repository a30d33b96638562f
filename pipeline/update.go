package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/sink"
)

// DefaultKeepIDs is how long, by the log's own clock, Update keeps the id of a counted episode.
const DefaultKeepIDs = Duration(7 * 24 * time.Hour)

// Update adds to the result at opts.Output the objects that it has not read
// yet, or creates it. It remembers the settings, and carries open episodes to the next update.
func Update(ctx context.Context, opts Options) (*Result, error) {
	return readLog(ctx, spec.Update, opts, update)
}

func update(ctx context.Context, ws *workspace, opts Options) (*Result, error) {
	if opts.Output == "" {
		return nil, fault.Usage("update needs --output, the result to add to")
	}
	p := newPlan(sink.Values, episode.Nightly, &opts)
	if err := p.createOutputs(ctx, ws, &opts); err != nil {
		return nil, err
	}
	revised, err := recall(ctx, p, &opts)
	if err != nil {
		return nil, err
	}
	changes, err := findChanges(ctx, ws, p, &opts)
	if err != nil {
		return nil, err
	}
	switch previous := p.output.Previous; {
	case len(p.log.Objects) > 0:
		err = joinNew(ctx, ws, p, changes.Samples)
	case previous == nil:
		err = p.listing.Empty(opts.Inputs)
	case revised || len(changes.Skipped) > 0:
		p.header.Schema = previous.Header.Schema
		err = errors.Join(p.absorb(p.priors[0], previous.Location), p.bindWithoutLog(ctx, ws), p.numberFiles(nil))
	default:
		total := previous.Header.Summary
		summary := newSummary(ws, p, &p.header, sink.Summary{Keys: total.Keys})
		summary.Total, summary.UpToDate = &total, true
		return &Result{Summary: summary, Table: &previous.Table}, nil
	}
	if err != nil {
		return nil, err
	}
	if applied := p.header.Nightly.Applied; applied != nil {
		applied.RowRef, _ = p.priors[0].Renumber(applied.RowRef) // the header has passed its checksum
	}
	return compute(ctx, ws, p)
}

// recall takes the settings and sources of the last update. It reports whether there are new settings to record, even without new rows.
func recall(ctx context.Context, p *plan, opts *Options) (revised bool, err error) {
	s := p.settings()
	p.header.Nightly = new(sink.Nightly)
	if previous := p.output.Previous; previous != nil {
		prior, err := ledger.OpenPrior(ctx, previous)
		if err != nil {
			return false, err
		}
		was := &previous.Header.Settings
		p.priors = []*ledger.Prior{prior}
		*p.header.Nightly = *previous.Header.Nightly
		p.header.Inferred = previous.Header.Inferred.Without(opts.Roles)
		*s = was.Overlay(&opts.Settings, opts.Explicit...)
		if len(s.Order) == 0 {
			s.Order = []string{spec.None}
		}
		if name, now, before := departure(s, previous.Header); name != "" {
			return false, fault.Usage("%s was computed with --%s %s, not %s; leave the flag out, or start a new output", previous.Location, name, before, now)
		}
		revised = s.FirstStep != was.FirstStep || s.KeepIDs != was.KeepIDs || s.Choices != was.Choices
	}
	s.KeepIDs = cmp.Or(s.KeepIDs, DefaultKeepIDs)
	// The next update may run in another folder.
	if s.Policy != "" {
		s.Policy, err = storage.Absolute(s.Policy)
		if err != nil {
			return false, err
		}
	}
	return revised, s.Resolve(p.mode)
}

// findChanges opens the files that the result has not read.
func findChanges(ctx context.Context, ws *workspace, p *plan, opts *Options) (*ledger.Changes, error) {
	var read []sink.Source
	if len(p.priors) > 0 {
		read = p.priors[0].Sources
	}
	changes, err := ledger.FindChanges(ctx, ws.store, opts.Inputs, p.outputURLs(), read, opts.Snapshot, p.settings().Where, opts.OnChanged)
	if err != nil {
		return nil, err
	}
	if skipped := changes.Skipped; len(skipped) > 0 {
		ws.note("skipped %s; %s", Count(int64(len(skipped)), "changed file"), skipped[0])
	}
	p.listing = changes.Listing
	noteSnapshots(ws, p.listing)
	p.log, err = p.openLog(ctx, ws, changes.New)
	return changes, err
}

// departure returns a setting that has changed in a way that would have changed the table so far, or "".
func departure(s *Settings, previous *sink.Header) (name, now, before string) {
	var harmless []string
	if s.Reward == previous.Settings.Reward+" ?? 0" && previous.Summary.Episodes.Invalid == 0 {
		harmless = append(harmless, "reward")
	}
	if was := previous.Settings.State; len(was) == 1 && slices.Equal(s.State, []string{was[0] + ".key," + was[0] + ".value"}) && len(previous.Key)-previous.ActionParts == 2 {
		harmless = append(harmless, "state")
	}
	if !previous.Shape.HasOrder && previous.Forgotten == nil && previous.ListOrder == nil && slices.Equal(s.Order, []string{spec.None}) {
		harmless = append(harmless, "order")
	}
	return s.Difference(&previous.Settings, harmless...)
}

// joinNew binds the new objects, and makes sure that they go with the result so far.
func joinNew(ctx context.Context, ws *workspace, p *plan, samples map[string]string) error {
	if err := p.bind(ctx, ws); err != nil {
		return err
	}
	h := &p.header
	if !h.Shape.HasEnd && !h.Shape.Lists && h.Settings.Idle == 0 {
		return fault.Usage("update cannot tell when an episode has ended; give an end flag with --terminated, or a longest pause with --idle")
	}
	if h.Shape.Stream && h.Shape.HasOrder && !h.Order[0].IsWord() {
		return fault.Usage("update remembers how far each stream has come, so --order must start with a time or a number, not %v; convert it, such as with --order 'date(ts)'", h.Order[0])
	}
	if len(p.priors) == 0 {
		return p.numberFiles(samples)
	}
	prior, first := p.priors[0], p.log.Objects[0]
	if name, now, before := departure(&h.Settings, prior.Header); name != "" {
		return fault.Data("%s was computed with --%s %s, and the new files have the column %s; give --%[2]s %[3]s to go on without it, or start a new output", prior.Location, name, before, now)
	}
	if err := p.absorb(prior, first.Path); err != nil {
		return err
	}
	if err := p.widenKey(); err != nil {
		return err
	}
	if err := p.numberFiles(samples); err != nil {
		return err
	}
	// Without an order, a stream goes by path, and what has been counted cannot have rows put before it.
	if last := prior.LastFile(); h.Shape.Stream && !h.Shape.HasOrder && first.Number < last {
		p.minRowRef = episode.NewRowRef(last, 0)
	}
	return nil
}

// markTooOld flags the rows that may belong to episodes which can no longer be told from new ones.
func (p *plan) markTooOld(b *episode.Batch) {
	for i, ref := range b.Words[episode.RowRef] {
		old := ref < p.minRowRef
		if forgotten := p.header.Forgotten; forgotten != nil {
			order := int64(b.Words[episode.Order][i])
			// A row without a time could be of any age, but only a first step can start an episode again.
			old = old || order <= *forgotten && (order != 0 || !p.header.Shape.HasOrder && int64(b.Words[episode.Step][i]) == p.header.Settings.FirstStep)
		}
		b.Words[episode.Flags][i] |= column.Bit(old) * episode.TooOld
	}
}
