package episode

import (
	"math/bits"
	"slices"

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

// arrange leaves one run for each id. If bucketOf is not nil, the runs are sorted by it, and it returns where each bucket's runs end.
func (a *arranger) arrange(b *Batch, bucketOf func(ID) uint8) (bucketEnds [spill.Fanout]int32) {
	a.number(b.IDs)
	a.ranks = sequence(a.ranks, 0, len(a.ids))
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
	b.IDs, b.Ends = b.IDs[:len(a.ids)], append(b.Ends[:0], a.next...)
	for group, id := range a.ids {
		b.IDs[a.ranks[group]] = id
	}
	return bucketEnds
}

// move takes each run to the next place of its group. It copies long runs whole, and only if they do move.
func (a *arranger) move(b *Batch) {
	const longRun = 32
	long := b.Len() >= longRun*len(b.Ends)
	a.targets = a.targets[:0]
	if !long {
		a.targets = column.Resize(a.targets, b.Len())
	}
	row, moves := int32(0), false
	for run, end := range b.Ends {
		target := a.next[a.groups[run]]
		a.next[a.groups[run]], moves = target+end-row, moves || target != row
		if long {
			a.targets, row = append(a.targets, target), end
		}
		for ; row < end; row, target = row+1, target+1 {
			a.targets[row] = target
		}
	}
	for c := 0; moves && c <= len(b.Words); c++ {
		words := &b.Tails.Words
		if c < len(b.Words) {
			words = &b.Words[c]
		}
		if !slices.ContainsFunc(*words, func(word uint64) bool { return word != (*words)[0] }) {
			continue
		}
		from, to := *words, column.Resize(a.spare, len(*words))
		for i, target := range a.targets {
			if long {
				copy(to[target:], from[b.Start(i):b.Ends[i]])
			} else {
				to[target] = from[i]
			}
		}
		*words, a.spare = to, from
	}
}

// toStarts replaces each count with the sum of those before it.
func toStarts(counts []int32) {
	var start int32
	for i, count := range counts {
		counts[i], start = start, start+count
	}
}

func (a *arranger) number(ids []ID) {
	a.ids, a.groups = a.ids[:0], column.Resize(a.groups, len(ids))
	a.slots = column.Fill(a.slots, 0, 2<<bits.Len(uint(len(ids)*2/3)))
	for run, id := range ids {
		// The middle of the hash, as the top is the same in a whole bucket.
		at := int(id.Hash()>>8) & (len(a.slots) - 1)
		for a.slots[at] != 0 && a.ids[a.slots[at]-1] != id {
			at = (at + 1) & (len(a.slots) - 1)
		}
		if a.slots[at] == 0 {
			a.ids = append(a.ids, id)
			a.slots[at] = int32(len(a.ids))
		}
		a.groups[run] = a.slots[at] - 1
	}
}
