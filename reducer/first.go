package reducer

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// firstCell is the cell of first visits. The latest episode is counted in episodes at once,
// but its return waits to be summed, as an earlier visit may still replace it.
type firstCell struct {
	waiting         float64
	stamp, episodes uint32

	centre, sum, squares float64
}

// addFirstVisits adds an episode, whose stamp no cell has, and returns its return. If a slot has no cell, it adds nothing.
// It goes from the last step to the first, so the earliest visit is the one that stays.
// Whether a key is new to the episode cannot be predicted, so that makes a mask and not a branch.
func (s *sheet) addFirstVisits(slots []uint64, rewards []float64, gamma float64, stamp uint32) (g float64, fits bool) {
	cells := s.first
	rewards = rewards[:len(slots)]
	for i := len(slots) - 1; i >= 0; i-- {
		slot := slots[i]
		if slot >= uint64(len(cells)) {
			s.forgetFirstVisits(slots[i+1:])
			return 0, false
		}
		c := &cells[slot]
		if c.episodes%cellEpisodes == 1 && c.stamp != stamp {
			s.restartFirst(slot)
		}
		g = rewards[i] + gamma*g
		fresh := column.Bit(c.stamp != stamp)
		distance := math.Float64frombits(math.Float64bits(c.waiting-c.centre) & -fresh)
		c.waiting, c.stamp = g, stamp
		c.episodes += uint32(fresh)
		c.sum += distance
		c.squares += distance * distance
	}
	return g, true
}

// forgetFirstVisits takes back the latest episode. A return at the centre adds nothing to the sums.
func (s *sheet) forgetFirstVisits(slots []uint64) {
	for _, slot := range slots {
		if c := &s.first[slot]; c.stamp != 0 {
			c.waiting, c.stamp, c.episodes = c.centre, 0, c.episodes-1
		}
	}
}

// restartFirst leaves a cell only its waiting episode, and centres it on that.
func (s *sheet) restartFirst(slot uint64) {
	c := &s.first[slot]
	waiting := c.waiting
	if c.episodes > 1 {
		var stats Stats
		c.waiting, c.episodes = c.centre, c.episodes-1
		c.empty(&stats)
		s.total(slot).Merge(&stats)
	}
	c.waiting, c.centre, c.episodes = waiting, waiting, 1
}

// empty sets stats to the episodes of the cell, and takes them out of it.
func (c *firstCell) empty(stats *Stats) {
	if c.episodes == 1 {
		c.centre = c.waiting
	}
	distance := c.waiting - c.centre
	stats.setVisits(int64(c.episodes), c.centre, c.sum+distance, c.squares+distance*distance)
	*c = firstCell{}
}

// setVisits sets s to n episodes of one visit each, from the sum of their distances from centre, and that of the squares.
func (s *Stats) setVisits(n int64, centre, sum, squares float64) {
	*s = Stats{} // setting the fields in place is several times as fast as copying a literal
	s.Episodes, s.Weight, s.Spread, s.Cross, s.Squares = n, float64(n), squares, sum, float64(n)
	s.uncentre(centre, sum)
}
