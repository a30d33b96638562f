package nightly

import (
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// findFrontier returns the clock, unless a long gap parts that from the days of most of tonight's rows.
//
// Devices that all report one wrong date add up, night by night, until that is the log's last day. Joining periods and
// dropping ids cannot be taken back, so they must not follow such a clock. The frontier has no bearing on the table.
func (h *History) findFrontier() int64 {
	fresh := episode.Calendar{}
	for _, f := range h.Files {
		if f.fresh {
			fresh.Merge(f.Days)
		}
	}
	last, found := middleDay(fresh)
	if !found {
		last, found = middleDay(h.calendar)
	}
	if !found {
		return h.clock
	}
	threshold := h.calendar.Threshold()
	for _, day := range slices.Sorted(maps.Keys(h.calendar)) {
		if day > last && day <= last+recentDays && h.calendar[day].Timed >= threshold {
			last = day
		}
	}
	return min(h.clock, int64(last)*episode.DayLength+h.calendar[last].Latest)
}

// middleDay returns the day of the median of the rows that have times.
func middleDay(c episode.Calendar) (middle episode.Day, found bool) {
	var total, passed int64
	for _, count := range c {
		total += count.Timed
	}
	for _, day := range slices.Sorted(maps.Keys(c)) {
		passed += c[day].Timed
		if 2*passed > total {
			return day, true
		}
	}
	return 0, false
}
