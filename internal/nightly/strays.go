package nightly

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// Wrong clocks put a few rows from 1970, or from next year, in every file. A result keeps such strays themselves,
// so that recomputing their day does not read every file.

// A goroutine gives up on a day with over maxDayStrays rows, and on its fullest day while it holds over maxStrays.
const (
	maxDayStrays = 1 << 13
	maxStrays    = 1 << 17
)

// strayFinder holds the fresh rows of each day, until there are too many to be strays. Each goroutine has its own.
type strayFinder struct {
	// days has nil for a day that was given up.
	days map[episode.Day]*episode.Batch
	rows int
	// given has such days in their own slot, which spares most rows the map.
	given [2048]struct {
		day episode.Day
		up  bool
	}
	picks  []int32
	picked episode.Batch
}

func (s *strayFinder) add(b *episode.Batch) {
	times := b.Words[episode.Order]
	for from, to := 0, 0; from < len(times); from = to {
		day := episode.DayOf(int64(times[from]))
		start := uint64(int64(day) * episode.DayLength)
		for to < len(times) && times[to]-start < uint64(episode.DayLength) {
			to++
		}
		given := &s.given[uint32(day)%uint32(len(s.given))]
		if !given.up || given.day != day {
			given.day = day
			given.up = !s.hold(day, b, from, to)
		}
	}
}

// hold adds rows [from, to) to their day, unless that has been given up.
func (s *strayFinder) hold(day episode.Day, b *episode.Batch, from, to int) bool {
	held, known := s.days[day]
	if known && held == nil {
		return false
	}
	if s.days == nil {
		s.days = map[episode.Day]*episode.Batch{}
	}
	if !known {
		held = new(episode.Batch)
		held.Reset()
		s.days[day] = held
	}
	s.picks = column.Sequence(s.picks, from, to)
	s.picked.Take(b, s.picks)
	held.AppendRuns(&s.picked)
	s.rows += to - from
	if held.Len() > maxDayStrays {
		s.giveUp(day)
	}
	for s.rows > maxStrays {
		s.giveUp(s.fullest())
	}
	return s.days[day] != nil
}

func (s *strayFinder) giveUp(day episode.Day) {
	s.rows -= s.days[day].Len()
	s.days[day] = nil
}

func (s *strayFinder) fullest() (fullest episode.Day) {
	most := 0
	for day, held := range s.days {
		if held != nil && held.Len() > most {
			fullest, most = day, held.Len()
		}
	}
	return fullest
}

// keepStrays adds to the strays tonight's rows of days that are far from the clock, and of which there are few.
func (p *Pass) keepStrays() {
	h := p.history
	if h.clock == episode.NoClock {
		return
	}
	fresh := episode.Calendar{}
	for _, f := range p.files {
		if f.fresh {
			fresh.Merge(f.Days)
		}
	}
	last := episode.DayOf(h.frontier)
	near := Span{last - recentDays, last + 1}
	threshold := h.calendar.Threshold()
	kept := map[episode.Day]bool{}
	for day, count := range fresh {
		var held []*episode.Batch
		var rows int64
		for _, w := range p.workers {
			if b := w.strays.days[day]; b != nil {
				held = append(held, b)
				rows += int64(b.Len())
			}
		}
		kept[day] = rows == count.Rows && rows < threshold && !near.has(day)
		for i := 0; kept[day] && i < len(held); i++ {
			p.strays.AppendRuns(held[i])
		}
	}
	for _, f := range p.files {
		for day := range f.Days {
			if f.fresh && kept[day] {
				f.Strays = append(f.Strays, day)
			}
		}
		slices.Sort(f.Strays)
	}
}

func (p *Pass) storeStrays(annex *sink.Annex) error {
	const blockRows = 1 << 16
	var k picker
	for from := 0; from < p.strays.Len(); from += blockRows {
		k.picks = column.Sequence(k.picks, from, min(from+blockRows, p.strays.Len()))
		if err := annex.Add(straysBlock, 0, p.Rows.Encode(k.take(&p.strays))); err != nil {
			return err
		}
	}
	return nil
}
