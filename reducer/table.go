package reducer

import (
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// Table takes the episodes of one goroutine. It is a cache before the reducer's buckets.
type Table struct {
	// Codes below capacity are slots of direct. Others get a slot of hashed from the index.
	direct, hashed sheet
	index          index.Words
	capacity       uint64
	// brought counts the steps since hashed was empty, and passing those that are still to pass it by.
	brought, passing int
	seen             sieve
	// stamp numbers the episodes from one, for the cells of first visits.
	stamp uint32

	slots   []uint64
	numbers []int32
	returns []float64
	out     evictions
}

// NewTable returns a table for one goroutine.
func (r *Reducer) NewTable() *Table {
	capacity := uint64(1) << (bits.Len(uint(max(r.memory/160, 16))) - 1)
	return &Table{capacity: min(capacity, 1<<17), out: evictions{reducer: r}}
}

// Counts says which visits of an episode count, and what they see.
type Counts uint8

// The choices. TD takes EveryReward: each visit sees only its own.
const (
	FirstReturns Counts = iota
	EveryReturn
	EveryReward
)

// AddEpisode adds an episode's visits, and returns its return.
func (t *Table) AddEpisode(codes []uint64, rewards []float64, gamma float64, counts Counts) (g float64) {
	if t.passing > 0 && len(codes) > 0 {
		if t.passing -= len(codes); t.seen.distinct(codes) {
			if t.returns = Returns(t.returns, rewards, gamma); counts == EveryReward {
				t.out.addSingles(codes, rewards)
			} else {
				t.out.addSingles(codes, t.returns)
			}
			return t.returns[0]
		}
	}
	if t.stamp++; t.stamp == 0 {
		t.evictAll()
		t.stamp++
	}
	for s, slots, size := &t.direct, codes, 0; ; s, slots, size = t.place(codes) {
		var fits bool
		if counts == FirstReturns {
			column.Grow(&s.first, size)
			g, fits = s.addFirstVisits(slots, rewards, gamma, t.stamp)
		} else {
			column.Grow(&s.every, size)
			g, fits = s.addEveryVisit(slots, rewards, gamma, counts)
		}
		if fits {
			return g
		}
	}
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
	t.brought += len(codes)
	t.numbers, t.slots = t.index.AddAll(t.numbers, codes), column.Resize(t.slots, len(codes))
	column.Extend(t.slots, t.numbers)
	return &t.hashed, t.slots, len(t.index.Keys)
}

// When keys hardly ever come again, a table only costs time. If that is so of trialKeys, passingSteps go straight to the buckets.
const trialKeys, passingSteps = 1 << 13, 1 << 20

// makeRoom empties the hashed sheet if that is full or useless.
func (t *Table) makeRoom() {
	held := len(t.index.Keys)
	useless := held >= trialKeys && t.brought < held+held/32
	if uint64(held) < t.capacity && !useless {
		return
	}
	t.evict(&t.hashed, t.index.Keys)
	if t.brought = 0; useless {
		t.passing = passingSteps
		t.index.Shrink()
	}
	t.index.Reset()
}

// sieve holds, by hash, the number of the last episode to have a code.
type sieve struct {
	episodes [1 << 16]uint8
	current  uint8
}

// distinct is true only if no code comes twice, and nearly always then if there are no more than a hundred.
func (s *sieve) distinct(codes []uint64) bool {
	if s.current++; s.current == 0 {
		*s = sieve{current: 1}
	}
	current, repeats := s.current, uint64(0)
	for _, code := range codes {
		last := &s.episodes[index.Mix(code)>>48]
		repeats, *last = repeats+column.Bit(*last == current), current
	}
	return repeats == 0
}

// evict empties a sheet. A nil codes means that the slots are the codes.
func (t *Table) evict(s *sheet, codes []uint64) {
	slots := len(codes)
	if codes == nil {
		slots = s.slots()
	}
	var stats Stats
	for slot := range slots {
		code := uint64(slot)
		if codes != nil {
			code = codes[slot]
		}
		switch {
		case !s.take(slot, &stats):
		case stats.Count == 1 && s.weighted == nil:
			t.out.addSingles([]uint64{code}, []float64{stats.Sum})
		default:
			t.out.add(code, &stats)
		}
	}
	s.totals = s.totals[:0]
}

func (t *Table) evictAll() {
	t.evict(&t.direct, nil)
	t.evict(&t.hashed, t.index.Keys)
}

// Err returns the first failure to spill, after which nothing more is kept.
func (t *Table) Err() error { return t.out.err }

// Close hands everything to the reducer.
func (t *Table) Close() error {
	t.evictAll()
	return t.out.flush()
}
