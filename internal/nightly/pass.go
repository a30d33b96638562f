package nightly

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// Pass is the history's part in one pass over the pool. Its calls come in this order:
// NewWorker for each goroutine, LoadStrays, EndReading, Audit, Finish.
type Pass struct {
	history *History
	traits  traits
	Job

	// files is by number.
	files []*File
	pool  pool
	// surveying says that this pass takes the census of the fresh files, and void that it is good for nothing else.
	surveying bool
	void      atomic.Bool
	sought    *sought
	removes   bool

	workers []*Worker
	ids     *spill.Sorter
	strays  episode.Batch

	mutex sync.Mutex
	// slots are numbered from one, after that of the open rows.
	slots []*Slot
	open  *Slot
	// tiedDays are those that this pass has found.
	tiedDays []episode.Day
}

// Job is what a pass has to work with.
type Job struct {
	Header *sink.Header
	// Rules gets its clock and its list of new files from the history.
	Rules *episode.Rules
	// Rows has the codecs of the rows.
	Rows  ledger.OpenRows
	Spill *spill.Store
	// SortMemory is bytes for each worker.
	SortMemory int
}

// NewPass starts a pass over the files that Number has numbered. It returns ErrAgain if a pass that was given up has since undone more.
func (h *History) NewPass(job Job) (*Pass, error) {
	if h.countDecisions() != h.decided {
		return nil, ErrAgain
	}
	p := &Pass{
		history: h, traits: traitsOf(job.Header), Job: job, files: h.present(),
		surveying: !h.surveyed, removes: h.removesFiles(), ids: spill.NewSorter(job.Spill),
		open: new(Slot),
	}
	job.Rules.Clock = episode.NoClock
	if p.surveying {
		p.sought = h.seek()
		// What must be read beside the fresh files is known only once their rows have been compared with the removed ones.
		p.void.Store(p.removes)
	} else {
		job.Rules.Clock = h.clock
	}
	job.Rules.New = make([]bool, len(p.files))
	for _, f := range p.files {
		job.Rules.New[f.number] = f.fresh
	}
	p.strays.Reset()
	return p, p.pool.prepare(h)
}

// Rereads reports whether the pass picks rows from files that were read before. The open rows must then be loaded first.
func (h *History) Rereads() bool { return h.surveyed && (h.Repairs() || h.late.cause != nil) }

// Worker is one goroutine's part of a pass.
type Worker struct {
	pass     *Pass
	surveyor surveyor
	strays   strayFinder
	picker   picker
	book
}

// NewWorker is called from one goroutine.
func (p *Pass) NewWorker() *Worker {
	w := &Worker{pass: p, book: newBook(p)}
	w.surveyor = surveyor{hasher: hasher{traits: p.traits, key: valueHasher{codec: p.Rows.Key}}, sought: p.sought, before: p.history.before}
	for _, codec := range p.Rows.Extra {
		w.surveyor.extra = append(w.surveyor.extra, valueHasher{codec: codec})
	}
	p.workers = append(p.workers, w)
	return w
}

// Scanned takes a batch of one file, and returns its rows that belong in the pool. They are valid until the next call.
func (w *Worker) Scanned(b *episode.Batch) *episode.Batch {
	p := w.pass
	p.history.scanned.Add(int64(b.Len()))
	f := p.fileOf(b.Words[episode.RowRef][0])
	if p.surveying {
		w.surveyor.add(f, b)
	}
	if p.void.Load() {
		return w.picker.none()
	}
	if f.fresh && p.traits.timed {
		w.strays.add(b)
	}
	if f.fresh && len(p.history.moved) == 0 && p.history.late.cause == nil {
		return b
	}
	return w.picker.pick(p, b, false)
}

// Resumed is Scanned for the open rows of the last update.
func (w *Worker) Resumed(b *episode.Batch) *episode.Batch {
	p := w.pass
	b = w.picker.withoutRemoved(b)
	legacy := p.history.legacy()
	if legacy == nil && len(p.pool.needed) == 0 {
		return b
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for row, ref := range b.Words[episode.RowRef] {
		p.pool.open.Add(ref)
		// The span of a legacy period stands for the days of its files.
		if p.fileOf(ref).Legacy {
			legacy.To = max(legacy.To, p.dayOf(b, row))
		}
	}
	return b
}

// LoadStrays gives use those of the rows kept in the result that belong in the pool.
func (w *Worker) LoadStrays(ctx context.Context, use func(*episode.Batch) error) error {
	p := w.pass
	prior := p.history.prior
	if prior == nil {
		return nil
	}
	rows := p.Rows
	return rows.Load(ctx, prior, prior.BlocksOf(straysBlock), func(b *episode.Batch) error {
		b = w.picker.withoutRemoved(b)
		p.strays.AppendRuns(b)
		var owned picker
		return use(owned.pick(p, b, true))
	})
}

func (p *Pass) fileOf(ref uint64) *File {
	number, _ := episode.SplitRowRef(ref)
	return p.files[number]
}

func (p *Pass) dayOf(b *episode.Batch, row int) episode.Day {
	if !p.traits.timed {
		return 0
	}
	return episode.DayOf(int64(b.Words[episode.Order][row]))
}

// EndReading sets the clock. After the first pass's reading it plans the repairs, and returns ErrAgain if the pass is of no more use.
func (p *Pass) EndReading(ctx context.Context) error {
	h := p.history
	if !p.surveying {
		return nil
	}
	var taken []*census
	for _, w := range p.workers {
		w.surveyor.flush()
		taken = append(taken, w.surveyor.taken...)
	}
	if err := h.match(p.traits, taken); err != nil {
		return err
	}
	if err := h.plan(ctx, p.traits); err != nil {
		return err
	}
	p.Rules.Clock = h.clock
	// Mappers fold without a clock, so they may have counted episodes that are ahead of it.
	ahead := func(s *Slot) bool {
		return h.clock != episode.NoClock && s.span.From > episode.DayOf(h.clock)
	}
	if p.void.Load() || h.removesFiles() || h.late.cause != nil || slices.ContainsFunc(p.slots, ahead) {
		return ErrAgain
	}
	// Even if periods have been undone, the pass goes on, for its audit to find the rest at once.
	return nil
}

// Periods is about how many periods the pass will fold episodes into.
func (p *Pass) Periods() int {
	const unknown = 4
	h := p.history
	if !h.surveyed {
		return unknown
	}
	days := h.neededDays()
	for _, f := range p.files {
		for day := range f.Days {
			days[day] = days[day] || f.fresh
		}
	}
	blocks := map[Span]bool{}
	threshold := h.calendar.Threshold()
	for day, pooled := range days {
		if pooled && h.calendar[day].Timed >= threshold {
			blocks[h.block(p.traits, day)] = true
		}
	}
	return max(len(blocks), 1)
}
