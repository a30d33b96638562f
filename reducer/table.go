package reducer

import (
	"math/bits"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/interval"
)

// Table takes the episodes of one goroutine. It is a cache before the reducer's buckets.
type Table struct {
	// Codes below capacity are slots of direct. Others get a slot of hashed from the index.
	direct, hashed cells
	index          index.Words
	capacity       uint64
	// hashedSteps counts the steps since hashed was empty, and bypass is the number of steps that will skip the cache.
	hashedSteps, bypass int
	seen                sieve
	episode             current

	slots   []uint64
	numbers []int32
	returns []float64
	out     evictions
}

// NewTable returns a table for one goroutine.
func (r *Reducer) NewTable() *Table {
	const slotSize = 160
	capacity := uint64(1) << (bits.Len(uint(max(r.memory/slotSize, 16))) - 1)
	return &Table{capacity: min(capacity, 1<<18), episode: current{returns: interval.Empty()}, out: evictions{reducer: r}}
}

// TakeReturns returns the range of the returns at all steps that were added since the last call.
func (t *Table) TakeReturns() interval.Range {
	returns := t.episode.returns
	t.episode.returns = interval.Empty()
	return returns
}

// SetUnit gives the hash of the unit to which the next episodes belong. Call it for all of a table's episodes, or for none.
func (t *Table) SetUnit(unit uint64) {
	t.episode.group = GroupOf(unit)
	t.episode.hasUnit = true
	if (len(t.direct.units.entries)+len(t.hashed.units.entries))*unitEntrySize > t.out.reducer.memory/2 {
		t.evictAll()
	}
}

// Visits says which visits of an episode count.
type Visits uint8

// The choices.
const (
	FirstVisits Visits = iota
	EveryVisit
)

// AddEpisode adds an episode's visits, and returns its return.
func (t *Table) AddEpisode(codes []uint64, rewards []float64, gamma float64, visits Visits) (g float64) {
	if t.bypass > 0 && len(codes) > 0 {
		t.bypass -= len(codes)
		if t.seen.distinct(codes) {
			return t.addUncached(codes, rewards, gamma)
		}
	}
	t.episode.stamp++
	if t.episode.stamp == 0 {
		t.evictAll()
		t.episode.stamp++
	}
	// Most episodes fit the direct cells as they are, which saves a pass over the codes.
	s, slots, size := &t.direct, codes, 0
	for {
		var fits bool
		if visits == FirstVisits {
			column.Grow(&s.first, size)
			g, fits = s.addFirstVisits(slots, rewards, gamma, &t.episode)
		} else {
			column.Grow(&s.every, size)
			g, fits = s.addEveryVisit(slots, rewards, gamma, &t.episode)
		}
		if fits {
			return g
		}
		s, slots, size = t.place(codes)
	}
}

// addUncached sends an episode in which no code comes twice straight to the buckets.
func (t *Table) addUncached(codes []uint64, rewards []float64, gamma float64) float64 {
	t.returns = column.Resize(t.returns, len(rewards))
	g, returns := 0.0, t.episode.returns
	for i := len(rewards) - 1; i >= 0; i-- {
		g = rewards[i] + gamma*g
		returns = returns.With(g)
		t.returns[i] = g
	}
	t.episode.returns = returns
	if t.episode.hasUnit {
		t.out.addUnitVisits(codes, t.returns, t.episode.group)
	} else {
		t.out.addSingles(codes, t.returns)
	}
	return g
}

// place returns the cells for an episode, a slot there for each code, and the number of cells that those need.
func (t *Table) place(codes []uint64) (*cells, []uint64, int) {
	var all uint64
	for _, code := range codes {
		all |= code
	}
	if all < t.capacity {
		return &t.direct, codes, int(all) + 1
	}
	t.makeRoom()
	t.hashedSteps += len(codes)
	t.numbers = t.index.AddAll(t.numbers, codes)
	t.slots = column.Resize(t.slots, len(codes))
	column.Extend(t.slots, t.numbers)
	return &t.hashed, t.slots, len(t.index.Keys)
}

// When keys hardly ever come again, the cache only costs time. If that is so of trialKeys, bypassSteps go straight to the buckets.
const trialKeys, bypassSteps = 1 << 13, 1 << 20

// makeRoom empties the hashed cells if they are full or useless.
func (t *Table) makeRoom() {
	held := len(t.index.Keys)
	useless := held >= trialKeys && t.hashedSteps < held+held/32
	if uint64(held) < t.capacity && !useless {
		return
	}
	t.evictHashed()
	if useless {
		t.bypass = bypassSteps
		t.index.Shrink()
	}
}

// sieve holds, by hash, the number of the last episode to have a code.
type sieve struct {
	episodes [1 << 16]uint8
	current  uint8
}

// distinct is true only if no code comes twice. It gives up on a long episode, where hashes often collide.
func (s *sieve) distinct(codes []uint64) bool {
	const longEpisode = 1 << 11
	if len(codes) > longEpisode {
		return false
	}
	s.current++
	if s.current == 0 {
		*s = sieve{current: 1}
	}
	current := s.current
	for i, code := range codes {
		last := &s.episodes[index.Mix(code)>>48]
		if *last == current && slices.Contains(codes[:i], code) {
			return false
		}
		*last = current
	}
	return true
}

// evict empties the first slots of some cells, whose codes codeOf gives.
func (t *Table) evict(s *cells, slots int, codeOf func(slot int) uint64) {
	if t.episode.hasUnit {
		s.units.sort(slots)
	}
	var stats Stats
	for slot := range slots {
		switch {
		case !s.take(slot, &stats):
		case stats.Count == 1 && s.weighted == nil && !t.episode.hasUnit:
			t.out.addSingles([]uint64{codeOf(slot)}, []float64{stats.Sum})
		default:
			t.out.add(codeOf(slot), &stats)
		}
	}
	s.totals = s.totals[:0]
	s.units.reset()
}

func (t *Table) evictHashed() {
	codes := t.index.Keys
	t.evict(&t.hashed, len(codes), func(slot int) uint64 { return codes[slot] })
	t.hashedSteps = 0
	t.index.Reset()
}

func (t *Table) evictAll() {
	t.evict(&t.direct, t.direct.slots(), func(slot int) uint64 { return uint64(slot) })
	t.evictHashed()
}

// Err returns the first failure to spill, after which nothing more is kept.
func (t *Table) Err() error { return t.out.err }

// Close hands everything to the reducer.
func (t *Table) Close() error {
	t.evictAll()
	return t.out.flush()
}
