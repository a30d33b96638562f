package episode

import (
	"bytes"
	"math/bits"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// arranger joins the runs of each id in a batch, and keeps their rows in order.
type arranger struct {
	// A group is the runs that will be one. ids has each group's id, and groups each run's group.
	ids    []ID
	groups []int32
	// places has the run that each group will be, and next the row where its next rows go.
	places, next []int32
	// targets has where each row goes, or each run if they are long.
	targets []int32
	// slots is a hash table of groups, each plus one.
	slots []int32
	spare []uint64
}

// arrange leaves one run for each id, if join is set. If bucketOf is not nil, the runs are sorted by it, and it returns where each bucket's runs end.
func (a *arranger) arrange(b *Batch, join bool, bucketOf func(ID) uint8) (bucketEnds [spill.Fanout]int32) {
	if join {
		a.groupByID(b.IDs)
	} else {
		a.ids = append(a.ids[:0], b.IDs...)
		a.groups = column.Sequence(a.groups, 0, len(b.IDs))
	}
	a.places = column.Sequence(a.places, 0, len(a.ids))
	if bucketOf != nil {
		bucketEnds = a.placeByBucket(bucketOf)
	}
	a.next = column.Fill(a.next, 0, len(a.ids))
	countRows(a.next, a.groups, a.places, b.Ends)
	toStarts(a.next)
	a.move(b)
	b.IDs = b.IDs[:len(a.ids)]
	column.Scatter(b.IDs, a.ids, a.places)
	b.Ends = append(b.Ends[:0], a.next...)
	return bucketEnds
}

// placeByBucket is a counting sort of the groups.
func (a *arranger) placeByBucket(bucketOf func(ID) uint8) (ends [spill.Fanout]int32) {
	for group, id := range a.ids {
		bucket := bucketOf(id)
		a.places[group] = int32(bucket)
		ends[bucket]++
	}
	toStarts(ends[:])
	for group, bucket := range a.places {
		a.places[group] = ends[bucket]
		ends[bucket]++
	}
	return ends
}

// countRows counts the rows for each place, and replaces each run's group with its place.
func countRows(counts, groups, places, ends []int32) {
	start := int32(0)
	for run, end := range ends {
		place := places[groups[run]]
		groups[run] = place
		counts[place] += end - start
		start = end
	}
}

// move takes each run to the next place of its group. It copies long runs whole, and only if they do move.
func (a *arranger) move(b *Batch) {
	const longRun = 32
	long := b.Len() >= longRun*len(b.Ends)
	if long {
		a.targets = column.Resize(a.targets, len(b.Ends))
	} else {
		a.targets = column.Resize(a.targets, b.Len())
	}
	if !setTargets(a.targets, a.next, a.groups, b.Ends, long) {
		return
	}
	for c := range b.width() {
		a.moveColumn(b.column(c), b, long)
	}
	a.moveColumn(&b.OrderKeys.Words, b, long)
}

func (a *arranger) moveColumn(words *[]uint64, b *Batch, long bool) {
	from := *words
	if isConstant(from) {
		return
	}
	to := column.Resize(a.spare, len(from))
	if long {
		for run, target := range a.targets {
			copy(to[target:], from[b.Start(run):b.Ends[run]])
		}
	} else {
		column.Scatter(to, from, a.targets)
	}
	*words = to
	a.spare = from
}

// isConstant compares the words with their neighbours as bytes, many at once.
func isConstant(words []uint64) bool {
	all := unsafecast.Slice[byte](words)
	return len(all) == 0 || bytes.Equal(all[8:], all[:len(all)-8])
}

// setTargets sets where each row goes, or each run if they are long, and reports whether any moves.
func setTargets(targets, next, places, ends []int32, long bool) bool {
	var start, moves int32
	for run, end := range ends {
		place := places[run]
		target := next[place]
		next[place] = target + end - start
		moves |= target ^ start
		if long {
			targets[run] = target
		} else {
			for row := start; row < end; row++ {
				targets[row] = target + row - start
			}
		}
		start = end
	}
	return moves != 0
}

// toStarts replaces each count with the sum of those before it.
func toStarts(counts []int32) {
	var start int32
	for i, count := range counts {
		counts[i] = start
		start += count
	}
}

// groupByID first tries as many slots as the last batch needed, as few slots stay in the cache.
func (a *arranger) groupByID(ids []ID) {
	a.groups = column.Resize(a.groups, len(ids))
	expected := min(len(a.ids), len(ids))
	if !a.groupIn(ids, max(bits.Len(uint(5*expected/2)), 8)) {
		a.groupIn(ids, bits.Len(uint(3*len(ids)/2)))
	}
}

// groupIn reports whether 2^width slots were enough.
func (a *arranger) groupIn(ids []ID, width int) bool {
	a.slots = column.Resize(a.slots, 1<<width)
	clear(a.slots)
	slots, distinct := a.slots, a.ids[:0]
	for run, id := range ids {
		// Not ID.Hash, whose top is the same in a whole bucket.
		at := int((id.Low + bits.RotateLeft64(id.High, 23)) * 0x9e3779b97f4a7c15 >> ((64 - width) & 63))
		for slots[at] != 0 && distinct[slots[at]-1] != id {
			at = (at + 1) & (len(slots) - 1)
		}
		if slots[at] == 0 {
			distinct = append(distinct, id)
			if 4*len(distinct) > 3*len(slots) {
				return false
			}
			slots[at] = int32(len(distinct))
		}
		a.groups[run] = slots[at] - 1
	}
	a.ids = distinct
	return true
}
