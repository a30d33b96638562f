package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// job is what every command comes down to: some of a log and some earlier
// results go in, and one result comes out. The commands differ in how they set it up.
type job struct {
	opts    Options
	store   *countingStore
	budget  budget
	started time.Time
	mode    episode.Mode

	// header becomes that of the result.
	header  sink.Header
	listing *reader.Listing
	log     *reader.Log
	layout  *reader.Layout
	plan    *reader.Plan
	priors  []*prior
	sources []origin
	codec   *keys.Codec

	output, episodesOut *sink.Output
	// survey lets findings pass. evaluator, if not nil, makes what takes the episodes in place of a table.
	survey    bool
	evaluator func() *estimate.Evaluator
	// horizon is the earliest place that a new row may have.
	horizon uint64
	// revised says that an update has something to record, even without new rows.
	revised bool
	// samples holds, by URL, the sink.Source.Sample of an update's new files.
	samples map[string]string

	notes    []string
	progress sync.Mutex
	cancel   context.CancelFunc
}

// newJob returns a job, which must be closed, and the context to run it in.
func newJob(ctx context.Context, opts Options, mode episode.Mode) (*job, context.Context, error) {
	if err := opts.check(); err != nil {
		return nil, nil, err
	}
	store, budget, err := opts.open()
	if err != nil {
		return nil, nil, err
	}
	j := &job{opts: opts, store: store, budget: budget, started: time.Now(), mode: mode,
		header: sink.Header{Kind: sink.Values, Settings: opts.Settings, Partial: mode != episode.Finish}}
	ctx, j.cancel = context.WithCancel(ctx)
	return j, ctx, nil
}

func (j *job) close() {
	j.cancel()
	if j.plan != nil {
		j.plan.Wait()
	}
	if j.log != nil {
		j.log.Close()
	}
	for _, out := range []*sink.Output{j.output, j.episodesOut} {
		if out != nil {
			out.Abort()
		}
	}
}

// createOutputs comes before any work, so that an output that cannot be written wastes none.
func (j *job) createOutputs(ctx context.Context) error {
	create := func(into **sink.Output, location, kind string, nightly bool) error {
		if location == "" {
			return nil
		}
		out, err := sink.Create(ctx, j.store, location, kind, nightly)
		if err == nil {
			*into = out
		}
		return err
	}
	if err := create(&j.output, j.opts.Output, sink.Values, j.mode == episode.Nightly); err != nil {
		return err
	}
	return create(&j.episodesOut, j.opts.EpisodesOut, sink.Episodes, false)
}

func (j *job) outputURLs() (urls []string) {
	for _, out := range []*sink.Output{j.output, j.episodesOut} {
		if out != nil {
			urls = append(urls, out.URL)
		}
	}
	return urls
}

func (j *job) openLog(ctx context.Context, entries []reader.Entry) (err error) {
	j.log, err = reader.Open(ctx, j.store, j.listing, entries, j.budget.workers, 2*j.budget.window)
	return err
}

// bind finds the roles of the log, and records them in the header.
func (j *job) bind(ctx context.Context) (err error) {
	s := &j.header.Settings
	needs := reader.Needs{Pauses: s.Idle > 0, Sequence: s.Alpha > 0, Clock: j.mode == episode.Nightly, Pairs: j.evaluator != nil,
		Recalled: len(j.priors) > 0, Reserved: sink.Reserved()}
	if needs.Recalled {
		earlier := j.priors[0].Header
		needs.Order = earlier.Order
		needs.Members, needs.Lists, needs.ListOrder = earlier.Members, earlier.Shape.Lists, earlier.ListOrder
	}
	if s.Policy != "" {
		if needs.Policy, err = policy.Load(ctx, j.store, s.Policy); err != nil {
			return err
		}
	}
	j.layout, err = j.log.Bind(ctx, s.Roles, needs)
	if s.Roles = j.layout.Roles; err != nil {
		return err
	}
	h, y := &j.header, j.layout
	h.Key, h.ActionParts, h.Shape, h.ID, h.Order, j.codec = slices.Clone(y.Key), y.ActionParts, y.Shape, column.Types(y.ID), y.Order, y.Codec
	if h.Ticks, h.Members, h.ListOrder = y.Ticks(), y.Members, y.ListOrder; y.Policy != nil && !needs.Pairs {
		h.PolicyDigest = y.Policy.Digest()
	}
	return j.checkPolicyUnits(needs.Policy)
}

// checkPolicyUnits is for a policy of improve, which has the units of its durations in its header.
func (j *job) checkPolicyUnits(table *policy.Table) error {
	if table == nil || len(j.header.Ticks) == 0 {
		return nil
	}
	own, err := sink.Of(table.File)
	if errors.Is(err, sink.ErrNotOurs) {
		return nil
	} else if err != nil {
		return err
	}
	return own.CheckKeyUnits(&j.header, "the log")
}

func (j *job) rules() episode.Rules {
	s := &j.header.Settings
	rules := episode.Rules{Shape: j.header.Shape, Choices: s.Choices, Mode: j.mode, FinalRow: s.FinalRow, RewardOnArrival: s.RewardOnArrival,
		Filters: s.Where != "", FirstStep: s.FirstStep, CarryAll: s.CarryAll, Idle: int64(s.Idle), Clock: *cmp.Or(j.header.Clock, new(int64(math.MinInt64)))}
	// Unless told where end flags go, a shard waits for a final row, and update goes by what it has seen.
	rules.AwaitFinalRow = s.FinalFlag != episode.Last
	if nightly := j.header.Nightly; nightly != nil {
		rules.AwaitFinalRow, rules.Applied = s.FinalFlag == episode.Before || s.FinalFlag == "" && nightly.AwaitFinalRow, nightly.Applied
		rules.New = make([]bool, len(j.sources))
		for _, o := range j.log.Objects {
			rules.New[o.Number] = true
		}
	}
	return rules
}

// execute makes passes until one stands. The first one does, unless a guess that it made for speed was wrong.
func (j *job) execute(ctx context.Context) (*pass, error) {
	rules := j.rules()
	guess := false
	if j.layout != nil {
		j.plan = j.layout.Plan(j.budget.workers, j.budget.taskRows, j.budget.window)
		distinctRows := rules.Lists && len(j.header.ID) == 0
		guess = rules.Foldable() && j.horizon == 0 && (j.log.Rereadable() || distinctRows || rules.Stream)
	}
	for {
		p := j.newPass(rules, guess)
		err := p.run(ctx)
		if err == nil {
			return p, nil
		}
		p.spill.Close()
		late, isLate := errors.AsType[*lateError](err)
		switch {
		case guess && errors.Is(err, episode.ErrScattered):
			guess = false
		case isLate:
			rules.Settled = late.settled
		case errors.Is(err, errFinalRows):
			rules.AwaitFinalRow = true
		default:
			return nil, j.explain(ctx, err)
		}
	}
}

func (j *job) report(phase string, done, total int64) {
	if j.opts.Progress != nil {
		j.progress.Lock()
		defer j.progress.Unlock()
		j.opts.Progress(Progress{phase, done, total})
	}
}
