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
func (s *sheet) addEveryVisit(slots []uint64, rewards []float64, gamma float64, counts Counts) (g float64, fits bool) {
	s.touched = column.Resize(s.touched, len(slots))
	cells, touched, n := s.every, s.touched, uint64(0)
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
		c, seen := &cells[slot], g
		if counts == EveryReward {
			seen = rewards[i]
		}
		touched[n] = slot
		n += column.Bit(c.visits == 0)
		c.y += seen
		c.visits++
	}
	s.endEpisode(touched[:n])
	return g, true
}

func (s *sheet) endEpisode(touched []uint64) {
	cells := s.every
	for _, slot := range touched {
		c := &cells[slot]
		if c.episodes%cellEpisodes == 0 {
			s.restartEvery(slot)
		}
		d := float64(c.visits)
		distance := c.y - c.centre*d
		c.y, c.visits, c.episodes, c.sum, c.spread = 0, 0, c.episodes+1, c.sum+distance, c.spread+distance*distance
		c.count, c.cross, c.squares = c.count+d, c.cross+d*distance, c.squares+d*d
	}
}

// restartEvery centres a cell on the current episode.
func (s *sheet) restartEvery(slot uint64) {
	c := &s.every[slot]
	y, visits := c.y, c.visits
	if c.episodes > 0 {
		var stats Stats
		c.empty(&stats)
		s.total(slot).Merge(&stats)
	}
	if c.y, c.visits, c.centre = y, visits, y; visits > 1 {
		// A mean of whole numbers is rounded to few enough bits that its multiples are still exact.
		c.centre = math.Float64frombits(math.Float64bits(y/float64(visits)) &^ (1<<16 - 1))
	}
}

// empty sets stats to the episodes of the cell, and takes them out of it.
func (c *everyCell) empty(stats *Stats) {
	*stats = Stats{}
	stats.Episodes, stats.Weight, stats.Spread, stats.Cross, stats.Squares = int64(c.episodes), c.count, c.spread, c.cross, c.squares
	stats.uncentre(c.centre, c.sum)
	*c = everyCell{}
}
