package nightly

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// lateRows says which new rows belong to periods that cannot be recomputed. They can only be dropped.
type lateRows struct {
	// ids has the orders, from From to Until, of each id's late rows.
	ids   episode.IDRanges
	days  map[episode.Day]bool
	files map[*File]bool
	// cause is the first blockage.
	cause *blockage
}

func (l *lateRows) note(cause *blockage) {
	if l.cause == nil {
		l.cause = cause
		l.days = map[episode.Day]bool{}
		l.files = map[*File]bool{}
	}
}

func (l *lateRows) addDay(day episode.Day, cause *blockage) {
	l.note(cause)
	l.days[day] = true
}

func (l *lateRows) addFile(f *File, cause *blockage) {
	l.note(cause)
	l.files[f] = true
}

// covers reports whether the range's rows are already taken for late.
func (l *lateRows) covers(r *episode.IDRange) bool {
	known := l.ids.Find(r.ID)
	return known != nil && known.From <= r.From && known.Until >= r.Until && (known.StartsMidEpisode || !r.StartsMidEpisode)
}

func (l *lateRows) addIDs(more episode.IDRanges) {
	all := slices.Concat(l.ids, more)
	slices.SortFunc(all, func(a, b episode.IDRange) int { return a.ID.Compare(b.ID) })
	l.ids = nil
	for _, next := range all {
		if len(l.ids) == 0 || l.ids[len(l.ids)-1].End().Compare(next.ID) < 0 {
			l.ids = append(l.ids, next)
			continue
		}
		last := &l.ids[len(l.ids)-1]
		last.More = max(last.More, next.End().Low-last.ID.Low)
		last.From = min(last.From, next.From)
		last.Last = max(last.Last, next.Last)
		last.Until = max(last.Until, next.Until)
		last.StartsMidEpisode = last.StartsMidEpisode || next.StartsMidEpisode
	}
}

// lateOrders returns the orders at which new rows would belong to the episodes of a counted range.
func lateOrders(t traits, counted *episode.IDRange) episode.IDRange {
	late := episode.IDRange{From: math.MinInt64, Last: counted.Last, Until: counted.Until}
	if t.Idle > 0 && counted.Until != episode.Forever {
		late.From = counted.From - int64(t.Idle)
	}
	return late
}

// flags returns the flags that a new row gets.
func (l *lateRows) flags(f *File, day episode.Day, id episode.ID, order int64) (flags uint64) {
	if l.files[f] || l.days[day] {
		return episode.TooLate | episode.Continues
	}
	late := l.ids.Find(id)
	switch {
	case late == nil:
		return 0
	case late.From <= order && order <= late.Until && late.Until > late.Last: // no flag has closed the episode
		return episode.TooLate | episode.Continues
	case late.From <= order && order <= late.Until:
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
