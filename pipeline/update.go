package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/nightly"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// DefaultKeepIDs is how long, by the log's own clock, Update keeps the id of a stream at the least. Other ids are kept for good.
const DefaultKeepIDs = nightly.DefaultKeepIDs

// Changes is what an update has found in the log.
type Changes = nightly.Report

// Update brings the result at opts.Output up to date with the log, or creates it. With its open episodes finished, it then
// equals what Run gives for the listed files and those that were read and are gone. It remembers the settings, and reads only what it must.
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
	revised, err := recallSettings(ctx, p, &opts)
	if err != nil {
		return nil, err
	}
	periods := spill.NewStore(ws.spillDir, ws.budget.stored/4)
	defer periods.Close()
	if err := compareListing(ctx, ws, p, &opts, periods); err != nil {
		return nil, err
	}
	if err := openFiles(ctx, ws, p); err != nil {
		return nil, err
	}
	switch {
	case len(p.priors) == 0 && len(p.log.Objects) == 0:
		return nil, p.listing.Empty(opts.Inputs)
	case p.history.UpToDate() && !revised:
		return unchanged(ws, p, true), nil
	}
	if err := p.history.Fetch(ctx); err != nil {
		return nil, err
	}
	return passUntilDone(ctx, ws, p, opts.DryRun)
}

// passUntilDone makes passes, each with the rows of more stale periods, until one touches no other period.
func passUntilDone(ctx context.Context, ws *workspace, unbound *plan, dryRun bool) (*Result, error) {
	notes := len(ws.notes)
	for {
		ws.notes = ws.notes[:notes]
		p := new(*unbound)
		if err := bindFiles(ctx, ws, p); err != nil {
			return nil, err
		}
		done, err := execute(ctx, ws, p)
		again := errors.Is(err, nightly.ErrAgain)
		switch {
		case again && dryRun && p.history.Repairs():
			return preview(ws, p), nil
		case again:
			err = openFiles(ctx, ws, unbound)
		case err == nil && dryRun:
			defer done.spill.Close()
			return preview(ws, p), checkCounted(ctx, done)
		case err == nil:
			return conclude(ctx, done)
		}
		if err != nil {
			return nil, err
		}
	}
}

// unchanged is the result of an update that writes nothing. It has no table if there was none before.
func unchanged(ws *workspace, p *plan, upToDate bool) *Result {
	notePassedFiles(ws, p.listing)
	result := &Result{Summary: newSummary(ws, p, &p.header, sink.Summary{})}
	s := &result.Summary
	s.UpToDate = upToDate
	s.Changes = p.history.Report()
	if previous := p.output.Previous; previous != nil {
		result.Table = &previous.Table
		s.Total = &previous.Header.Summary
		s.Keys = s.Total.Keys
	}
	return result
}

// preview is the result of a dry run.
func preview(ws *workspace, p *plan) *Result {
	result := unchanged(ws, p, false)
	result.Summary.DryRun = true
	result.Summary.Changes.Reads = p.history.Reads()
	return result
}

// recallSettings takes the settings of the last update, and its result unless that is to be rebuilt.
// It reports whether there are new settings to record, even without new rows.
func recallSettings(ctx context.Context, p *plan, opts *Options) (revised bool, err error) {
	s := p.settings()
	p.header.Nightly = &sink.Nightly{FindsOrder: len(opts.Order) == 0}
	previous := p.output.Previous
	switch {
	case previous == nil:
	case opts.Rebuild:
		p.header.Nightly.Revision = previous.Header.Nightly.Revision + 1
		p.header.Nightly.FindsOrder = findsOrder(previous.Header, opts)
		*s = withoutOverruled(previous.Header, opts).Overlay(&opts.Settings, opts.Explicit...)
	default:
		revised, err = resume(ctx, p, opts)
		if err != nil {
			return false, err
		}
	}
	if previous != nil {
		was := previous.Header.Nightly.MaxDropped
		p.maxDropped = cmp.Or(p.maxDropped, was)
		revised = revised || p.maxDropped != was
	}
	p.header.Nightly.MaxDropped = p.maxDropped
	// The next update may run in another folder.
	if s.Policy != "" {
		s.Policy, err = storage.Absolute(s.Policy)
		if err != nil {
			return false, err
		}
	}
	return revised, s.Resolve(p.mode)
}

// findsOrder reports whether the order is left to be inferred, as it has never been given.
func findsOrder(stored *sink.Header, given *Options) bool {
	return len(given.Order) == 0 && (stored.Nightly.FindsOrder || len(stored.Settings.Order) == 0)
}

// withoutOverruled returns the stored settings less those that could not go with the given ones.
func withoutOverruled(stored *sink.Header, given *Options) Settings {
	s := stored.Settings
	if len(given.Episode)+len(given.Stream) > 0 {
		s.Episode, s.Stream = nil, nil
	}
	if len(given.Features) > 0 {
		s.State, s.Action = nil, nil
		s.Visit = ""
	}
	if len(given.State) > 0 {
		s.Features, s.Ridge = nil, nil
	}
	if findsOrder(stored, given) {
		s.Order = nil
	}
	if given.Method != "" && given.Method != s.Method {
		s.Visit = ""
	}
	if slices.Contains(given.Explicit, "policy") && given.Policy == "" {
		s.Weighting, s.Propensity = "", ""
	}
	return s
}

