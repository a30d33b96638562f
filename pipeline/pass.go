package pipeline

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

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
	// Update has periods, and every other command ids.
	periods *periods
	ids     *ledger.IDs
	// calendar is nil unless the result is to have one.
	calendar episode.Calendar
	// annex and episodes are nil unless they are written.
	annex    *sink.Annex
	episodes *episodeList
	workers  []*worker

	// reserved is the memory that the estimators hold and cannot spill.
	reserved atomic.Int64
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
	ps.codecs.limit(b, ws.overflow)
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
	ps.estimator = newEstimator(ps.env(&ps.header, ps.annex))
	return ps
}

// env is what an estimator gets, whose table has that header and annex.
func (p *pass) env(header *sink.Header, annex *sink.Annex) *estimate.Env {
	b := &p.ws.budget
	return &estimate.Env{
		Header: header, Codec: p.codecs.tableKey, Spill: p.spill, Annex: annex,
		ExtraCodecs: slices.Concat(p.codecs.extra, p.codecs.late), Memory: b.estimator, Reserved: &p.reserved, Steps: p.expectedSteps(), OtherMemory: b.reserved,
		Metrics: p.plan.metrics(),
		Policy:  p.plan.boundPolicy(),
		Workers: b.workers, TableMemory: b.table, SortMemory: b.sort, Baselines: p.plan.baselines, Note: p.ws.note,
	}
}

func (p *pass) openRows() ledger.OpenRows {
	return ledger.OpenRows{
		Schema: &p.header.Schema, Key: p.codecs.rowKey, Extra: p.codecs.extra,
		Weighted: p.header.Settings.OffPolicy() && !p.header.DeferredKey, DistinctEpisodes: p.plan.distinctEpisodes,
	}
}

func (p *pass) addWorkers(ctx context.Context) (err error) {
	b := &p.ws.budget
	for range b.workers {
		p.workers = append(p.workers, newWorker(p))
	}
	if p.plan.history != nil {
		p.periods, err = startPeriods(ctx, p)
		return err
	}
	p.ids = &ledger.IDs{Header: &p.header, Rules: &p.rules, Priors: p.plan.priors, Annex: p.annex, Guessing: p.guess, DistinctEpisodes: p.plan.distinctEpisodes}
	for i, recorder := range p.ids.NewRecorders(p.spill, b.workers, b.sort) {
		p.workers[i].ids = recorder
		p.workers[i].lane.folder = p.estimator.NewFolder()
	}
	return nil
}

func (p *pass) run(ctx context.Context) error {
	if err := p.addWorkers(ctx); err != nil {
		return err
	}
	if err := p.read(ctx); err != nil {
		return err
	}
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
	if err := p.audit(ctx); err != nil {
		return err
	}
	return p.storeOpenRows(ctx)
}

// read takes in the priors and the log, and sets the clock.
func (p *pass) read(ctx context.Context) error {
	earlier := p.priorWork()
	if p.periods != nil {
		// Rows that are read again are checked against the open ones.
		if err := distribute(ctx, p.workers, slices.Values(earlier)); err != nil {
			return err
		}
		earlier = []work{loadMisdated}
	}
	if err := distribute(ctx, p.workers, p.inputs(ctx, earlier)); err != nil {
		return err
	}
	calendar := episode.Calendar{}
	for _, w := range p.workers {
		calendar.Merge(w.days.Take())
		if w.scanner != nil {
			w.scanner.AddFailures(p.failures)
		}
	}
	if p.periods != nil {
		return p.periods.EndReading(ctx)
	}
	return p.setClock(ctx, calendar)
}

func (p *pass) audit(ctx context.Context) error {
	if p.periods == nil {
		return p.ids.Audit(ctx)
	}
	if err := p.periods.audit(ctx); err != nil {
		return err
	}
	p.collectTallies() // queued episodes have only now been transformed
	return nil
}

// priorWork is the reading of the priors. Update takes their tables and ids by period, later.
func (p *pass) priorWork() (earlier []work) {
	for _, prior := range p.plan.priors {
		if prior.Taken && p.periods == nil {
			earlier = append(earlier,
				func(ctx context.Context, _ *worker) error { return p.estimator.Load(ctx, prior.Result) },
				func(ctx context.Context, w *worker) error { return w.ids.Load(ctx, prior) })
		}
		for _, blocks := range prior.OpenBlocks(p.plan.stage.Index, p.plan.stage.Count) {
			earlier = append(earlier, func(ctx context.Context, w *worker) error { return w.open.Load(ctx, prior, blocks, w.resume) })
		}
	}
	return earlier
}

// inputs yields some work on the priors, and the reading of the log.
func (p *pass) inputs(ctx context.Context, earlier []work) iter.Seq[work] {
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

// countsDays reports whether the pass needs the log's clock, and must find it itself.
func (p *pass) countsDays() bool {
	return p.periods == nil && (p.rules.Idle > 0 || p.rules.Window > 0)
}

// setClock takes the calendar of the rows that were read.
func (p *pass) setClock(ctx context.Context, log episode.Calendar) (err error) {
	if !p.countsDays() {
		return nil
	}
	p.rules.Clock, p.calendar, err = ledger.Clock(ctx, log, p.plan.priors)
	if err != nil || p.rules.Clock == episode.NoClock {
		return err
	}
	p.header.Clock = &p.rules.Clock
	return checkWindows(p)
}

func (p *pass) lanes() (all []*lane) {
	for _, w := range p.workers {
		all = append(all, w.lanes...)
	}
	return all
}

func (p *pass) collectTallies() {
	p.tally = episode.Tally{}
	for _, w := range p.workers {
		p.tally.Rows.Read += w.rows
	}
	for _, l := range p.lanes() {
		p.tally.Add(&l.tally)
		for cause, advice := range l.advice {
			p.advice[cause] = cmp.Or(p.advice[cause], advice)
		}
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
		assemble := func(rows *episode.Batch) error {
			if rows.Len() > b.groupRows { // so that only one worker's buffers grow to the size of the longest episode
				return p.workers[0].assemble(rows)
			}
			return p.workers[worker].assemble(rows)
		}
		for bucket := range buckets {
			if err := grouper.Group(ctx, &p.shuffled, bucket, assemble); err != nil {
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
