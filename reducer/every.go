package reducer

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// everyCell is the cell for when an episode can count more than once.
type everyCell struct {
	// y and visits are the current episode's sum of returns and number of visits.
	y                float64
	visits, episodes uint32

	centre, sum, spread   float64
	count, cross, squares float64
}

// addEveryVisit adds an episode, and returns its return. If a slot has no cell, it adds nothing.
// It lists the slots visited without a branch, as whether a key is new to an episode cannot be predicted.
func (s *cells) addEveryVisit(slots []uint64, rewards []float64, gamma float64, episode *current) (g float64, fits bool) {
	s.touched = column.Resize(s.touched, len(slots))
	cells, touched, n := s.every, s.touched, uint64(0)
	returns := episode.returns
	rewards = rewards[:len(slots)]
	for i := len(slots) - 1; i >= 0; i-- {
		slot := slots[i]
		if slot >= uint64(len(cells)) {
			for _, slot := range touched[:n] {
				cells[slot].y, cells[slot].visits = 0, 0
			}
			return 0, false
		}
		g = rewards[i] + gamma*g
		returns = returns.With(g)
		c := &cells[slot]
		touched[n] = slot
		n += column.Bit(c.visits == 0)
		c.y += g
		c.visits++
	}
	episode.returns = returns
	if episode.hasUnit {
		s.units.prepare(tagOf(episode.group, 0), int(n), len(cells))
		for _, slot := range touched[:n] {
			s.units.add(slot, cells[slot].y, float64(cells[slot].visits))
		}
	}
	s.endEpisode(touched[:n])
	return g, true
}

func (s *cells) endEpisode(touched []uint64) {
	cells := s.every
	for _, slot := range touched {
		c := &cells[slot]
		if c.episodes%cellEpisodes == 0 {
			s.restartEvery(slot)
		}
		d := float64(c.visits)
		distance := c.y - c.centre*d
		c.y = 0
		c.visits = 0
		c.episodes++
		c.sum += distance
		c.spread += distance * distance
		c.count += d
		c.cross += d * distance
		c.squares += d * d
	}
}

// restartEvery centres a cell on the current episode.
func (s *cells) restartEvery(slot uint64) {
	c := &s.every[slot]
	y, visits := c.y, c.visits
	if c.episodes > 0 {
		var stats Stats
		c.empty(&stats)
		s.total(slot).Merge(&stats)
	}
	c.y = y
	c.visits = visits
	c.centre = y
	if visits > 1 {
		// A mean of whole numbers is rounded to few enough bits that its multiples are still exact.
		c.centre = math.Float64frombits(math.Float64bits(y/float64(visits)) &^ (1<<16 - 1))
	}
}

// empty sets stats to the episodes of the cell, and takes them out of it.
func (c *everyCell) empty(stats *Stats) {
	stats.Reset()
	stats.Episodes = int64(c.episodes)
	stats.Weight = c.count
	stats.Spread = c.spread
	stats.Cross = c.cross
	stats.Squares = c.squares
	stats.uncentre(c.centre, c.sum)
	*c = everyCell{}
}
