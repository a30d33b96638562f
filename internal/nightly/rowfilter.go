package nightly

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/ledger"
)

// staleRows tells which of the rows that were read before belong to stale periods.
//
// A row belongs to the period of its day, unless it lies within a crossing episode of another period.
type staleRows struct {
	// days holds the days on which such rows lie. It is true where the day's own period is stale, or there is none.
	days map[episode.Day]bool
	// crossing has the crossing episodes that may have rows on those days. Their Origin is their period's number.
	crossing idIndex
	// open holds the open rows, which come from the result and must not be taken again.
	open rowSet
}

func (p *Pass) findStaleRows(ctx context.Context) error {
	needed := p.neededDays()
	p.stale = staleRows{days: map[episode.Day]bool{}, crossing: idIndex{store: p.Spill}}
	for day := range needed {
		p.stale.days[day] = !slices.ContainsFunc(p.Periods, func(period *Period) bool { return period.has(day) && !period.stale() })
	}
	sorter := ledger.NewIDSorter(p.Spill)
	buffer := sorter.Buffer(p.SortMemory)
	for i, period := range p.Periods {
		if !slices.ContainsFunc(period.Days, func(day episode.Day) bool { return needed[day] }) {
			continue
		}
		err := period.crossing.eachRange(func(r *episode.IDRange) error {
			r.Origin = periodOrigin(i)
			return buffer.Add(r)
		})
		if err != nil {
			return err
		}
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	if err := sorter.Each(ctx, p.stale.crossing.add); err != nil {
		return err
	}
	return p.stale.crossing.flush()
}

// rowSet is a set of row references, as a sparse bitmap.
type rowSet struct {
	// groups numbers the stretches of 64 rows that have a word in bits.
	groups index.Words
	bits   []uint64
}

func (s *rowSet) add(ref uint64) {
	group := s.groups.Add(ref / 64)
	column.Grow(&s.bits, int(group)+1)[group] |= 1 << (ref % 64)
}

func (s *rowSet) has(ref uint64) bool {
	group := s.groups.Find(ref / 64)
	return group >= 0 && s.bits[group]&(1<<(ref%64)) != 0
}

// selection says which of a file's rows of one day a pass takes.
type selection int

const (
	noRows selection = iota
	// newRows is all of them, which no period has counted.
	newRows
	// crossingRows is those of the crossing episodes of stale periods.
	crossingRows
	// dayRows is all but those of the crossing episodes of other periods.
	dayRows
)

// selectionOf is told whether the rows come from the misdated ones in the result, and not from the file.
func (p *Pass) selectionOf(f *File, day episode.Day, misdated bool) selection {
	dayIsStale, needed := p.stale.days[day]
	switch {
	case f.fresh && !p.hasMoved(f, day):
		return newRows
	case !needed || !f.fresh && slices.Contains(f.Misdated, day) != misdated:
		return noRows
	case dayIsStale:
		return dayRows
	}
	return crossingRows
}

// rowFilter has one goroutine's buffers for taking some rows of a batch. Those are valid until its next call.
type rowFilter struct {
	crossing, late idFinder
	picks          []int32
	picked         episode.Batch
}

func (r *rowFilter) none() *episode.Batch {
	r.picked.Reset()
	return &r.picked
}

func (r *rowFilter) withoutRemoved(b *episode.Batch) *episode.Batch {
	r.picks = r.picks[:0]
	for row, ref := range b.Words[episode.RowRef] {
		number, _ := episode.SplitRowRef(ref)
		if number != removedFile {
			r.picks = append(r.picks, int32(row))
		}
	}
	return r.take(b)
}

func (r *rowFilter) take(b *episode.Batch) *episode.Batch {
	if len(r.picks) == b.Len() {
		return b
	}
	r.picked.Take(b, r.picks)
	return &r.picked
}

// forPass returns the rows that are new or of stale periods, and flags those that are too late.
func (r *rowFilter) forPass(p *Pass, b *episode.Batch, misdated bool) *episode.Batch {
	refs := b.Words[episode.RowRef]
	flags := b.Words[episode.Flags]
	// selected is that of file and day, which seldom change.
	var file *File
	var day episode.Day
	var selected selection
	r.picks = r.picks[:0]
	row := 0
	for run, id := range b.IDs {
		crossing := r.crossing.find(&p.stale.crossing, id)
		late := r.late.find(&p.late.ids, id)
		for ; row < int(b.Ends[run]); row++ {
			order := orderOf(b, row)
			if p.fileOf(refs[row]) != file || p.log.dayOf(order) != day {
				file = p.fileOf(refs[row])
				day = p.log.dayOf(order)
				selected = p.selectionOf(file, day, misdated)
			}
			switch {
			case selected == noRows:
				continue
			case selected != newRows:
				if p.stale.open.has(refs[row]) || !p.isStale(crossing, order, flags[row], selected == dayRows) {
					continue
				}
			case p.late.cause != nil && !p.changed[day] && id != episode.NullID:
				flags[row] |= p.late.flags(file, day, late, order)
			}
			r.picks = append(r.picks, int32(row))
		}
	}
	return r.take(b)
}

// orderOf is zero in a log without an order.
func orderOf(b *episode.Batch, row int) int64 {
	if len(b.Words[episode.Order]) == 0 {
		return 0
	}
	return int64(b.Words[episode.Order][row])
}

// isStale reports whether a row's period is stale, given its id's crossing episodes and whether the period of its day is.
func (p *Pass) isStale(crossing []episode.IDRange, order int64, flags uint64, dayIsStale bool) bool {
	if episode.IsLoose(flags) {
		return dayIsStale
	}
	// The ranges of one id come in no set order. If two hold the row, the earlier period has it.
	var owner *episode.IDRange
	for i := range crossing {
		c := &crossing[i]
		if c.From <= order && order <= c.Last && (owner == nil || c.Origin < owner.Origin) {
			owner = c
		}
	}
	if owner == nil {
		return dayIsStale
	}
	return p.periodOf(owner).stale()
}
