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

	slots, touched []uint64
	out            evictions
}

// sheet has an entry for each slot, in the slices that the estimator uses.
type sheet struct {
	visits []visits
	cells  []cell

	weightedVisits []WeightedSum
	weighted       []Stats
}

// visits is what the current episode has brought to a key so far.
type visits struct {
	sum   float64
	count uint64
}

// cell is Stats in a form that takes a sample without a division, and fills one cache line.
// Its spread and cross are centred on a recent estimate.
type cell struct {
	episodes               uint64
	count, sum, residue    float64
	centre                 float64
	spread, cross, squares float64
}

// NewTable returns a table for one goroutine.
func (r *Reducer) NewTable() *Table {
	capacity := uint64(1) << (bits.Len(uint(max(r.memory/160, 16))) - 1)
	return &Table{capacity: min(capacity, 1<<17), out: evictions{buckets: &r.buckets}}
}

// place returns a slot for each code, the sheet that they are in, and the size that it must have.
func (t *Table) place(codes []uint64) (*sheet, []uint64, int) {
	t.touched = column.Resize(t.touched, len(codes))
	var all uint64
	for _, code := range codes {
		all |= code
	}
	if all < t.capacity {
		return &t.direct, codes, int(all) + 1
	}
	if uint64(len(t.index.Keys)) >= t.capacity {
		t.evict(&t.hashed, t.index.Keys)
		t.index.Reset()
	}
	t.slots = column.Resize(t.slots, len(codes))
	for i, code := range codes {
		t.slots[i] = uint64(t.index.Add(code))
	}
	return &t.hashed, t.slots, len(t.index.Keys)
}

func grow[T any](s *[]T, size int) []T {
	if len(*s) < size {
		*s = append(*s, make([]T, size-len(*s))...)
	}
	return *s
}

// AddEpisode adds the returns of an episode's first visits, or of every visit. It returns the episode's return.
func (t *Table) AddEpisode(codes []uint64, rewards []float64, gamma float64, everyVisit bool) float64 {
	s, slots, size := t.place(codes)
	pending := grow(&s.visits, size)
	g, touched := backward(pending, t.touched, slots, rewards, gamma, everyVisit)
	accumulate(grow(&s.cells, size), pending, touched)
	return g
}

// backward computes the returns from the last step to the first, so the earliest
// visit is the one that stays. It lists the slots visited without a branch, as
// whether a key is new to an episode cannot be predicted.
func backward(pending []visits, touched, slots []uint64, rewards []float64, gamma float64, everyVisit bool) (float64, []uint64) {
	var g float64
	var n uint64
	rewards = rewards[:len(slots)]
	for i := len(slots) - 1; i >= 0; i-- {
		g = rewards[i] + gamma*g
		v := &pending[slots[i]]
		touched[n] = slots[i]
		n += column.Bit(v.count == 0)
		if everyVisit {
			*v = visits{v.sum + g, v.count + 1}
		} else {
			*v = visits{g, 1}
		}
	}
	return g, touched[:n]
}

// recentreEvery keeps the centre close to the estimate, and so the spread accurate.
const recentreEvery = 1024

func accumulate(cells []cell, pending []visits, touched []uint64) {
	for _, slot := range touched {
		c, y, d := &cells[slot], pending[slot].sum, float64(int64(pending[slot].count))
		pending[slot] = visits{}
		if c.episodes%recentreEvery == 0 {
			centre := (c.sum + y) / (c.count + d)
			shift := centre - c.centre
			c.spread += shift * (shift*c.squares - 2*c.cross)
			c.cross -= shift * c.squares
			c.centre = centre
		}
		deviation := y - c.centre*d
		sum, lost := twoSum(c.sum, y)
		c.episodes++
		c.count += d
		c.sum = sum
		c.residue += lost
		c.spread += deviation * deviation
		c.cross += d * deviation
		c.squares += d * d
	}
}

func (c *cell) stats() Stats {
	s := Stats{Count: int64(c.count), Episodes: int64(c.episodes), Sum: c.sum, Residue: c.residue, Weight: c.count, Squares: c.squares}
	if c.episodes > 1 {
		s.Spread, s.Cross = c.spread, c.cross
		s.recentre((math.FMA(-c.centre, c.count, c.sum) + c.residue) / c.count)
	}
	return s
}

// evict empties a sheet. A nil codes means that the slots are the codes.
func (t *Table) evict(s *sheet, codes []uint64) {
	code := func(slot int) uint64 {
		if codes == nil {
			return uint64(slot)
		}
		return codes[slot]
	}
	for slot := range s.cells {
		if c := &s.cells[slot]; c.episodes > 0 {
			stats := c.stats()
			t.out.add(code(slot), &stats)
			*c = cell{}
		}
	}
	for slot := range s.weighted {
		if stats := &s.weighted[slot]; stats.Episodes > 0 {
			t.out.add(code(slot), stats)
			*stats = Stats{}
		}
	}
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
