package reducer

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/interval"
)

// cells has a cell for each slot, of the one kind that the estimator uses.
//
// A cell holds a key's latest episodes, in a form that is small and needs no division.
// It sums their distances from the first one's return, which keeps large, close
// returns accurate and whole numbers exact. Every cellEpisodes it moves to the totals,
// before rounding errors can add up.
type cells struct {
	first    []firstCell
	every    []everyCell
	weighted []weightedCell
	// byWeight says that D is a sum of weights.
	byWeight bool
	// touched has room to list the slots of an episode.
	touched []uint64
	// totals has what has left the cells. Few keys have any, so places holds each slot's index there, plus one.
	totals []Stats
	places []int32

	// units is empty without units.
	units unitLog
}

const cellEpisodes = 1024

// current describes the episode that is being added.
type current struct {
	// stamp numbers the episodes from one, for the cells of first visits.
	stamp uint32
	// group is that of the episode's unit, if hasUnit.
	group   uint8
	hasUnit bool
	// returns is widened to hold the return at each step.
	returns interval.Range
}

func (s *cells) slots() int { return max(len(s.first), len(s.every), len(s.weighted)) }

func (s *cells) total(slot uint64) *Stats {
	place := &column.Grow(&s.places, int(slot)+1)[slot]
	if *place == 0 {
		s.totals = append(column.Room(s.totals, 1), Stats{})
		*place = int32(len(s.totals))
	}
	return &s.totals[*place-1]
}

// take sets stats to all that a slot holds, empties the slot, and reports whether it held anything.
func (s *cells) take(slot int, stats *Stats) bool {
	switch {
	case slot < len(s.first) && s.first[slot].episodes > 0:
		s.first[slot].empty(stats)
	case slot < len(s.every) && s.every[slot].episodes > 0:
		s.every[slot].empty(stats)
	case slot < len(s.weighted) && s.weighted[slot].episodes > 0:
		s.emptyWeighted(&s.weighted[slot], stats)
	default: // a cell always keeps its latest episode, so the slot has no total either
		return false
	}
	if slot < len(s.places) && s.places[slot] != 0 {
		stats.Merge(s.total(uint64(slot)))
		s.places[slot] = 0
	}
	if s.units.first != nil {
		s.units.addTo(stats, slot)
	}
	return true
}
