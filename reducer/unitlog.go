package reducer

import (
	"math"
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
)

// unitLog lists what episodes have added to slots, with the groups of their units, until the slots are evicted.
// Sums for all slots and groups would be far too many for the processor's cache, while a list is written in order.
//
// Streams come group by group, as both go by the top bits of a hash. While the group stays, a slot keeps one entry.
type unitLog struct {
	entries []unitEntry
	// tag is that of the entries from runStart on. latest holds, by slot, the place of its latest entry, plus one.
	tag, runStart uint32
	latest        []uint32
	// first is nil until it is needed.
	first *firstSums

	// After sort, order lists the entries by slot, and counts says how many each slot has.
	// next holds the entries that come before order's, which are fetched many at a time so that their cache misses overlap.
	order, sorted []int32
	counts        []int32
	next, buffer  []unitEntry
}

// firstSums takes the place of the list for the first slots, which hold a small table or the commonest keys, where weights have no scale.
type firstSums struct {
	sums [GroupCount][firstSlots]struct{ y, d float64 }
	// masks has a bit for each group that has visited a slot.
	masks [firstSlots]uint64
}

// firstSlots is no power of two, or the sums of one slot would all compete for one set of the cache.
const firstSlots = 4100

type unitEntry struct {
	y, d float64
	slot uint32
	// tag has the group in its low bits, and above them the low bits of the weights' scale.
	tag uint32
}

// unitEntrySize is the memory that an entry takes, with its place in order.
const unitEntrySize = 28

func tagOf(group uint8, scale int32) uint32 { return uint32(scale)*GroupCount | uint32(group) }

// prepare makes room for that many calls of add, with slots below size.
func (l *unitLog) prepare(tag uint32, adds, size int) {
	if tag != l.tag {
		l.tag = tag
		l.runStart = uint32(len(l.entries))
	}
	l.entries = column.Room(l.entries, adds)
	column.Grow(&l.latest, size)
	if l.first == nil {
		l.first = new(firstSums)
	}
}

func (l *unitLog) add(slot uint64, y, d float64) {
	if slot < firstSlots && l.tag < GroupCount {
		sum := &l.first.sums[l.tag][slot]
		sum.y += y
		sum.d += d
		l.first.masks[slot] |= 1 << l.tag
		return
	}
	// Whether the slot has an entry in this run cannot be predicted, so that makes no branch.
	n := uint32(len(l.entries))
	entries := l.entries[:n+1]
	entries[n] = unitEntry{slot: uint32(slot), tag: l.tag}
	at := l.latest[slot]
	if at <= l.runStart {
		at = n + 1
	}
	entries[at-1].y += y
	entries[at-1].d += d
	l.latest[slot] = at
	l.entries = l.entries[:max(n, at)]
}

// sort is a counting sort by slot. It uses latest for where each slot's entries go.
func (l *unitLog) sort(slots int) {
	l.counts = column.Fill(l.counts, 0, slots)
	for i := range l.entries {
		l.counts[l.entries[i].slot]++
	}
	places, start := column.Grow(&l.latest, slots), uint32(0)
	for slot, count := range l.counts {
		places[slot] = start
		start += uint32(count)
	}
	l.sorted = column.Resize(l.sorted, len(l.entries))
	for i := range l.entries {
		place := &places[l.entries[i].slot]
		l.sorted[*place] = int32(i)
		*place++
	}
	l.order = l.sorted
}

// addTo gives the stats of a slot their groups. After sort, it must be called for each slot that has any, in order.
func (l *unitLog) addTo(s *Stats, slot int) {
	if slot < firstSlots {
		for mask := l.first.masks[slot]; mask != 0; mask &= mask - 1 {
			group := bits.TrailingZeros64(mask)
			sum := &l.first.sums[group][slot]
			s.addEntry(unitEntry{y: sum.y, d: sum.d, tag: uint32(group)})
			sum.y, sum.d = 0, 0
		}
		l.first.masks[slot] = 0
	}
	for range l.counts[slot] {
		if len(l.next) == 0 {
			n := min(len(l.order), 512)
			l.buffer = column.Gather(l.buffer, l.entries, l.order[:n])
			l.next = l.buffer
			l.order = l.order[n:]
		}
		s.addEntry(l.next[0])
		l.next = l.next[1:]
	}
}

// addEntry adds to the groups of stats that have the largest scale of all their entries.
func (s *Stats) addEntry(e unitEntry) {
	if below := (tagOf(GroupCount-1, s.Scale) - e.tag) / GroupCount; below != 0 {
		e.y = math.Ldexp(e.y, -int(below))
		if s.Weighted {
			e.d = math.Ldexp(e.d, -int(below))
		}
	}
	s.Groups.Add(uint8(e.tag%GroupCount), e.y, e.d)
}

func (l *unitLog) reset() {
	l.entries = l.entries[:0]
	l.runStart = 0
	clear(l.latest)
}
