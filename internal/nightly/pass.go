package nightly

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// Pass is the history's part in one pass over the open rows, the new ones, and those of stale periods.
// Its calls come in this order: NewWorker for each goroutine, EndReading, Audit, WriteTable for each draft, Finish.
type Pass struct {
	*History
	Job

	// files holds the kept files by number, and removes says that there are others.
	files   []*File
	removes bool
	stale   staleRows
	// sought is nil unless this pass surveys the fresh files. surveyOnly says that it is good for nothing else.
	sought     *soughtHashes
	surveyOnly atomic.Bool

	workers []*Worker
	// ids sorts the ids of the pass's episodes. seen has them too, unless there is no period to check them against.
	ids  ledger.IDSorter
	seen *idFilter
	// misdated holds the rows that the next result keeps.
	misdated episode.Batch
	// tiedDays are those that the audit has found.
	tiedDays []episode.Day

	mutex  sync.Mutex
	drafts []*Draft
	open   *Draft
}

// Job is what a pass has to work with.
type Job struct {
	Header *sink.Header
	// Rules gets its clock and its list of new files from the history.
	Rules *episode.Rules
	// Rows has the codecs of the rows.
	Rows ledger.OpenRows
	// Spill lasts only as long as the pass.
	Spill *spill.Store
	// SortMemory is bytes for each worker.
	SortMemory int
}

// NewPass starts a pass over the files that Number has numbered.
// It returns ErrAgain if a pass that was given up has since invalidated more periods.
func (h *History) NewPass(ctx context.Context, job Job) (*Pass, error) {
	if h.countDecisions() != h.decided {
		return nil, ErrAgain
	}
	h.log = logSpecOf(job.Header)
	p := &Pass{History: h, Job: job, files: h.keptFiles(), removes: h.removesFiles(), ids: ledger.NewIDSorter(job.Spill), open: new(Draft)}
	p.misdated.Reset()
	if len(h.Periods) > 0 {
		p.seen = new(idFilter)
	}
	job.Rules.Clock = h.clock
	if !h.surveyed {
		job.Rules.Clock = episode.NoClock
		p.sought = h.soughtHashes()
		// What must be read beside the fresh files is known only once their rows have been compared with the removed ones.
		p.surveyOnly.Store(p.removes)
	}
	job.Rules.New = make([]bool, len(p.files))
	for _, f := range p.files {
		job.Rules.New[f.number] = f.fresh
	}
	return p, p.findStaleRows(ctx)
}

// Rereads reports whether the pass picks rows from files that were read before. The open rows must then be loaded first.
func (h *History) Rereads() bool { return h.surveyed && (h.Repairs() || h.late.cause != nil) }

// Worker is one goroutine's part of a pass.
type Worker struct {
	recorder
	surveyor surveyor
	misdated misdatedFinder
	filter   rowFilter
}

// NewWorker is called from one goroutine.
func (p *Pass) NewWorker() *Worker {
	w := &Worker{recorder: newRecorder(p), surveyor: newSurveyor(p)}
	p.workers = append(p.workers, w)
	return w
}

// Scanned takes a batch of one file, and returns its rows that the pass is to assemble. They are valid until the next call.
func (w *Worker) Scanned(b *episode.Batch) *episode.Batch {
	p := w.pass
	p.scannedRows.Add(int64(b.Len()))
	f := p.fileOf(b.Words[episode.RowRef][0])
	if p.sought != nil {
		w.surveyor.add(f, b)
	}
	if p.surveyOnly.Load() {
		return w.filter.none()
	}
	if f.fresh && p.log.timed {
		w.misdated.add(b)
	}
	if f.fresh && len(p.moved) == 0 && p.late.cause == nil {
		return b
	}
	return w.filter.forPass(p, b, false)
}

// Resumed is Scanned for the open rows of the last update.
func (w *Worker) Resumed(b *episode.Batch) *episode.Batch {
	p := w.pass
	b = w.filter.withoutRemoved(b)
	legacy := p.legacy()
	if legacy == nil && len(p.stale.days) == 0 {
		return b
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for row, ref := range b.Words[episode.RowRef] {
		p.stale.open.add(ref)
		// The span of a legacy period stands for the days of its files.
		if p.fileOf(ref).Legacy {
			legacy.To = max(legacy.To, p.log.dayOf(orderOf(b, row)))
		}
	}
	return b
}

// LoadMisdated gives use those of the misdated rows in the last result that the pass is to assemble. One worker calls it.
func (w *Worker) LoadMisdated(ctx context.Context, use func(*episode.Batch) error) error {
	p := w.pass
	if p.prior == nil {
		return nil
	}
	rows := p.Rows
	var kept rowFilter
	return rows.Load(ctx, p.prior, p.prior.BlocksOf(misdatedBlock), func(b *episode.Batch) error {
		b = kept.withoutRemoved(b)
		p.misdated.AppendRuns(b)
		return use(w.filter.forPass(p, b, true))
	})
}

// Close hands on all that the worker holds, and reports any failure since it began.
func (w *Worker) Close() error {
	return errors.Join(w.filter.crossing.err, w.filter.late.err, w.close())
}

func (p *Pass) fileOf(ref uint64) *File {
	number, _ := episode.SplitRowRef(ref)
	return p.files[number]
}

// renumbered returns a moment of the last result as one of this pass.
func (p *Pass) renumbered(m *episode.Moment) *episode.Moment {
	if m == nil {
		return nil
	}
	own := *m
	own.RowRef, _ = p.prior.Renumber(m.RowRef) // the history has passed its checksum
	return &own
}

// EndReading ends the survey, if this pass has made it. It then sets the clock and plans the repairs,
// and returns ErrAgain if the pass is of no more use.
func (p *Pass) EndReading(ctx context.Context) error {
	if p.sought == nil {
		return nil
	}
	var surveys []*fileSurvey
	for _, w := range p.workers {
		w.surveyor.flush()
		surveys = append(surveys, w.surveyor.surveys...)
	}
	p.recordSurveys(surveys)
	if err := p.match(ctx, surveys); err != nil {
		return err
	}
	if err := p.planRepairs(ctx); err != nil {
		return err
	}
	p.Rules.Clock = p.clock
	// Mappers fold without a clock, so they may have counted episodes that are ahead of it.
	ahead := func(d *Draft) bool { return p.clock != episode.NoClock && d.span.From > episode.DayOf(p.clock) }
	if p.surveyOnly.Load() || p.removesFiles() || p.late.cause != nil || slices.ContainsFunc(p.drafts, ahead) {
		return ErrAgain
	}
	// Even if periods are stale, the pass goes on, for its audit to find the rest at once.
	return nil
}
