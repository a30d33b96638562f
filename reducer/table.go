package reducer

import (
	"math"
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Table takes the episodes of one goroutine.
type Table struct {
	// Codes below capacity are slots of direct. Others get a slot of hashed from the index.
	direct, hashed sheet
	index          index.Words
	capacity       uint64
	// brought adds up the keys of each episode since hashed was empty. small counts down rounds.
	brought, small int

	slots, touched []uint64
	out            evictions
}

// sheet has an entry for each slot, in the slices that the estimator uses.
type sheet struct {
	cells   []cell
	repeats []repeats
	pending []WeightedSum
	// weighted takes the place of cells under importance sampling.
	weighted []Stats
	// totals has what has left the cells. Few keys have any, so places holds each slot's place there, plus one.
	totals []Stats
	places []int32
}

func (s *sheet) total(slot uint64) *Stats {
	place := &grow(&s.places, int(slot)+1)[slot]
	if *place == 0 {
		s.totals = append(column.Room(s.totals, 1), Stats{})
		*place = int32(len(s.totals))
	}
	return &s.totals[*place-1]
}

func (s *sheet) hasTotal(slot int) bool { return slot < len(s.places) && s.places[slot] != 0 }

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

// NewTable returns a table for one goroutine.
func (r *Reducer) NewTable() *Table {
	capacity := uint64(1) << (bits.Len(uint(max(r.memory/160, 16))) - 1)
	return &Table{capacity: min(capacity, 1<<17), out: evictions{buckets: &r.buckets}}
}

// place returns a slot for each code, the sheet that they are in, and the size that it must have.
func (t *Table) place(codes []uint64) (*sheet, []uint64, int) {
	var all uint64
	for _, code := range codes {
		all |= code
	}
	if all < t.capacity {
		return &t.direct, codes, int(all) + 1
	}
	t.makeRoom()
	t.slots = column.Resize(t.slots, len(codes))
	for i, code := range codes {
		t.slots[i] = uint64(t.index.Add(code))
	}
	return &t.hashed, t.slots, len(t.index.Keys)
}

func grow[T any](s *[]T, size int) []T {
	if len(*s) < size {
		*s = column.Room(*s, size-len(*s))[:size] // what lies past the end is always zero
	}
	return *s
}

// AddEpisode adds the returns of an episode's first visits, or of every visit. It returns the episode's return.
func (t *Table) AddEpisode(codes []uint64, rewards []float64, gamma float64, everyVisit bool) float64 {
	t.touched = column.Resize(t.touched, len(codes))
	s := &t.direct
	g, touched, fits := backward(s.cells, t.touched, codes, rewards, gamma, everyVisit)
	if !fits {
		for _, slot := range touched {
			s.cells[slot].y, s.cells[slot].visits = 0, 0
		}
		var size int
		s, codes, size = t.place(codes)
		g, touched, _ = backward(grow(&s.cells, size), t.touched, codes, rewards, gamma, everyVisit)
		t.brought += len(touched)
	}
	if everyVisit {
		s.addEveryVisit(touched)
	} else {
		s.addFirstVisits(touched)
	}
	return g
}

// backward computes the returns from the last step to the first, so the earliest
// visit is the one that stays. It lists the slots visited without a branch, as
// whether a key is new to an episode cannot be predicted. It stops at a slot that has no cell.
func backward(cells []cell, touched, slots []uint64, rewards []float64, gamma float64, everyVisit bool) (g float64, _ []uint64, fits bool) {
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
		if everyVisit {
			c.y, c.visits = c.y+g, c.visits+1
		} else {
			c.y, c.visits = g, 1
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
	cells, repeats := s.cells, grow(&s.repeats, len(s.cells))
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
	stats.Count, stats.Episodes, stats.Spread = int64(stats.Weight), int64(c.episodes), c.squares
	stats.Sum, stats.Residue = TwoSum(c.centre*stats.Weight, c.sum)
	stats.recentre(c.sum / stats.Weight)
	c.episodes, c.sum, c.squares = 0, 0, 0
}

// take sets stats to all that a slot holds, empties the slot, and reports whether it held anything.
func (s *sheet) take(slot int, stats *Stats) bool {
	if stats.Episodes = 0; slot < len(s.cells) && s.cells[slot].episodes > 0 {
		s.empty(slot, stats)
	}
	if s.hasTotal(slot) {
		stats.Merge(s.total(uint64(slot)))
		s.places[slot] = 0
	}
	if slot < len(s.weighted) {
		*stats, s.weighted[slot] = s.weighted[slot], Stats{}
	}
	return stats.Episodes > 0
}

// evict empties a sheet. A nil codes means that the slots are the codes.
func (t *Table) evict(s *sheet, codes []uint64) {
	slots := len(codes)
	if codes == nil {
		slots = max(len(s.cells), len(s.weighted))
	}
	var stats Stats
	for slot := range slots {
		code := uint64(slot)
		if codes != nil {
			code = codes[slot]
		}
		// This is nearly every cell when keys are many.
		if slot < len(s.cells) && !s.hasTotal(slot) && s.cells[slot].episodes == 1 && (s.repeats == nil || s.repeats[slot].count == 1) {
			t.out.addSingle(code, s.cells[slot].centre)
			if s.cells[slot].episodes = 0; s.repeats != nil {
				s.repeats[slot] = repeats{}
			}
		} else if s.take(slot, &stats) {
			t.out.add(code, &stats)
		}
	}
	s.totals = s.totals[:0]
}

// When keys hardly ever come again, a large table only misses the processor's cache. If that is so of
// trialKeys, the table holds only smallKeys, and tries a large size again after smallRounds.
const trialKeys, smallKeys, smallRounds = 1 << 13, 1 << 10, 1 << 8

// makeRoom empties the hashed sheet if that is full.
func (t *Table) makeRoom() {
	held := len(t.index.Keys)
	useless := held >= trialKeys && t.brought < held+held/32
	if uint64(held) < t.capacity && !useless && (t.small == 0 || held < smallKeys) {
		return
	}
	t.evict(&t.hashed, t.index.Keys)
	if t.brought, t.small = 0, max(t.small-1, 0); useless {
		t.small = smallRounds
		t.index.Shrink()
	}
	t.index.Reset()
}

// Err returns the first failure to spill, after which nothing more is kept.
func (t *Table) Err() error { return t.out.err }

// Close hands everything to the reducer.
func (t *Table) Close() error {
	t.evict(&t.direct, nil)
	t.evict(&t.hashed, t.index.Keys)
	for bucket := range spill.Fanout {
		t.out.send(bucket)
	}
	return t.out.err
}
