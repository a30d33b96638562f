package nightly

import (
	"context"
	"math"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// lateRows says which new rows belong to blocked periods. They can only be dropped.
type lateRows struct {
	// ids has one range for each id, with the orders of its late rows from From to Until.
	ids   idIndex
	days  map[episode.Day]bool
	files map[*File]bool
	// cause is the first blockage. It is nil if no rows are late.
	cause *blockage
}

func (l *lateRows) addCause(cause *blockage) {
	if l.cause == nil {
		l.cause = cause
		l.days = map[episode.Day]bool{}
		l.files = map[*File]bool{}
	}
}

func (l *lateRows) addDay(day episode.Day, cause *blockage) {
	l.addCause(cause)
	l.days[day] = true
}

func (l *lateRows) addFile(f *File, cause *blockage) {
	l.addCause(cause)
	l.files[f] = true
}

// addIDs adds the ranges of a sorter, for which buffer is the only one, and joins those that share an id.
func (l *lateRows) addIDs(ctx context.Context, store *spill.Store, sorter ledger.IDSorter, buffer *ledger.IDBuffer) error {
	if err := l.ids.each(buffer.Add); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	l.ids = idIndex{store: store}
	var last *episode.IDRange
	err := sorter.Each(ctx, func(next *episode.IDRange) (err error) {
		switch {
		case last == nil:
			last = new(*next)
		case last.End().Compare(next.ID) < 0:
			err = l.ids.add(last)
			*last = *next
		default:
			ledger.Cover(last, next)
			last.StartsMidEpisode = last.StartsMidEpisode || next.StartsMidEpisode
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := l.ids.add(last); err != nil {
		return err
	}
	return l.ids.flush()
}

// covers reports whether the range's rows are already taken for late.
func (l *lateRows) covers(finder *idFinder, r *episode.IDRange) bool {
	for _, known := range finder.find(&l.ids, r.ID) {
		if known.From <= r.From && known.Until >= r.Until && (known.StartsMidEpisode || !r.StartsMidEpisode) {
			return true
		}
	}
	return false
}

// lateOrders returns the orders at which new rows would belong to the episodes of a counted range.
func (l *logSpec) lateOrders(counted *episode.IDRange) episode.IDRange {
	late := episode.IDRange{From: math.MinInt64, Last: counted.Last, Until: counted.Until}
	if l.Idle > 0 && counted.Until != episode.Forever {
		late.From = counted.From - int64(l.Idle)
	}
	return late
}

// flags returns the flags that a new row gets, given what l.ids has for its id.
func (l *lateRows) flags(f *File, day episode.Day, ranges []episode.IDRange, order int64) uint64 {
	if l.files[f] || l.days[day] {
		return episode.TooLate | episode.Continues
	}
	if len(ranges) == 0 {
		return 0
	}
	late := &ranges[0]
	within := late.From <= order && order <= late.Until
	switch {
	case within && late.Until > late.Last: // no flag has closed the episode
		return episode.TooLate | episode.Continues
	case within:
		return episode.TooLate
	case late.StartsMidEpisode:
		return episode.Continues
	}
	return 0
}

// Blockage says why the late rows that a pass has found cannot be counted.
func (h *History) Blockage() string {
	if h.late.cause == nil {
		return ""
	}
	return h.late.cause.String()
}
