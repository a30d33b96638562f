package pipeline

import (
	"context"
	"io"
	"sync"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/nightly"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/sink"
)

// maxOpenTables is how many periods' tables take episodes at once, and share the memory of one.
// The episodes of any others are queued, and folded one period at a time, so that memory does not grow with the days.
const maxOpenTables = 4

// periods is what update adds to a pass: an estimator for each period, whose table is stored as a result within the result.
type periods struct {
	*nightly.Pass
	pass *pass

	mutex sync.Mutex
	open  map[*nightly.Draft]*periodTable
}

type periodTable struct {
	estimate.Estimator
	header sink.Header
	annex  *sink.Annex
}

// periodLanes is a worker's part of periods. It has a lane for each draft of a period.
type periodLanes struct {
	*nightly.Worker
	byDraft map[*nightly.Draft]*periodLane
	// current takes the next episode.
	current *periodLane
	queues  spill.QueueWriter
}

type periodLane struct {
	lane
	draft *nightly.Draft
	// queued says that the draft's table is not open, so that its episodes go to queue.
	queued bool
	queue  spill.Queue
}

// startPeriods has the workers keep their accounts by period.
func startPeriods(ctx context.Context, p *pass) (*periods, error) {
	memory := p.ws.budget.sort
	own, err := p.plan.history.NewPass(ctx, nightly.Job{Header: &p.header, Rules: &p.rules, Rows: p.openRows(), Spill: p.spill, SortMemory: memory})
	if err != nil {
		return nil, err
	}
	for _, w := range p.workers {
		w.night = &periodLanes{Worker: own.NewWorker(), byDraft: map[*nightly.Draft]*periodLane{}, queues: spill.QueueWriter{Store: p.spill, Memory: memory}}
		w.assembler.Books = w
	}
	return &periods{Pass: own, pass: p, open: map[*nightly.Draft]*periodTable{}}, nil
}

// newTable returns a table that gets one of so many shares of the memory.
func (n *periods) newTable(shares int) *periodTable {
	p := n.pass
	t := &periodTable{header: p.plan.header, annex: &sink.Annex{Store: p.spill}}
	t.header.Nightly = nil
	env := p.env(&t.header, t.annex)
	env.TableMemory /= shares
	env.SortMemory /= shares
	env.StateOnly = true
	env.Note = func(string, ...any) {}
	t.Estimator = estimate.New(env)
	return t
}

// newFolder returns nil if the draft's table cannot be open yet. It is safe for concurrent use.
func (n *periods) newFolder(d *nightly.Draft) estimate.Folder {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.open[d] == nil && len(n.open) == maxOpenTables {
		return nil
	}
	if n.open[d] == nil {
		n.open[d] = n.newTable(maxOpenTables)
	}
	return n.open[d].NewFolder()
}

// audit checks the pass against the stored periods. If it stands, it writes the table of each draft.
func (n *periods) audit(ctx context.Context) error {
	if err := n.Audit(ctx); err != nil {
		return err
	}
	for _, d := range n.Drafts() {
		if err := n.writeDraft(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

func (n *periods) writeDraft(ctx context.Context, d *nightly.Draft) error {
	table := n.open[d]
	delete(n.open, d)
	var lanes []*lane
	var queued []*worker
	for _, w := range n.pass.workers {
		l := w.night.byDraft[d]
		if l == nil {
			continue
		}
		lanes = append(lanes, &l.lane)
		if !l.queued {
			continue
		}
		if table == nil {
			table = n.newTable(1)
		}
		l.folder = table.NewFolder()
		queued = append(queued, w)
	}
	if err := onAll(queued, func(w *worker) error { return w.night.byDraft[d].foldQueue(ctx, n.pass) }); err != nil {
		return err
	}
	d.Summary = countLanes(lanes)
	rows := &d.Summary.Rows
	rows.Read = rows.Counted + rows.CarriedOut + rows.Repeated + rows.Filtered + rows.Dropped
	if table == nil {
		return nil
	}
	return n.WriteTable(d, func(out io.Writer) error { return table.write(ctx, out, d.Summary) })
}

func (l *periodLane) foldQueue(ctx context.Context, p *pass) error {
	var e episode.Episode
	err := l.queue.Drain(p.spill, func(records []byte) error {
		for len(records) > 0 {
			records = e.Decode(records)
			if err := l.fold(p, &e); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return l.close()
}

func (n *periods) joinTables(ctx context.Context, out io.Writer, parts []*sink.Result, summary sink.Summary) error {
	t := n.newTable(1)
	if err := loadInOrder(ctx, t, parts); err != nil {
		return err
	}
	return t.write(ctx, out, summary)
}

func (t *periodTable) write(ctx context.Context, out io.Writer, summary sink.Summary) error {
	t.header.Summary = summary
	table, err := t.Finish(ctx)
	if err != nil {
		return err
	}
	countRows(table)
	return sink.WriteTable(ctx, out, table, t.annex)
}

func loadInOrder(ctx context.Context, into estimate.Estimator, parts []*sink.Result) error {
	for _, part := range parts {
		if err := into.Load(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// finish stores the periods, and adds them up in the pass's own estimator and header.
func (n *periods) finish(ctx context.Context) error {
	p := n.pass
	if p.tally.FlagBeforeFinalRow {
		p.header.Nightly.AwaitFinalRow = true
	}
	parts, err := n.Finish(ctx, n.joinTables, p.annex)
	if err != nil {
		return err
	}
	if len(parts) == 0 { // an estimator needs a folder or a result
		return p.estimator.NewFolder().Close()
	}
	return loadInOrder(ctx, p.estimator, parts)
}

// loadMisdated takes the rows of the log that the last result has kept.
func loadMisdated(ctx context.Context, w *worker) error {
	return w.night.LoadMisdated(ctx, func(b *episode.Batch) error {
		w.rows += int64(b.Len())
		return w.shuffle(b)
	})
}

// Enter implements episode.Books.
func (w *worker) Enter(e *episode.Entry) *episode.Tally {
	n := w.night
	d := n.Enter(e)
	if n.current == nil || n.current.draft != d {
		if n.byDraft[d] == nil {
			n.byDraft[d] = &periodLane{draft: d}
			w.lanes = append(w.lanes, &n.byDraft[d].lane)
		}
		n.current = n.byDraft[d]
	}
	return &n.current.tally
}

// Follows implements episode.Books.
func (w *worker) Follows(end *episode.Moment) bool { return w.night.Follows(end) }

// fold takes the episode that was entered last.
func (n *periodLanes) fold(p *pass, e *episode.Episode) error {
	l := n.current
	if l.folder == nil && !l.queued {
		l.folder = p.periods.newFolder(l.draft)
		l.queued = l.folder == nil
	}
	if l.queued {
		return n.queues.Add(&l.queue, e.AppendTo)
	}
	return l.fold(p, e)
}

func (n *periodLanes) close() error {
	if err := n.queues.Flush(); err != nil {
		return err
	}
	return n.Close()
}