// resume makes the last result the plan's prior, and refuses settings that differ from its own.
func resume(ctx context.Context, p *plan, opts *Options) (revised bool, err error) {
	previous := p.output.Previous
	prior, err := ledger.OpenPrior(ctx, previous)
	if err != nil {
		return false, err
	}
	was := &previous.Header.Settings
	p.priors = []*ledger.Prior{prior}
	*p.header.Nightly = *previous.Header.Nightly
	p.header.Nightly.FindsOrder = findsOrder(previous.Header, opts)
	p.header.Inferred = previous.Header.Inferred.Without(opts.Roles)
	s := p.settings()
	*s = was.Overlay(&opts.Settings, opts.Explicit...)
	if len(s.Order) == 0 {
		s.Order = []string{spec.None}
	}
	if name, now, before := changedSetting(s, previous.Header); name != "" {
		return false, fault.Usage("%s was computed with --%s %s, not %s; leave the flag out, or use --rebuild to start again from the listed files", previous.Location, name, before, now)
	}
	return s.FirstStep != was.FirstStep || s.KeepIDs != was.KeepIDs || s.Choices != was.Choices, nil
}

// compareListing lists the log, and sets it against the files that the result has read.
func compareListing(ctx context.Context, ws *workspace, p *plan, opts *Options, periods *spill.Store) (err error) {
	var prior *ledger.Prior
	if len(p.priors) > 0 {
		prior = p.priors[0]
	}
	p.history, err = nightly.Open(ctx, prior, ws.store, periods, nightly.Choices{OnLate: opts.OnLate, OnChanged: opts.OnChanged, OnGone: opts.OnGone})
	if err != nil {
		return err
	}
	p.listing, err = reader.ListAt(ctx, p.history.AllowEmptyInputs(), opts.Inputs, p.outputURLs(), opts.Snapshot)
	if err != nil {
		return err
	}
	noteSnapshots(ws, p.listing)
	for _, f := range p.history.Files {
		p.listing.Remember(f.Name)
	}
	if err := p.listing.Select(ctx, ws.store, p.settings().Where); err != nil {
		return err
	}
	return p.history.Compare(ctx, p.listing)
}

// openFiles opens the files that the next pass reads.
func openFiles(ctx context.Context, ws *workspace, p *plan) (err error) {
	p.log, err = p.openLog(ctx, ws, p.history.Entries())
	if err != nil {
		return err
	}
	p.history.Opened(p.log.Objects)
	return nil
}

// bindFiles binds the files of a pass, and makes sure that they go with the result so far.
func bindFiles(ctx context.Context, ws *workspace, p *plan) error {
	p.files = p.history.Number(p.log.Objects)
	if len(p.log.Objects) == 0 {
		prior := p.priors[0]
		p.header.Schema = prior.Header.Schema
		if err := p.absorb(prior, prior.Location); err != nil {
			return err
		}
		return p.bindWithoutLog(ctx, ws)
	}
	if err := p.bind(ctx, ws); err != nil {
		return err
	}
	if err := checkUpdatable(&p.header); err != nil {
		return err
	}
	if len(p.priors) == 0 {
		return nil
	}
	return joinPrior(p)
}

// checkUpdatable refuses a log in which update could not tell how far episodes have come.
func checkUpdatable(h *sink.Header) error {
	if !h.Shape.HasEnd && !h.Shape.Lists && h.Settings.Idle == 0 {
		return fault.Usage("update cannot tell when an episode has ended; give an end flag with --terminated, or a longest pause with --idle")
	}
	if h.Shape.Stream && h.Shape.HasOrder && !h.Order[0].IsWord() {
		return fault.Usage("update remembers how far each stream has come, so --order must start with a time or a number, not %v; convert it, such as with --order 'date(ts)'", h.Order[0])
	}
	return nil
}

// joinPrior widens the schema of the new files to hold the last result, or refuses files that do not go with it.
func joinPrior(p *plan) error {
	h := &p.header
	prior := p.priors[0]
	if name, now, before := changedSetting(&h.Settings, prior.Header); name != "" {
		return fault.Data("%s was computed with --%s %s, and the new files have the column %s; give --%[2]s %[3]s to go on without it, or use --rebuild", prior.Location, name, before, now)
	}
	if times := p.layout.UnusedTimes(); times != "" && h.Nightly.FindsOrder {
		return fault.Data("%s was computed with the steps of each list as they lie, and the new files have the times %s; give --order %s to go on without them, or use --rebuild",
			prior.Location, times, strings.Join(h.Settings.Order, ","))
	}
	if err := p.absorb(prior, p.log.Objects[0].Path); err != nil {
		return fmt.Errorf("%w; --rebuild starts again from the listed files", err)
	}
	return p.widenKey()
}

// changedSetting returns a setting that has changed in a way that would have changed the table so far, or "".
func changedSetting(s *Settings, previous *sink.Header) (name, now, before string) {
	// Each of these spells out what the result has done so far, for files in which it could no longer be inferred.
	var harmless []string
	if s.Reward == previous.Settings.Reward+" ?? 0" && previous.Summary.Episodes.Invalid == 0 {
		harmless = append(harmless, "reward")
	}
	was := previous.Settings.State
	if len(was) == 1 && slices.Equal(s.State, []string{was[0] + ".key," + was[0] + ".value"}) && len(previous.Key)-previous.ActionParts == 2 {
		harmless = append(harmless, "state")
	}
	if !previous.Shape.HasOrder && previous.Forgotten == nil && previous.ListOrder == nil && slices.Equal(s.Order, []string{spec.None}) {
		harmless = append(harmless, "order")
	}
	return s.Difference(&previous.Settings, harmless...)
}
