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

// visit gives the cell a return of the episode with that stamp.
// Whether a key is new to the episode cannot be predicted, so that makes a mask and not a branch.
func (c *firstCell) visit(g float64, stamp uint32) {
	fresh := column.Bit(c.stamp != stamp)
	distance := math.Float64frombits(math.Float64bits(c.waiting-c.centre) & -fresh)
	c.waiting = g
	c.stamp = stamp
	c.episodes += uint32(fresh)
	c.sum += distance
	c.squares += distance * distance
}

// needsRestart reports whether the cell must be centred again before it takes the episode with that stamp.
func (c *firstCell) needsRestart(stamp uint32) bool {
	return c.episodes%cellEpisodes == 1 && c.stamp != stamp
}

// addFirstVisits adds an episode, whose stamp no cell has, and returns its return. If a slot has no cell, it adds nothing.
// It goes from the last step to the first, so the earliest visit is the one that stays.
func (s *cells) addFirstVisits(slots []uint64, rewards []float64, gamma float64, episode *current) (g float64, fits bool) {
	for i := len(slots); ; {
		i, g = addUsualVisits(s.first, slots[:i], rewards, gamma, g, episode)
		if i < 0 {
			break
		}
		slot := slots[i]
		if slot >= uint64(len(s.first)) {
			s.forgetFirstVisits(slots[i+1:])
			return 0, false
		}
		if s.first[slot].needsRestart(episode.stamp) {
			s.restartFirst(slot)
		}
		g = rewards[i] + gamma*g
		episode.returns = episode.returns.With(g)
		s.first[slot].visit(g, episode.stamp)
	}
	if episode.hasUnit {
		s.logFirstVisits(slots, episode.group)
	}
	return g, true
}

// addUsualVisits goes back from the last slot, after which the return is g, to the first step that needs more than a visit.
// It returns that step, or -1, and the return after it. With no call in the loop, g stays in a register.
func addUsualVisits(cells []firstCell, slots []uint64, rewards []float64, gamma, g float64, episode *current) (int, float64) {
	stamp, returns := episode.stamp, episode.returns
	rewards = rewards[:len(slots)]
	for i := len(slots) - 1; i >= 0; i-- {
		slot := slots[i]
		next := rewards[i] + gamma*g
		if slot >= uint64(len(cells)) || next < returns.Min || next > returns.Max {
			return i, g
		}
		c := &cells[slot]
		if c.needsRestart(stamp) {
			return i, g
		}
		g = next
		c.visit(g, stamp)
	}
	return -1, g
}

// logFirstVisits logs the returns that wait in the episode's cells. It clears their stamps, so that a second visit adds zeros.
func (s *cells) logFirstVisits(slots []uint64, group uint8) {
	s.units.prepare(tagOf(group, 0), len(slots), len(s.first))
	for _, slot := range slots {
		c := &s.first[slot]
		counts := float64(int(column.Bit(c.stamp != 0)))
		c.stamp = 0
		s.units.add(slot, counts*c.waiting, counts)
	}
}

// forgetFirstVisits takes back the latest episode. A return at the centre adds nothing to the sums.
func (s *cells) forgetFirstVisits(slots []uint64) {
	for _, slot := range slots {
		if c := &s.first[slot]; c.stamp != 0 {
			c.waiting = c.centre
			c.stamp = 0
			c.episodes--
		}
	}
}

// restartFirst leaves a cell only its waiting episode, and centres it on that.
func (s *cells) restartFirst(slot uint64) {
	c := &s.first[slot]
	waiting := c.waiting
	if c.episodes > 1 {
		var stats Stats
		c.waiting = c.centre
		c.episodes--
		c.empty(&stats)
		s.total(slot).Merge(&stats)
	}
	c.waiting = waiting
	c.centre = waiting
	c.episodes = 1
}

// empty sets stats to the episodes of the cell, and takes them out of it.
func (c *firstCell) empty(stats *Stats) {
	if c.episodes == 1 {
		c.centre = c.waiting
	}
	earlier := visitSums{count: int(c.episodes) - 1, centre: c.centre, sum: c.sum, squares: c.squares}
	stats.Reset()
	stats.setVisits(earlier.with(c.waiting))
	*c = firstCell{}
}

// visitSums adds up episodes of one visit each: the distances of their returns from centre, and the squares of those.
type visitSums struct {
	count                int
	centre, sum, squares float64
}

func (v visitSums) with(g float64) visitSums {
	distance := g - v.centre
	return visitSums{v.count + 1, v.centre, v.sum + distance, v.squares + distance*distance}
}

// setVisits sets stats that are empty, but for their groups.
func (s *Stats) setVisits(v visitSums) {
	s.Episodes = int64(v.count)
	s.Weight = float64(v.count)
	s.Spread = v.squares
	s.Cross = v.sum
	s.Squares = float64(v.count)
	s.uncentre(v.centre, v.sum)
}
