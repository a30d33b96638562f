package reducer

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// sheet has an entry for each slot, in the slices that the estimator uses.
type sheet struct {
	cells   []cell
	repeats []repeats
	// weighted takes the place of cells under importance sampling, and byWeight says that D is a sum of weights.
	weighted []weightedCell
	byWeight bool
	// totals has what has left the cells. Few keys have any, so places holds each slot's place there, plus one.
	totals []Stats
	places []int32
}

// cell holds a key's latest episodes, in a form that is small and needs no division.
// It sums their distances from the first one's return, which keeps large, close
// returns accurate and whole numbers exact. Every cellEpisodes it moves to the totals,
// before rounding errors can add up.
type cell struct {
	// y and visits are the current episode's sum of returns and number of visits.
	y                float64
	visits, episodes uint32

	centre, sum, squares float64
}

const cellEpisodes = 1024

// repeats is what a cell also needs when an episode can count more than once.
type repeats struct{ count, cross, squares float64 }

func (s *sheet) total(slot uint64) *Stats {
	place := &column.Grow(&s.places, int(slot)+1)[slot]
	if *place == 0 {
		s.totals = append(column.Room(s.totals, 1), Stats{})
		*place = int32(len(s.totals))
	}
	return &s.totals[*place-1]
}

func (s *sheet) hasTotal(slot int) bool { return slot < len(s.places) && s.places[slot] != 0 }

// backward computes the returns from the last step to the first, so the earliest
// visit is the one that stays. It lists the slots visited without a branch, as
// whether a key is new to an episode cannot be predicted. It stops at a slot that has no cell.
func backward(cells []cell, touched, slots []uint64, rewards []float64, gamma float64, counts Counts) (g float64, _ []uint64, fits bool) {
	var n uint64
	rewards = rewards[:len(slots)]
	for i := len(slots) - 1; i >= 0; i-- {
		slot := slots[i]
		if slot >= uint64(len(cells)) {
			return 0, touched[:n], false
		}
		g = rewards[i] + gamma*g
		c := &cells[slot]
		touched[n] = slot
		n += column.Bit(c.visits == 0)
		switch counts {
		case FirstReturns:
			c.y, c.visits = g, 1
		case EveryReturn:
			c.y, c.visits = c.y+g, c.visits+1
		default:
			c.y, c.visits = c.y+rewards[i], c.visits+1
		}
	}
	return g, touched[:n], true
}

func (s *sheet) addFirstVisits(touched []uint64) {
	cells := s.cells
	for _, slot := range touched {
		c := &cells[slot]
		if c.episodes%cellEpisodes == 0 {
			s.restart(slot)
		}
		distance := c.y - c.centre
		c.visits, c.episodes, c.sum, c.squares = 0, c.episodes+1, c.sum+distance, c.squares+distance*distance
	}
}

func (s *sheet) addEveryVisit(touched []uint64) {
	cells, repeats := s.cells, column.Grow(&s.repeats, len(s.cells))
	for _, slot := range touched {
		c, r := &cells[slot], &repeats[slot]
		if c.episodes%cellEpisodes == 0 {
			s.restart(slot)
		}
		d := float64(c.visits)
		distance := c.y - c.centre*d
		c.y, c.visits, c.episodes, c.sum, c.squares = 0, 0, c.episodes+1, c.sum+distance, c.squares+distance*distance
		r.count, r.cross, r.squares = r.count+d, r.cross+d*distance, r.squares+d*d
	}
}

// restart centres a cell on the current episode.
func (s *sheet) restart(slot uint64) {
	c := &s.cells[slot]
	if c.episodes > 0 {
		var stats Stats
		s.empty(int(slot), &stats)
		s.total(slot).Merge(&stats)
	}
	if c.centre = c.y; c.visits > 1 {
		// A mean of whole numbers is rounded to few enough bits that its multiples are still exact.
		mean := c.y / float64(c.visits)
		c.centre = math.Float64frombits(math.Float64bits(mean) &^ (1<<16 - 1))
	}
}

// empty sets stats to the episodes of a cell, and takes them out of it.
func (s *sheet) empty(slot int, stats *Stats) {
	c := &s.cells[slot]
	*stats = Stats{}
	stats.Weight, stats.Cross, stats.Squares = float64(c.episodes), c.sum, float64(c.episodes)
	if slot < len(s.repeats) {
		r := &s.repeats[slot]
		stats.Weight, stats.Cross, stats.Squares, *r = r.count, r.cross, r.squares, repeats{}
	}
	stats.Episodes, stats.Spread = int64(c.episodes), c.squares
	stats.uncentre(c.centre, c.sum)
	c.episodes, c.sum, c.squares = 0, 0, 0
}

// takeSingle empties a slot that holds just one visit, and returns that visit's return.
func (s *sheet) takeSingle(slot int) (g float64, single bool) {
	if slot >= len(s.cells) || s.cells[slot].episodes != 1 || s.hasTotal(slot) || s.repeats != nil && s.repeats[slot].count != 1 {
		return 0, false
	}
	if s.cells[slot].episodes = 0; s.repeats != nil {
		s.repeats[slot] = repeats{}
	}
	return s.cells[slot].centre, true
}

// take sets stats to all that a slot holds, empties the slot, and reports whether it held anything.
func (s *sheet) take(slot int, stats *Stats) bool {
	if stats.Episodes = 0; slot < len(s.cells) && s.cells[slot].episodes > 0 {
		s.empty(slot, stats)
	} else if slot < len(s.weighted) && s.weighted[slot].episodes > 0 {
		s.emptyWeighted(&s.weighted[slot], stats)
	}
	if s.hasTotal(slot) {
		stats.Merge(s.total(uint64(slot)))
		s.places[slot] = 0
	}
	return stats.Episodes > 0
}
