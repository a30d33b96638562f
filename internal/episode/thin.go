package episode

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/spill"
)

// thinner loads a bucket that is over the limit, without the rows that cannot change any episode.
// It accounts for those in the assembler's tally.
type thinner struct {
	*Grouper
	// kept is the result, and chunk the rows that are still to be thinned.
	kept, chunk *Batch
	picked      Rows
	// givenUp holds the ids whose rows were all filtered, and too many to keep.
	givenUp []ID
	total   int64
}

// loadThinned is for a bucket of that many rows, which is more than Limit.
func (g *Grouper) loadThinned(buckets *spill.Buckets, bucket int, rows int64) error {
	t := &thinner{Grouper: g, kept: &g.batch, chunk: new(Batch), total: rows}
	t.chunk.Reset()
	err := buckets.Drain(bucket, &g.buffer, func(segment []byte) error {
		if _, err := g.segments.Read(t.chunk, segment); err != nil {
			return err
		}
		if int64(t.chunk.Len()) < g.Limit/4 {
			return nil
		}
		return t.flush()
	})
	if err != nil {
		return err
	}
	return t.flush()
}

// flush moves the chunk's needed rows to kept.
func (t *thinner) flush() error {
	if t.chunk.Len() == 0 {
		return nil
	}
	defer t.chunk.Reset()
	a := t.Assembler
	t.arranger.arrange(t.chunk, true, nil)
	a.rows = &t.chunk.Rows
	for run, id := range t.chunk.IDs {
		first, end := t.chunk.Start(run), t.chunk.Start(run+1)
		switch {
		case id == NullID:
			a.anonymous(first, end)
		case !slices.Contains(t.givenUp, id):
			t.keep(id, a.neededRows(a.pick(first, end)))
		case t.chunk.allFiltered(first, end):
			a.filterRun(first, end)
		default:
			return &TooLongError{t.chunk.Words[RowRef][first], t.total}
		}
	}
	for int64(t.kept.Len()) > t.Limit {
		if err := t.giveUpLargest(); err != nil {
			return err
		}
	}
	return nil
}

func (t *thinner) keep(id ID, rows []int32) {
	t.picked.take(&t.chunk.Rows, rows)
	t.kept.addRun(id, &t.picked, 0, len(rows))
}

// giveUpLargest removes the id with the most rows, if --where has removed them all. A later row that it keeps is then an error.
func (t *thinner) giveUpLargest() error {
	b := t.kept
	t.arranger.arrange(b, true, nil)
	largest := 0
	for run := range b.IDs {
		if b.Start(run+1)-b.Start(run) > b.Start(largest+1)-b.Start(largest) {
			largest = run
		}
	}
	first, end := b.Start(largest), b.Start(largest+1)
	if !b.allFiltered(first, end) {
		return &TooLongError{b.Words[RowRef][first], t.total}
	}
	t.givenUp = append(t.givenUp, b.IDs[largest])
	t.Assembler.rows = &b.Rows
	t.Assembler.filterRun(first, end)
	var rest Batch
	rest.Reset()
	for run, id := range b.IDs {
		if run != largest {
			rest.addRun(id, &b.Rows, b.Start(run), b.Start(run+1))
		}
	}
	*b = rest
	return nil
}

func (a *Assembler) filterRun(first, end int) {
	for row := first; row < end; row++ {
		a.filterLoose(int32(row))
	}
}

func (r *Rows) allFiltered(from, to int) bool {
	return !slices.ContainsFunc(r.Words[Flags][from:to], func(flags uint64) bool { return flags&Filtered == 0 })
}

// neededRows takes any subset of an id's rows, and removes the filtered ones that neither end an episode nor fill a pause.
// With steps or final rows, any row can matter.
func (a *Assembler) neededRows(rows []int32) []int32 {
	if a.HasStep || a.FinalRow || a.RewardOnArrival || len(rows) < 3 {
		return rows
	}
	a.sortByOrder(rows)
	n := 1
	for i := 1; i < len(rows)-1; i++ {
		pause := a.rows.word(Order, rows[i+1]) - a.rows.word(Order, rows[n-1])
		if !a.has(rows[i], Filtered) || a.has(rows[i], ends) || a.Idle > 0 && uint64(pause) > uint64(a.Idle) {
			rows[n] = rows[i]
			n++
		} else {
			a.filterLoose(rows[i])
		}
	}
	rows[n] = rows[len(rows)-1]
	return rows[:n+1]
}
