package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// pass is one go over a job's inputs. It reads them, groups the rows that were
// shuffled, audits the ids, and leaves a table that is ready to be written.
type pass struct {
	*job
	rules episode.Rules
	// guess has mappers fold runs of one id, on the guess that they are whole episodes.
	guess bool

	spill             *spill.Store
	shuffled, carried spill.Buckets
	reducer           *reducer.Reducer
	// claims sorts ids, updates a constant alpha's records, and listed the rows of --episodes-out.
	claims, updates, listed *spill.Sorter
	annex                   *sink.Annex
	// values, if not nil, stands in for the table's means.
	values  *estimate.Values
	workers []*worker

	tally     episode.Tally
	forgotten *int64
	// failures says, by role, why an expression gave null.
	failures map[string]error
}

func (j *job) newPass(rules episode.Rules, guess bool) *pass {
	store, s := spill.NewStore(j.opts.spillDir(), j.budget.stored), &j.header.Settings
	p := &pass{job: j, rules: rules, guess: guess, spill: store, shuffled: spill.Buckets{Store: store}, carried: spill.Buckets{Store: store},
		reducer: reducer.New(store, j.budget.table, j.codec.AppendKey), claims: spill.NewSorter(store),
		updates: spill.NewSorter(store), listed: spill.NewSorter(store), failures: map[string]error{}}
	if mergeable := !s.Bootstraps() && (s.Alpha == 0 || j.mode == episode.Nightly); mergeable && j.output != nil && !j.opts.NoAnnex {
		p.annex = &sink.Annex{Store: store}
	}
	if s.Alpha > 0 {
		p.values = &estimate.Values{Initial: s.Initial}
	}
	for range j.budget.workers {
		p.workers = append(p.workers, p.newWorker())
	}
	return p
}

// work is something that any one worker can do.
type work func(context.Context, *worker) error

