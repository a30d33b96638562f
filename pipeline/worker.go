package pipeline

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/reader"
)

// worker is all that one goroutine owns in a pass. Rows go from its scanner through its mapper or the shuffle
// to its assembler, whose episode.Consumer it is.
type worker struct {
	pass *pass

	scanner           *reader.Scanner
	mapper            *episode.Mapper
	shuffler, carrier *episode.Shuffler
	assembler         *episode.Assembler

	// transformer is nil unless the plan transforms episodes.
	transformer  *reader.Transformer
	folder       estimate.Folder
	streamIsUnit bool
	ids          *ledger.Recorder
	open         ledger.OpenRows
	// lister is nil without --episodes-out.
	lister           *episodeLister
	returns, lengths histogram.Histogram
}

func newWorker(p *pass, ids *ledger.Recorder) *worker {
	b := &p.ws.budget
	w := &worker{
		pass:         p,
		shuffler:     episode.NewShuffler(&p.shuffled, b.shuffleRows),
		carrier:      episode.NewShuffler(&p.carried, b.shuffleRows),
		folder:       p.estimator.NewFolder(),
		ids:          ids,
		streamIsUnit: p.header.Settings.HasUnits() && p.header.Settings.Unit == "",
		open: ledger.OpenRows{
			Schema: &p.header.Schema, Key: p.codecs.rowKey, Extra: p.codecs.extra,
			Weighted: p.header.Settings.OffPolicy() && !p.header.DeferredKey, DistinctEpisodes: p.plan.distinctEpisodes,
		},
	}
	w.assembler = &episode.Assembler{Rules: &p.rules, To: w}
	if p.episodes != nil {
		w.lister = p.episodes.newLister(b.sort)
	}
	return w
}

func (w *worker) scan(ctx context.Context, task *reader.Task) (err error) {
	if w.scanner == nil {
		w.mapper = episode.NewMapper(w.assembler, w.shuffler)
		if w.scanner, err = w.pass.plan.layout.NewScanner(); err != nil {
			return err
		}
	}
	if err := w.scanner.Scan(ctx, task, w.route); err != nil {
		return err
	}
	if err := w.mapper.End(); err != nil {
		return err
	}
	return w.shuffler.Break()
}

// route sends a batch of the log on its way.
func (w *worker) route(b *episode.Batch) error {
	p := w.pass
	if err := checkKeyMemory(p); err != nil {
		return err
	}
	if p.header.Forgotten != nil || p.plan.minRowRef > 0 {
		p.plan.markTooOld(b)
	}
	if p.rules.Filters {
		w.assembler.AddFilteredReward(&b.Rows)
	}
	if w.lister != nil {
		if err := w.lister.addNames(b, w.scanner); err != nil {
			return err
		}
	}
	if p.guess && !p.rules.CarriesAll() {
		return w.mapper.Add(b)
	}
	return w.shuffle(b)
}

// resume takes rows that a prior carried.
func (w *worker) resume(b *episode.Batch) error {
	w.assembler.Rows.CarriedIn += int64(b.Len())
	return w.shuffle(b)
}

// shuffle sends rows to be grouped by id, unless they would all be carried anyway.
func (w *worker) shuffle(b *episode.Batch) error {
	if !w.pass.rules.CarriesAll() {
		return w.shuffler.AddRuns(b, 0, len(b.IDs))
	}
	w.assembler.Rows.CarriedOut += int64(b.Len())
	return w.Carry(b)
}

// endReading frees the memory that only reading needs.
func (w *worker) endReading() error {
	if w.mapper != nil {
		w.mapper.Close()
	}
	err := w.shuffler.Flush()
	w.scanner, w.mapper, w.shuffler = nil, nil, nil
	return err
}

func (w *worker) assemble(b *episode.Batch) error {
	if w.pass.transforms { // which makes keys too
		if err := checkKeyMemory(w.pass); err != nil {
			return err
		}
	}
	return w.assembler.Runs(b, 0, len(b.IDs))
}

// Fold implements episode.Consumer.
func (w *worker) Fold(e *episode.Episode) (err error) {
	if w.streamIsUnit {
		e.Unit = e.ID.Hash()
	}
	if !w.pass.transforms {
		return w.estimate(e)
	}
	if w.transformer == nil {
		p := w.pass
		if w.transformer, err = p.plan.layout.NewTransformer(p.plan.transform(&p.codecs), w.estimate); err != nil {
			return err
		}
	}
	return w.transformer.Add(e)
}

// estimate gives an episode to the estimator. The summary describes the first metric, in total.
func (w *worker) estimate(e *episode.Episode) error {
	g, err := w.folder.Fold(e)
	if err != nil || e.Metric > 0 || e.Segment > 0 {
		return err
	}
	w.returns.Add(g)
	w.lengths.Add(float64(len(e.Keys)))
	if w.lister != nil {
		return w.lister.addEpisode(e, g)
	}
	return nil
}

// Carry implements episode.Consumer.
func (w *worker) Carry(b *episode.Batch) error { return w.carrier.AddRuns(b, 0, len(b.IDs)) }

// Record implements episode.Consumer.
func (w *worker) Record(ids *episode.IDRange) error { return w.ids.Record(ids) }

// close hands on all that the worker holds, once every episode has been assembled, and frees it.
func (w *worker) close() error {
	if w.transformer != nil {
		if err := w.transformer.Flush(); err != nil {
			return err
		}
	}
	steps := []func() error{w.carrier.Flush, w.folder.Close, w.ids.Close}
	if w.lister != nil {
		steps = append(steps, w.lister.sorted.Flush)
	}
	w.carrier, w.folder, w.ids, w.lister = nil, nil, nil, nil
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
