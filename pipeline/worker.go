package pipeline

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// worker is all that one goroutine owns in a pass. It receives its judge's verdicts.
type worker struct {
	pass *pass

	scanner           *reader.Scanner
	mapper            *episode.Mapper
	shuffler, carrier *episode.Shuffler
	grouper           *episode.Grouper
	judge             *episode.Assembler

	table     *reducer.Table
	combiner  *reducer.Combiner
	counts    reducer.Counts
	sampling  reducer.Sampling
	alpha     *estimate.Alpha
	model     *estimate.Model
	evaluator *estimate.Evaluator

	returns, lengths histogram.Histogram
	claims, listed   *spill.Buffer
	// claim waits to see whether the next one extends it.
	claim    episode.IDRange
	hasClaim bool
	// ids is a block for the annex.
	ids []byte

	rows               episode.Batch
	segments           episode.Segments
	key, value, buffer []byte
}

func (p *pass) newWorker() *worker {
	b, s := &p.budget, &p.header.Settings
	w := &worker{
		pass:     p,
		shuffler: episode.NewShuffler(&p.shuffled, b.shuffleRows), carrier: episode.NewShuffler(&p.carried, b.shuffleRows),
		table: p.reducer.NewTable(), combiner: p.reducer.NewCombiner(),
		claims: p.claims.Buffer(b.sort), listed: p.listed.Buffer(b.sort),
		sampling: reducer.Sampling{Gamma: *s.Gamma, EveryVisit: s.Visit == sink.EveryVisit, Weighted: s.Weighting == sink.Weighted, ActionValues: p.header.ActionParts > 0},
	}
	if s.Method == sink.TD {
		w.counts = reducer.EveryReward
	} else if w.sampling.EveryVisit {
		w.counts = reducer.EveryReturn
	}
	w.judge = &episode.Assembler{Rules: &p.rules, To: w}
	switch {
	case p.evaluator != nil:
		w.evaluator = p.evaluator()
	case s.Alpha > 0:
		w.alpha = estimate.NewAlpha(s.Alpha, *s.Gamma, w.sampling.EveryVisit, p.updates.Buffer(b.sort))
	case s.Bootstraps():
		w.model = estimate.NewModel(s.Method == sink.TD, *s.Gamma, w.sampling.EveryVisit)
	}
	return w
}

func (w *worker) scan(ctx context.Context, task *reader.Task) (err error) {
	if w.scanner == nil {
		w.mapper = episode.NewMapper(w.judge, w.shuffler)
		if w.scanner, err = w.pass.layout.NewScanner(); err != nil {
			return err
		}
	}
	if err := w.scanner.Scan(ctx, task, w.route); err != nil {
		return err
	}
	return cmp.Or(w.mapper.End(), w.shuffler.Break())
}

// route sends a batch of the log on its way.
func (w *worker) route(b *episode.Batch) error {
	p := w.pass
	count, size := p.codec.Load()
	if w.evaluator != nil {
		count, size = p.layout.Policy.Load()
	}
	if size > p.budget.keys {
		return fault.Usage("there are over %s of text, lists or several parts, and those must fit in a quarter of the %s of memory; group them with bin(), or raise --memory",
			Count(count, "distinct key"), humanize.IBytes(uint64(p.budget.memory)))
	}
	if p.header.Forgotten != nil || p.horizon > 0 {
		p.markTooOld(b)
	}
	if p.namesEpisodes() {
		if err := w.listNames(b); err != nil {
			return err
		}
	}
	switch {
	case p.rules.CarriesAll():
		w.judge.Rows.CarriedOut += int64(b.Len())
		return w.carrier.AddRuns(b, 0, len(b.IDs))
	case p.guess:
		return w.mapper.Add(b)
	}
	return w.shuffler.AddRuns(b, 0, len(b.IDs))
}

// endReading frees the memory that only reading needs.
func (w *worker) endReading() {
	if w.mapper != nil {
		w.mapper.Close()
	}
	w.scanner, w.mapper, w.shuffler = nil, nil, nil
}

// Fold implements episode.Consumer. Estimators differ here and nowhere before.
func (w *worker) Fold(e *episode.Episode) (err error) {
	var g float64
	switch {
	case w.evaluator != nil:
		g = w.evaluator.Add(e)
	case len(e.Ratios) > 0:
		g = w.table.AddWeightedEpisode(e.Keys, e.Rewards, e.Ratios, w.sampling)
	default:
		g = w.table.AddEpisode(e.Keys, e.Rewards, w.sampling.Gamma, w.counts)
	}
	if w.model != nil {
		w.model.Add(e)
	}
	if w.alpha != nil {
		err = w.alpha.Add(e, e.Stretch)
	}
	w.returns.Add(g)
	w.lengths.Add(float64(len(e.Keys)))
	if err == nil && w.pass.episodesOut != nil {
		err = w.listEpisode(e, g)
	}
	if err != nil {
		return err
	}
	return w.table.Err()
}

// Carry implements episode.Consumer.
func (w *worker) Carry(b *episode.Batch) error { return w.carrier.AddRuns(b, 0, len(b.IDs)) }

// Record implements episode.Consumer.
func (w *worker) Record(c *episode.IDRange) error {
	p := w.pass
	if p.annex == nil && !p.guess && len(p.priors) == 0 {
		return nil
	}
	if !p.rules.Cuts() && p.mode != episode.Nightly { // nothing will ask for its times
		c.From, c.Last = 0, 0
	}
	if p.unaudited() {
		return w.storeClaim(c)
	}
	// A stream is checked against its own times, which a range would blur.
	if w.hasClaim && !p.rules.Cuts() && w.claim.Absorb(c) {
		return nil
	}
	err := w.flushClaim()
	w.claim, w.hasClaim = *c, true
	return err
}

// unaudited reports whether claims can go straight to the annex. After a full shuffle none can overlap,
// unless earlier results bring some, and sorting hashed ids would not join them into ranges.
func (p *pass) unaudited() bool {
	ids := p.header.ID
	return !p.guess && len(p.priors) == 0 && p.mode != episode.Nightly && (len(ids) > 1 || len(ids) == 1 && !ids[0].IsWord())
}

// storeClaim adds a claim to the result's, unless it is open.
func (w *worker) storeClaim(c *episode.IDRange) error {
	const idBlockSize = 1 << 20
	if !c.Open {
		w.ids = c.AppendValue(c.AppendKey(w.ids))
	}
	return w.flushIDs(idBlockSize)
}

func (w *worker) flushIDs(size int) error {
	if len(w.ids) <= size {
		return nil
	}
	defer func() { w.ids = w.ids[:0] }()
	return w.pass.annex.Add(sink.IDsBlock, 0, w.ids)
}

func (w *worker) flushClaim() error {
	if !w.hasClaim {
		return nil
	}
	w.key, w.value = w.claim.AppendKey(w.key[:0]), w.claim.AppendValue(w.value[:0])
	return w.claims.Add(w.key, w.value)
}

// close hands on all that the worker holds, once every episode has been judged.
func (w *worker) close() error {
	err := cmp.Or(w.carrier.Flush(), w.table.Close(), w.flushIDs(0), w.flushClaim(), w.claims.Flush(), w.listed.Flush())
	if w.alpha != nil && err == nil {
		err = w.alpha.Close()
	}
	if w.model != nil {
		w.model.Close()
	}
	w.carrier, w.grouper, w.table, w.claims, w.listed = nil, nil, nil, nil, nil
	return err
}