// share has the workers do all the work, and returns the first error.
func (p *pass) share(ctx context.Context, all iter.Seq[work]) error {
	group, groupCtx := errgroup.WithContext(ctx)
	queue := make(chan work)
	for _, w := range p.workers {
		group.Go(func() (err error) {
			// Go ends a panic with exit code 2, which schedulers would take for a usage error.
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("a fault in batch itself; please report it: %v\n%s", cause, debug.Stack())
				}
			}()
			for do := range queue {
				if err := do(groupCtx, w); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for do := range all {
		select {
		case queue <- do:
			continue
		case <-groupCtx.Done():
		}
		break
	}
	close(queue)
	return cmp.Or(group.Wait(), ctx.Err())
}

// everyone has each worker do the same.
func (p *pass) everyone(do func(*worker) error) error {
	var group errgroup.Group
	for _, w := range p.workers {
		group.Go(func() error { return do(w) })
	}
	return group.Wait()
}

// eachBucket has the workers take the buckets in turn, after one of them has done first, if that is not nil.
func (p *pass) eachBucket(ctx context.Context, first work, do func(ctx context.Context, w *worker, bucket int) error) error {
	var next atomic.Int64
	rest := func(ctx context.Context, w *worker) error {
		for bucket := next.Add(1) - 1; bucket < spill.Fanout && ctx.Err() == nil; bucket = next.Add(1) - 1 {
			if err := do(ctx, w, int(bucket)); err != nil {
				return err
			}
		}
		return nil
	}
	all := slices.Repeat([]work{rest}, len(p.workers))
	if first != nil {
		all = slices.Insert(all, 0, first)
	}
	return p.share(ctx, slices.Values(all))
}

// errFinalRows says that episodes were taken for whole whose final rows may still come.
var errFinalRows = errors.New("end flags come before final rows")

// doubtsFinalRows says so if the log has other episodes with the flag before their last row, or has no others at all.
func (p *pass) doubtsFinalRows() bool {
	t := &p.tally
	alone := t.Counted+t.Dropped == t.FlagOnFinalRow && t.FlagOnFinalRow == 1 && (len(p.priors) == 0 || p.priors[0].Header.Summary.Episodes.Counted == 0)
	return p.rules.FinalFlag == "" && t.FlagOnFinalRow > 0 && (t.FlagBeforeFinalRow || alone)
}

func (p *pass) run(ctx context.Context) error {
	if err := p.share(ctx, p.inputs(ctx)); err != nil {
		return err
	}
	if err := p.everyone(func(w *worker) error { return w.shuffler.Flush() }); err != nil {
		return err
	}
	if err := p.group(ctx); err != nil {
		return err
	}
	if err := p.everyone((*worker).close); err != nil {
		return err
	}
	for _, w := range p.workers {
		p.tally.Add(&w.judge.Tally)
	}
	if p.doubtsFinalRows() {
		return errFinalRows
	}
	err := p.eachBucket(ctx, p.audit, func(_ context.Context, w *worker, bucket int) error {
		return cmp.Or(w.combiner.Combine(bucket), w.packOpen(bucket))
	})
	if err != nil {
		return err
	}
	return p.everyone(func(w *worker) error { return w.combiner.Close() })
}

// inputs yields the reading of the earlier results and of the log.
func (p *pass) inputs(ctx context.Context) iter.Seq[work] {
	var earlier []work
	for _, prior := range p.priors {
		if prior.taken {
			earlier = append(earlier,
				func(ctx context.Context, w *worker) error { return w.loadTable(ctx, prior) },
				func(ctx context.Context, w *worker) error { return w.loadIDs(ctx, prior) })
		}
		for _, blocks := range p.openSteps(prior) {
			earlier = append(earlier, func(ctx context.Context, w *worker) error { return w.loadOpen(ctx, prior, blocks) })
		}
	}
	var done atomic.Int64
	total := int64(len(earlier))
	if p.plan != nil {
		total += p.plan.Bytes
	}
	counted := func(size int64, do work) work {
		return func(ctx context.Context, w *worker) error {
			defer func() { p.report("reading", done.Add(size), total) }()
			return do(ctx, w)
		}
	}
	return func(yield func(work) bool) {
		for _, do := range earlier {
			if !yield(counted(1, do)) {
				return
			}
		}
		if p.plan == nil {
			return
		}
		for task := range p.plan.Tasks(ctx) {
			if !yield(counted(task.Bytes, func(ctx context.Context, w *worker) error { return w.scan(ctx, task) })) {
				return
			}
		}
	}
}

func (p *pass) group(ctx context.Context) error {
	clock, latest := int64(math.MinInt64), int64(math.MinInt64)
	for _, w := range p.workers {
		if w.scanner != nil {
			w.judge.Rows.Read, clock, latest = w.scanner.Rows, max(clock, w.scanner.Clock), max(latest, w.scanner.Latest)
			w.scanner.AddFailures(p.failures)
		}
		w.endReading()
	}
	// A simulated log may lie wholly in the future.
	if clock == math.MinInt64 && (p.rules.Clock == clock || p.rules.Clock > time.Now().UnixNano()) {
		clock = latest
	}
	p.rules.Clock = max(p.rules.Clock, clock)
	// Buckets that are divided get room of their own, which lasting blocks cannot take.
	scratch, oversize := spill.NewStore(p.opts.spillDir(), p.budget.stored/2), new(sync.Mutex)
	defer scratch.Close()
	defer p.shuffled.Free()
	for _, w := range p.workers {
		w.grouper = &episode.Grouper{Target: p.budget.groupRows, Limit: p.budget.episodeRows, Scratch: scratch, Oversize: oversize}
	}
	var done atomic.Int64
	return p.eachBucket(ctx, nil, func(ctx context.Context, w *worker, bucket int) error {
		defer func() { p.report("grouping", done.Add(1), spill.Fanout) }()
		return w.grouper.Group(ctx, &p.shuffled, bucket, func(b *episode.Batch) error { return w.judge.Runs(b, 0, len(b.IDs)) })
	})
}

// clock is the latest time in the log, if it has times.
func (p *pass) clock() *int64 {
	if p.rules.Clock == math.MinInt64 {
		return nil
	}
	return &p.rules.Clock
}
