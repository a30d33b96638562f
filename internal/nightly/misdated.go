package nightly

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// Wrong clocks put a few rows from 1970, or from next year, in every file. A result keeps such misdated rows itself,
// so that recomputing their day does not read every file.

// A goroutine gives up on a day with over maxMisdatedPerDay rows, and on its fullest day while it holds over maxMisdated.
const (
	maxMisdatedPerDay = 1 << 13
	maxMisdated       = 1 << 17
)

// misdatedFinder holds the fresh rows of each day, until there are too many to be misdated. Each goroutine has its own.
type misdatedFinder struct {
	// days has nil for a day that was given up.
	days map[episode.Day]*episode.Batch
	rows int
	// cache tells of some such days, which spares most rows the map.
	cache [2048]struct {
		day     episode.Day
		givenUp bool
	}
	picks  []int32
	picked episode.Batch
}

func (s *misdatedFinder) add(b *episode.Batch) {
	times := b.Words[episode.Order]
	for from, to := 0, 0; from < len(times); from = to {
		day := episode.DayOf(int64(times[from]))
		start := uint64(int64(day) * episode.DayLength)
		for to < len(times) && times[to]-start < uint64(episode.DayLength) {
			to++
		}
		cached := &s.cache[uint32(day)%uint32(len(s.cache))]
		if !cached.givenUp || cached.day != day {
			cached.day = day
			cached.givenUp = !s.hold(day, b, from, to)
		}
	}
}

// hold adds rows [from, to) to their day, unless that has been given up.
func (s *misdatedFinder) hold(day episode.Day, b *episode.Batch, from, to int) bool {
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
	if held.Len() > maxMisdatedPerDay {
		s.giveUp(day)
	}
	for s.rows > maxMisdated {
		s.giveUp(s.fullest())
	}
	return s.days[day] != nil
}

func (s *misdatedFinder) giveUp(day episode.Day) {
	s.rows -= s.days[day].Len()
	s.days[day] = nil
}

func (s *misdatedFinder) fullest() (fullest episode.Day) {
	most := 0
	for day, held := range s.days {
		if held != nil && held.Len() > most {
			fullest = day
			most = held.Len()
		}
	}
	return fullest
}

// keepMisdated keeps the fresh rows of the days that are far from the clock and have few.
func (p *Pass) keepMisdated() {
	if p.clock == episode.NoClock {
		return
	}
	last := episode.DayOf(p.watermark)
	near := Span{last - recentDays, last + 1}
	threshold := p.calendar.Threshold()
	fresh := p.freshFiles()
	kept := map[episode.Day]bool{}
	for day, count := range calendarOf(fresh) {
		var held []*episode.Batch
		var rows int64
		for _, w := range p.workers {
			if b := w.misdated.days[day]; b != nil {
				held = append(held, b)
				rows += int64(b.Len())
			}
		}
		if rows != count.Rows || rows >= threshold || near.has(day) {
			continue
		}
		kept[day] = true
		for _, b := range held {
			p.misdated.AppendRuns(b)
		}
	}
	for _, f := range fresh {
		for day := range f.Days {
			if kept[day] {
				f.Misdated = append(f.Misdated, day)
			}
		}
		slices.Sort(f.Misdated)
	}
}

func (p *Pass) storeMisdated(annex *sink.Annex) error {
	const blockRows = 1 << 16
	var block rowFilter
	for from := 0; from < p.misdated.Len(); from += blockRows {
		block.picks = column.Sequence(block.picks, from, min(from+blockRows, p.misdated.Len()))
		if err := annex.Add(misdatedBlock, 0, p.Rows.Encode(block.take(&p.misdated))); err != nil {
			return err
		}
	}
	return nil
}
