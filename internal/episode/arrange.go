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
	// ids holds the distinct ids, groups each run's place among them, and next where each one's rows go.
	ids                   []ID
	groups, next, targets []int32
	slots, ranks          []int32
	spare                 []uint64
}

// arrange leaves one run for each id, if join is set. If bucketOf is not nil, the runs are sorted by it, and it returns where each bucket's runs end.
func (a *arranger) arrange(b *Batch, join bool, bucketOf func(ID) uint8) (bucketEnds [spill.Fanout]int32) {
	if join {
		a.number(b.IDs)
	} else {
		a.ids = append(a.ids[:0], b.IDs...)
		a.groups = column.Sequence(a.groups, 0, len(b.IDs))
	}
	a.ranks = column.Sequence(a.ranks, 0, len(a.ids))
	if bucketOf != nil {
		for group, id := range a.ids {
			a.ranks[group] = int32(bucketOf(id))
			bucketEnds[a.ranks[group]]++
		}
		toStarts(bucketEnds[:])
		for group, bucket := range a.ranks {
			a.ranks[group] = bucketEnds[bucket]
			bucketEnds[bucket]++
		}
	}
	a.next = column.Fill(a.next, 0, len(a.ids))
	start := int32(0)
	for run, end := range b.Ends {
		a.groups[run] = a.ranks[a.groups[run]]
		a.next[a.groups[run]] += end - start
		start = end
	}
	toStarts(a.next)
	a.move(b)
	b.IDs = b.IDs[:len(a.ids)]
	b.Ends = append(b.Ends[:0], a.next...)
	for group, id := range a.ids {
		b.IDs[a.ranks[group]] = id
	}
	return bucketEnds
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
	moves := aim(a.targets, a.next, a.groups, b.Ends, long)
	for c := 0; moves && c <= b.width(); c++ {
		words := &b.OrderKeys.Words
		if c < b.width() {
			words = b.column(c)
		}
		if all := unsafecast.Slice[byte](*words); len(all) == 0 || bytes.Equal(all[8:], all[:len(all)-8]) { // all the same
			continue
		}
		from, to := *words, column.Resize(a.spare, len(*words))
		if long {
			for run, target := range a.targets {
				copy(to[target:], from[b.Start(run):b.Ends[run]])
			}
		} else {
			column.Scatter(to, from, a.targets)
		}
		*words, a.spare = to, from
	}
}

// aim sets the target of each row, or of each run if they are long, and reports whether any is elsewhere.
func aim(targets, next, groups, ends []int32, long bool) bool {
	var row, moves int32
	for run, group := range groups[:len(ends)] {
		target, end := next[group], ends[run]
		next[group], moves = target+end-row, moves|(target^row)
		if long {
			targets[run], row = target, end
		}
		for ; row < end; row, target = row+1, target+1 {
			targets[row] = target
		}
	}
	return moves != 0
}

// toStarts replaces each count with the sum of those before it.
func toStarts(counts []int32) {
	var start int32
	for i, count := range counts {
		counts[i], start = start, start+count
	}
}

// number starts with the slots that the last batch needed, as few slots stay in the cache.
func (a *arranger) number(ids []ID) {
	a.groups = column.Resize(a.groups, len(ids))
	for width := bits.Len(uint(5 * min(len(a.ids), len(ids)) / 2)); !a.numberIn(ids, max(width, 8)); {
		width = bits.Len(uint(3 * len(ids) / 2))
	}
}

// numberIn reports whether 2^width slots were enough.
func (a *arranger) numberIn(ids []ID, width int) bool {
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
