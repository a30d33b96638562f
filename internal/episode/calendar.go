package episode

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Day is a UTC day, counted from 1970-01-01.
type Day int32

// DayLength is in nanoseconds.
const DayLength = int64(24 * time.Hour)

// NoClock is the clock of a log without times.
const NoClock = math.MinInt64

// DayOf returns the day of a time in nanoseconds.
func DayOf(t int64) Day {
	if t < 0 {
		return Day((t+1)/DayLength - 1)
	}
	return Day(t / DayLength)
}

// Time returns the day's start.
func (d Day) Time() time.Time { return time.Unix(int64(d)*24*60*60, 0).UTC() }

func (d Day) String() string { return d.Time().Format(time.DateOnly) }

// DayCount describes the rows of one day.
type DayCount struct {
	Rows int64 `json:"rows"`
	// Hash is the sum of the rows' hashes, if they have any.
	Hash uint64 `json:"hash,omitempty"`
	// Timed counts the rows that have a time and that --where keeps. Latest is how far into the day the last of them is.
	Timed  int64 `json:"timed,omitempty"`
	Latest int64 `json:"latest,omitempty"`
}

// Add adds the rows that other describes.
func (c *DayCount) Add(other DayCount) {
	c.Rows += other.Rows
	c.Hash += other.Hash
	c.Timed += other.Timed
	c.Latest = max(c.Latest, other.Latest)
}

// Calendar counts rows by day.
type Calendar map[Day]DayCount

// Add adds rows to a day.
func (c Calendar) Add(day Day, count DayCount) {
	count.Add(c[day])
	c[day] = count
}

// Merge adds all days of another calendar.
func (c Calendar) Merge(other Calendar) {
	for day, count := range other {
		c.Add(day, count)
	}
}

// StrayShare is how many times as many rows a typical day has as the least of the log's days.
const StrayShare = 20

// Threshold is the fewest rows that make a day one of the log's, and not a few strays: 5% of a typical day's.
// The typical day is the median over rows, which any number of days with a stray row each cannot move.
func (c Calendar) Threshold() int64 {
	days := slices.SortedFunc(maps.Values(c), func(a, b DayCount) int { return cmp.Compare(a.Timed, b.Timed) })
	var total, passed int64
	for _, day := range days {
		total += day.Timed
	}
	for _, day := range days {
		passed += day.Timed
		if 2*passed >= total {
			return max((day.Timed+StrayShare-1)/StrayShare, 1)
		}
	}
	return 1
}

// Clock is the latest time on the last day that reaches the threshold, or NoClock.
func (c Calendar) Clock() int64 {
	clock := int64(NoClock)
	threshold := c.Threshold()
	for day, count := range c {
		if count.Timed >= threshold {
			clock = max(clock, int64(day)*DayLength+count.Latest)
		}
	}
	return clock
}

// DayCounter fills a calendar from batches. The zero value is ready to use.
type DayCounter struct {
	calendar Calendar
	// cache spares most rows the map, even if a log of years is shuffled.
	cache *[cachedDays]cachedDay
}

const cachedDays = 2048

type cachedDay struct {
	day Day
	DayCount
}

// Add counts rows that have times. It sums their hashes too, unless that is nil.
func (c *DayCounter) Add(rows *Rows, hashes []uint64) {
	times, flags := rows.Words[Order], rows.Words[Flags]
	for from := 0; from < len(times); {
		day := DayOf(int64(times[from]))
		start := uint64(int64(day) * DayLength)
		var timed, latest, sum uint64
		to := from
		for ; to < len(times) && times[to]-start < uint64(DayLength); to++ {
			counts := column.Bit(flags[to]&Filtered == 0) & column.Bit(times[to] != 0) // a null time is zero
			timed += counts
			latest = max(latest, (times[to]-start)&-counts)
		}
		for _, hash := range hashes[min(from, len(hashes)):min(to, len(hashes))] {
			sum += hash
		}
		count := DayCount{Rows: int64(to - from), Hash: sum, Timed: int64(timed), Latest: int64(latest)}
		c.AddCount(day, count)
		from = to
	}
}

// AddCount adds rows that have been counted.
func (c *DayCounter) AddCount(day Day, count DayCount) {
	if c.cache == nil {
		c.cache = new([cachedDays]cachedDay)
	}
	cached := &c.cache[uint32(day)%cachedDays]
	if cached.day != day {
		c.evict(cached)
		cached.day = day
	}
	cached.Add(count)
}

func (c *DayCounter) evict(cached *cachedDay) {
	if cached.Rows == 0 {
		return
	}
	if c.calendar == nil {
		c.calendar = Calendar{}
	}
	c.calendar.Add(cached.day, cached.DayCount)
	cached.DayCount = DayCount{}
}

// Take returns what has been counted, and starts again.
func (c *DayCounter) Take() Calendar {
	for i := 0; c.cache != nil && i < cachedDays; i++ {
		c.evict(&c.cache[i])
	}
	calendar := c.calendar
	c.calendar = nil
	return calendar
}
