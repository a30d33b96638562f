package pipeline

import (
	"context"
	"sync"

	"github.com/mcbatch/mcbatch/internal/episode"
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
	// assembling is held in assemble, as other goroutines bring their longest episodes to the first worker.
	assembling sync.Mutex

	// rows counts those of the log that the worker has taken in.
	rows int64
	days episode.DayCounter

	// lane is the first of lanes. Only update has more.
	lane         *lane
	lanes        []*lane
	streamIsUnit bool
	open         ledger.OpenRows
	// Update has night, which picks the lanes. Every other command has ids.
	ids   *ledger.Recorder
	night *periodLanes
}

func newWorker(p *pass) *worker {
	b := &p.ws.budget
	first := new(lane)
	w := &worker{
		pass:         p,
		shuffler:     episode.NewShuffler(&p.shuffled, b.shuffleRows),
		carrier:      episode.NewShuffler(&p.carried, b.shuffleRows),
		lane:         first,
		lanes:        []*lane{first},
		streamIsUnit: p.header.Settings.HasUnits() && p.header.Settings.Unit == "",
		open:         p.openRows(),
	}
	w.assembler = &episode.Assembler{Rules: &p.rules, Tally: &first.tally, To: w}
	if p.episodes != nil {
		first.lister = p.episodes.newLister(b.sort)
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
	if err := p.ws.overflow.Err(); err != nil {
		return err
	}
	if w.night != nil {
		b = w.night.Scanned(b)
	} else if p.rules.Filters {
		w.assembler.AddFilteredReward(&b.Rows)
	}
	if b.Len() == 0 {
		return nil
	}
	w.rows += int64(b.Len())
	if p.countsDays() {
		w.days.Add(&b.Rows, nil)
	}
	if lister := w.lane.lister; lister != nil {
		if err := lister.addNames(b, w.scanner); err != nil {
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
	if w.night != nil {
		b = w.night.Resumed(b)
	}
	w.lanes[0].tally.Rows.CarriedIn += int64(b.Len())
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
	w.assembling.Lock()
	defer w.assembling.Unlock()
	return w.assembler.Runs(b, 0, len(b.IDs))
}

// Fold implements episode.Consumer.
func (w *worker) Fold(e *episode.Episode) error {
	if w.streamIsUnit {
		e.Unit = e.ID.Hash()
	}
	if w.night != nil {
		return w.night.fold(w.pass, e)
	}
	return w.lane.fold(w.pass, e)
}

// Carry implements episode.Consumer.
func (w *worker) Carry(b *episode.Batch) error { return w.carrier.AddRuns(b, 0, len(b.IDs)) }

// Record implements episode.Consumer.
func (w *worker) Record(ids *episode.IDRange) error { return w.ids.Record(ids) }

// close hands on all that the worker holds, once every episode has been assembled, and frees it.
func (w *worker) close() error {
	steps := []func() error{w.carrier.Flush}
	if w.night != nil {
		steps = append(steps, w.night.close)
	} else {
		steps = append(steps, w.ids.Close)
	}
	for _, l := range w.lanes {
		steps = append(steps, l.close)
	}
	w.carrier, w.ids = nil, nil
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
