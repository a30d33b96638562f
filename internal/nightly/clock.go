package nightly

import (
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// recentDays is how many of the log's last days are a period each.
const recentDays = 8

func (h *History) setClock() {
	h.calendar = calendarOf(h.keptFiles())
	h.clock = h.calendar.Clock()
	if legacy := h.legacy(); legacy != nil && !legacy.stale() && h.log.timed {
		h.clock = max(h.clock, h.lastClock)
	}
	h.watermark = h.findWatermark()
}

// Calendar counts the log's rows by day, once the fresh files have been surveyed.
func (h *History) Calendar() episode.Calendar { return h.calendar }

// findWatermark returns the clock, unless a long gap parts that from the days of most of the fresh rows.
//
// Devices that all report one wrong date add up, night by night, until that is the log's last day. Joining periods and
// dropping ids cannot be taken back, so they must not follow such a clock. The watermark has no bearing on the table.
func (h *History) findWatermark() int64 {
	last, found := medianDay(calendarOf(h.freshFiles()))
	if !found {
		last, found = medianDay(h.calendar)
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

// medianDay returns the day of the median of the rows that have times.
func medianDay(c episode.Calendar) (median episode.Day, found bool) {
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

// window returns the days whose episodes count.
func (h *History) window() Span {
	if h.log.Window == 0 {
		return allDays
	}
	last := episode.DayOf(h.clock)
	return Span{last - h.log.Window.Days() + 1, last}
}

// spanFor returns the span of the period that a day should be in by now. Older days have longer ones, which are
// aligned powers of two, so that periods only ever join, and their number grows with the logarithm of the log's age.
func (h *History) spanFor(day episode.Day) Span {
	span := Span{day, day}
	if h.clock == episode.NoClock {
		return span
	}
	firstRecent := episode.DayOf(h.watermark) - recentDays + 1
	if h.log.Window > 0 {
		firstRecent = h.window().From
	}
	for size := episode.Day(2); ; size *= 2 {
		from := day &^ (size - 1)
		if from+size+size/2 > firstRecent {
			return span
		}
		span = Span{from, from + size - 1}
	}
}
