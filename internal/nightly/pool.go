package nightly

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
)

// pool tells which of the rows that were read before belong to undone periods.
//
// A row belongs to the period that claims its id at its time, and otherwise to the period of its day.
type pool struct {
	// needed holds the days on which such rows lie, and undone says of each whether its own period is undone.
	needed, undone map[episode.Day]bool
	claims         map[episode.ID][]claim
	// open holds the references of the open rows, which come from the result.
	open index.Words
}

type claim struct {
	from, last int64
	undone     bool
}

func (o *pool) prepare(h *History) error {
	o.needed = h.neededDays()
	o.undone = map[episode.Day]bool{}
	o.claims = map[episode.ID][]claim{}
	for day := range o.needed {
		o.undone[day] = !slices.ContainsFunc(h.Periods, func(p *Period) bool { return p.has(day) && p.undone == "" })
	}
	for _, p := range h.Periods {
		if !slices.ContainsFunc(p.Days, func(day episode.Day) bool { return o.needed[day] }) {
			continue
		}
		err := p.claims.eachRange(func(r *episode.IDRange) error {
			o.claims[r.ID] = append(o.claims[r.ID], claim{r.From, r.Last, p.undone != ""})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// verdict says what becomes of a file's rows of one day.
type verdict int

const (
	leave verdict = iota
	takeNew
	// takeUndone takes the rows of undone periods, and takeUndoneOrOwn also those that no period claims.
	takeUndone
	takeUndoneOrOwn
)

// judge is told whether the rows come from the strays in the result, and not from the file.
func (p *Pass) judge(f *File, day episode.Day, strays bool) verdict {
	switch {
	case f.fresh && !p.history.hasMoved(f, day):
		return takeNew
	case !p.pool.needed[day] || !f.fresh && slices.Contains(f.Strays, day) != strays:
		return leave
	case p.pool.undone[day]:
		return takeUndoneOrOwn
	}
	return takeUndone
}

// picker has one goroutine's buffers for taking some rows of a batch.
type picker struct {
	picks  []int32
	picked episode.Batch
}

func (k *picker) none() *episode.Batch {
	k.picked.Reset()
	return &k.picked
}

func (k *picker) withoutRemoved(b *episode.Batch) *episode.Batch {
	k.picks = k.picks[:0]
	for row, ref := range b.Words[episode.RowRef] {
		if number, _ := episode.SplitRowRef(ref); number != removedFile {
			k.picks = append(k.picks, int32(row))
		}
	}
	return k.take(b)
}

func (k *picker) take(b *episode.Batch) *episode.Batch {
	if len(k.picks) == b.Len() {
		return b
	}
	k.picked.Take(b, k.picks)
	return &k.picked
}

// pick returns the rows that belong in the pool, and flags those that are too late.
func (k *picker) pick(p *Pass, b *episode.Batch, strays bool) *episode.Batch {
	h := p.history
	refs, flags, orders := b.Words[episode.RowRef], b.Words[episode.Flags], b.Words[episode.Order]
	var file *File
	var day episode.Day
	var v verdict
	k.picks = k.picks[:0]
	row := 0
	for run, id := range b.IDs {
		for ; row < int(b.Ends[run]); row++ {
			if f, d := p.fileOf(refs[row]), p.dayOf(b, row); f != file || d != day {
				file, day = f, d
				v = p.judge(f, d, strays)
			}
			var order int64
			if len(orders) > 0 {
				order = int64(orders[row])
			}
			switch {
			case v == leave:
				continue
			case v != takeNew:
				if p.pool.open.Find(refs[row]) >= 0 || !p.pool.isUndone(id, order, flags[row], v == takeUndoneOrOwn) {
					continue
				}
			case h.late.cause != nil && !h.changed[day] && id != episode.NullID:
				flags[row] |= h.late.flags(file, day, id, order)
			}
			k.picks = append(k.picks, int32(row))
		}
	}
	return k.take(b)
}

// isUndone reports whether a row's period is undone, given whether that of its day is.
func (o *pool) isUndone(id episode.ID, order int64, flags uint64, dayUndone bool) bool {
	if episode.IsLoose(flags) {
		return dayUndone
	}
	for _, c := range o.claims[id] {
		if c.from <= order && order <= c.last {
			return c.undone
		}
	}
	return dayUndone
}
