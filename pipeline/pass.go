package pipeline

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// pass is one go over a plan's inputs. It reads them, groups the rows that were shuffled,
// gives whole episodes to the estimator, and audits the ids. It knows no command and no estimator.
type pass struct {
	ws    *workspace
	plan  *plan
	tasks *reader.Plan
	// header and rules are copies, as a pass that guessed wrong is thrown away.
	header sink.Header
	rules  episode.Rules
	// guess has mappers fold runs of one id, on the guess that they are whole episodes.
	guess bool
	// transforms says that episodes go through a reader.Transformer.
	transforms bool

	spill             *spill.Store
	shuffled, carried spill.Buckets
	codecs            codecs
	estimator         estimate.Estimator
	ids               *ledger.IDs
	// annex and episodes are nil unless they are written.
	annex    *sink.Annex
	episodes *episodeList
	workers  []*worker

	// loneKeys counts the rows of a table of values that rest on one episode, once it has been scanned.
	loneKeys int64
	tally    episode.Tally
	// failures says, by role, why an expression gave null.
	failures map[string]error
	// advice says, by cause, how to mend what a transformer has found.
	advice [episode.Causes]string
}

func newPass(ws *workspace, p *plan, tasks *reader.Plan, rules episode.Rules, guess bool) *pass {
	b := &ws.budget
	b.fitRows(len(p.header.Extra))
	store := spill.NewStore(ws.spillDir, b.stored)
	ps := &pass{
		ws: ws, plan: p, tasks: tasks, header: p.header, rules: rules, guess: guess, transforms: p.transforms(),
		spill: store, shuffled: spill.Buckets{Store: store}, carried: spill.Buckets{Store: store},
		codecs: p.codecs(), failures: map[string]error{},
	}
	if p.annex {
		ps.annex = &sink.Annex{Store: store}
	}
	if p.episodesOut != nil {
		ps.episodes = newEpisodeList(store, p.layout.ID, rules.Cuts(), p.files)
	}
	newEstimator := estimate.New
	if p.annotation != nil {
		newEstimator = p.annotation.New
	}
	ps.estimator = newEstimator(&estimate.Env{
		ExtraCodecs: slices.Concat(ps.codecs.extra, ps.codecs.late), Memory: b.estimator,
		Header: &ps.header, Codec: ps.codecs.tableKey, Spill: store, Annex: ps.annex,
		Metrics: p.metrics(),
		Policy:  p.boundPolicy(),
		Workers: b.workers, TableMemory: b.table, SortMemory: b.sort, Baselines: p.baselines, Note: ws.note,
	})
	ps.ids = &ledger.IDs{Header: &ps.header, Rules: &ps.rules, Priors: p.priors, Annex: ps.annex, Guessing: guess, DistinctEpisodes: p.distinctEpisodes}
	for _, recorder := range ps.ids.NewRecorders(store, b.workers, b.sort) {
		ps.workers = append(ps.workers, newWorker(ps, recorder))
	}
	return ps
}

func (p *pass) run(ctx context.Context) error {
	if err := distribute(ctx, p.workers, p.inputs(ctx)); err != nil {
		return err
	}
	p.collectReading()
	if err := onAll(p.workers, (*worker).endReading); err != nil {
		return err
	}
	if err := p.group(ctx); err != nil {
		return err
	}
	if err := onAll(p.workers, (*worker).close); err != nil {
		return err
	}
	p.collectTallies()
	p.header.FlatRewards = flatRewards(p)
	if p.doubtsFinalRows() {
		return errFinalRows
	}
	if err := p.ids.Audit(ctx); err != nil {
		return err
	}
	return p.storeOpenRows(ctx)
}

