package pipeline

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/annotate"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/nightly"
	"github.com/mcbatch/mcbatch/internal/returns"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// plan says what a pass is to do: some of a log and some earlier results go in, and one result comes out.
// Each command builds one, and differs from the others only in that.
type plan struct {
	// header becomes that of the result. Its kind and settings choose the estimator.
	header sink.Header
	// mode says what the end of the input means.
	mode episode.Mode

	// listing, log and layout are nil where no log is read.
	listing *reader.Listing
	log     *reader.Log
	layout  *reader.Layout
	// discounts defines the return of each of the layout's metrics.
	discounts []returns.Discount
	priors    []*ledger.Prior
	files     ledger.Files
	// stage is the part of the priors' open rows to finish. The zero value is all.
	stage            Shard
	distinctEpisodes bool
	policy           policyFile
	baselines        *estimate.Baselines
	// annotation is nil but for Annotate. features has those of its linear fit, if any.
	annotation *annotate.Job
	features   []spec.Feature

	// history is nil but for update.
	history            *nightly.History
	onLate, maxDropped string

	output, episodesOut *sink.Output
	// location is the output as the user named it, and annex says that it is to have one.
	location string
	annex    bool
}

func newPlan(kind string, mode episode.Mode, opts *Options) *plan {
	return &plan{
		header: sink.Header{Kind: kind, Settings: opts.Settings, Partial: mode != episode.Finish, Semantics: formula.Semantics},
		mode:   mode, location: opts.Output, distinctEpisodes: opts.DistinctEpisodes, onLate: opts.OnLate, maxDropped: opts.MaxDropped,
	}
}

func (p *plan) settings() *Settings { return &p.header.Settings }

// createOutputs comes once the header's kind and settings are known.
func (p *plan) createOutputs(ctx context.Context, ws *workspace, opts *Options) (err error) {
	p.annex = opts.Output != "" && p.annotation == nil && !opts.NoAnnex && (p.mode == episode.Nightly || opts.forMerging() || estimate.StoresState(p.settings()))
	p.output, err = ws.create(ctx, opts.Output, p.header.Kind, p.mode == episode.Nightly)
	if err != nil {
		return err
	}
	p.episodesOut, err = ws.create(ctx, opts.EpisodesOut, sink.Episodes, false)
	return err
}

func (p *plan) outputURLs() (urls []string) {
	for _, out := range []*sink.Output{p.output, p.episodesOut} {
		if out != nil {
			urls = append(urls, out.URL)
		}
	}
	return urls
}

// openLog reads the schemas of some of the listing's files.
func (p *plan) openLog(ctx context.Context, ws *workspace, entries []reader.Entry) (_ *reader.Log, err error) {
	opener := ws.opener
	opener.Types, err = spec.ParseTypes(p.settings().Types)
	if err != nil {
		return nil, err
	}
	if len(p.priors) > 0 {
		opener.Earlier = p.priors[0].Header.LogColumns
	}
	return opener.Open(ctx, ws.store, p.listing, entries)
}

// absorb widens the header to hold a prior too. The header so far is that of the file called name.
func (p *plan) absorb(prior *ledger.Prior, name string) (err error) {
	h, theirs := &p.header, prior.Header
	h.Forgotten = ledger.Later(h.Forgotten, theirs.Forgotten)
	h.Semantics = min(h.Semantics, theirs.Semantics)
	h.Schema, err = h.Union(&theirs.Schema, name, prior.Location)
	return err
}

// objects returns the files of the log that is read, if any.
func (p *plan) objects() []*reader.Object {
	if p.log == nil {
		return nil
	}
	return p.log.Objects
}

func (p *plan) numberFiles() (err error) {
	p.files, err = ledger.NumberFiles(p.objects(), p.priors, p.distinctEpisodes)
	return err
}

func (p *plan) rules() episode.Rules {
	s := p.settings()
	rules := episode.Rules{
		Shape: p.header.Shape, Choices: s.Choices, Doubts: p.header.Inferred.Doubts(), Mode: p.mode, FinalRow: s.FinalRow, RewardOnArrival: s.RewardOnArrival,
		Filters: s.Where != "", FirstStep: s.FirstStep, CarryAll: s.CarryAll, KeepRefs: p.annotation != nil, Idle: int64(s.Idle),
		Timed: p.header.Timed(), Clock: episode.NoClock, Window: s.Window.Days(),
		EventID: 1 + slices.IndexFunc(p.header.Extra, func(f column.Field) bool { return f.Name == reader.EventColumn }),
		// Unless told where end flags go, a shard waits for a final row, and update goes by what it has seen.
		AwaitFinalRow: s.FinalFlag != episode.Last,
	}
	if p.layout != nil {
		rules.ExtraRewards = p.layout.ExtraRewards
	}
	if nightly := p.header.Nightly; nightly != nil {
		rules.AwaitFinalRow = s.FinalFlag == episode.Before || s.FinalFlag == "" && nightly.AwaitFinalRow
		rules.Sequenced = s.Alpha > 0
	}
	return rules
}
