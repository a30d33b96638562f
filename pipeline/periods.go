package pipeline

import (
	"context"
	"io"
	"sync"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/nightly"
	"github.com/mcbatch/mcbatch/sink"
)

// periods is what update adds to a pass: an estimator for each period, whose table is stored as a result within the result.
// It implements nightly.Tables.
type periods struct {
	*nightly.Pass
	pass *pass

	mutex  sync.Mutex
	tables map[*nightly.Slot]*periodTable
	// share divides the memory among the estimators.
	share int
}

type periodTable struct {
	estimate.Estimator
	header sink.Header
	annex  *sink.Annex
}

func newPeriods(p *pass) (*periods, error) {
	b := &p.ws.budget
	own, err := p.plan.history.NewPass(nightly.Job{
		Header: &p.header, Rules: &p.rules, Rows: p.openRows(), Spill: p.spill, SortMemory: b.sort,
	})
	return &periods{Pass: own, pass: p, tables: map[*nightly.Slot]*periodTable{}}, err
}

func (n *periods) newTable(share int) *periodTable {
	p := n.pass
	t := &periodTable{header: p.plan.header, annex: &sink.Annex{Store: p.spill}}
	t.header.Nightly = nil
	env := p.env(&t.header, t.annex)
	env.TableMemory /= share
	env.SortMemory /= share
	env.StateOnly = true
	env.Note = func(string, ...any) {}
	t.Estimator = estimate.New(env)
	return t
}

// newFolder is safe for concurrent use.
func (n *periods) newFolder(slot *nightly.Slot) estimate.Folder {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.share == 0 {
		n.share = n.Periods()
	}
	if n.tables[slot] == nil {
		n.tables[slot] = n.newTable(n.share)
	}
	return n.tables[slot].NewFolder()
}

// Summary implements nightly.Tables.
func (n *periods) Summary(slot *nightly.Slot) sink.Summary {
	var lanes []*lane
	for _, w := range n.pass.workers {
		if l := w.bySlot[slot]; l != nil {
			lanes = append(lanes, l)
		}
	}
	s := countLanes(lanes)
	rows := &s.Rows
	rows.Read = rows.Counted + rows.CarriedOut + rows.Repeated + rows.Filtered + rows.Dropped
	return s
}

// Write implements nightly.Tables.
func (n *periods) Write(ctx context.Context, out io.Writer, slot *nightly.Slot, summary sink.Summary) error {
	t := n.tables[slot]
	if t == nil {
		return nil
	}
	delete(n.tables, slot)
	return t.write(ctx, out, summary)
}

// Join implements nightly.Tables.
func (n *periods) Join(ctx context.Context, out io.Writer, parts []*sink.Result, summary sink.Summary) error {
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
	parts, err := n.Finish(ctx, n, p.annex)
	if err != nil {
		return err
	}
	if len(parts) == 0 { // an estimator needs a folder or a result
		return p.estimator.NewFolder().Close()
	}
	return loadInOrder(ctx, p.estimator, parts)
}

// useBooks has the worker keep its accounts by period.
func (w *worker) useBooks(night *nightly.Worker) {
	w.night = night
	w.bySlot = map[*nightly.Slot]*lane{}
	w.assembler.Books = w
}

// resumeStrays takes rows of the log that the last result has kept.
func (w *worker) resumeStrays(b *episode.Batch) error {
	w.rows += int64(b.Len())
	return w.shuffle(b)
}

// Enter implements episode.Books.
func (w *worker) Enter(e *episode.Entry) *episode.Tally {
	slot := w.night.Enter(e)
	if slot != w.slot {
		if w.bySlot[slot] == nil {
			w.bySlot[slot] = new(lane)
			w.lanes = append(w.lanes, w.bySlot[slot])
		}
		w.slot = slot
		w.lane = w.bySlot[slot]
	}
	return &w.lane.tally
}

// Follows implements episode.Books.
func (w *worker) Follows(end *episode.Moment) bool { return w.night.Follows(end) }