// inputs yields the reading of the priors and of the log.
func (p *pass) inputs(ctx context.Context) iter.Seq[work] {
	var earlier []work
	for _, prior := range p.plan.priors {
		if prior.Taken {
			earlier = append(earlier,
				func(ctx context.Context, _ *worker) error { return p.estimator.Load(ctx, prior.Result) },
				func(ctx context.Context, w *worker) error { return w.ids.Load(ctx, prior) })
		}
		for _, blocks := range prior.OpenBlocks(p.plan.stage.Index, p.plan.stage.Count) {
			earlier = append(earlier, func(ctx context.Context, w *worker) error { return w.open.Load(ctx, prior, blocks, w.resume) })
		}
	}
	var done atomic.Int64
	total := int64(len(earlier))
	if p.tasks != nil {
		total += p.tasks.Bytes
	}
	reported := func(size int64, do work) work {
		return func(ctx context.Context, w *worker) error {
			defer func() { p.ws.report("reading", done.Add(size), total) }()
			return do(ctx, w)
		}
	}
	return func(yield func(work) bool) {
		for _, do := range earlier {
			if !yield(reported(1, do)) {
				return
			}
		}
		if p.tasks == nil {
			return
		}
		for task := range p.tasks.Tasks(ctx) {
			if !yield(reported(task.Bytes, func(ctx context.Context, w *worker) error { return w.scan(ctx, task) })) {
				return
			}
		}
	}
}

// collectReading gathers what the scanners have seen, and sets the log's clock.
func (p *pass) collectReading() {
	clock, latest := int64(math.MinInt64), int64(math.MinInt64)
	for _, w := range p.workers {
		if w.scanner != nil {
			p.tally.Rows.Read += w.scanner.Rows
			clock = max(clock, w.scanner.Clock)
			latest = max(latest, w.scanner.Latest)
			w.scanner.AddFailures(p.failures)
		}
	}
	// A simulated log may lie wholly in the future.
	if clock == math.MinInt64 && (p.rules.Clock == clock || p.rules.Clock > time.Now().UnixNano()) {
		clock = latest
	}
	p.rules.Clock = max(p.rules.Clock, clock)
	if p.rules.Clock != math.MinInt64 {
		p.header.Clock = &p.rules.Clock
	}
}

func (p *pass) collectTallies() {
	for _, w := range p.workers {
		p.tally.Add(&w.assembler.Tally)
		if w.transformer == nil {
			continue
		}
		p.tally.Add(&w.transformer.Tally)
		for cause, advice := range w.transformer.Advice {
			p.advice[cause] = cmp.Or(p.advice[cause], advice)
		}
		w.transformer = nil
	}
}

// group assembles the episodes of the rows that were shuffled.
func (p *pass) group(ctx context.Context) error {
	b := &p.ws.budget
	// Buckets that are divided get a store of their own, which long-lived blocks cannot fill.
	scratch := spill.NewStore(p.ws.spillDir, b.stored/2)
	defer scratch.Close()
	defer p.shuffled.Free()
	var oversize sync.Mutex
	var done atomic.Int64
	return spill.EachBucket(ctx, len(p.workers), func(worker int, buckets iter.Seq[int]) error {
		grouper := &episode.Grouper{Target: b.groupRows, Limit: b.episodeRows, Assembler: p.workers[worker].assembler, Scratch: scratch, Oversize: &oversize}
		for bucket := range buckets {
			if err := grouper.Group(ctx, &p.shuffled, bucket, p.workers[worker].assemble); err != nil {
				return err
			}
			p.ws.report("grouping", done.Add(1), spill.Fanout)
		}
		return nil
	})
}

func (p *pass) storeOpenRows(ctx context.Context) error {
	return spill.EachBucket(ctx, len(p.workers), func(worker int, buckets iter.Seq[int]) error {
		for bucket := range buckets {
			if err := p.workers[worker].open.Store(&p.carried, bucket, p.annex); err != nil {
				return err
			}
		}
		return nil
	})
}

// errFinalRows says that episodes were taken for whole whose final rows may still come.
var errFinalRows = errors.New("end flags come before final rows")

// doubtsFinalRows is true if the log has other episodes with the flag before their last row, or has no others at all.
func (p *pass) doubtsFinalRows() bool {
	t, priors := &p.tally, p.plan.priors
	alone := t.Counted+t.Dropped == t.FlagOnFinalRow && t.FlagOnFinalRow == 1 && (len(priors) == 0 || priors[0].Header.Summary.Episodes.Counted == 0)
	return p.rules.FinalFlag == "" && t.FlagOnFinalRow > 0 && (t.FlagBeforeFinalRow || alone)
}
