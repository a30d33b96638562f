package episode

import (
	"cmp"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
)

// sortByOrder reports whether rows may be tied in the order.
func (j *Judge) sortByOrder(rows []int32) (tied bool) {
	places := j.rows.Words[Place]
	sequence, breaks := places, uint64(0)
	if j.HasOrder {
		sequence = j.rows.Words[Order]
	}
	for i, row := range rows[1:] {
		breaks += orderBreak(sequence[rows[i]], sequence[row])
	}
	if breaks == 0 {
		return false
	}
	j.pairs = column.Resize(j.pairs, len(rows))
	for i, row := range rows {
		j.pairs[i] = radix.Pair{Key: sequence[row] ^ 1<<63, Value: uint64(row)}
	}
	j.sorter.Sort(j.pairs)
	compare := func(a, b int32) int {
		return cmp.Or(j.rows.compareTails(a, b), cmp.Compare(places[a], places[b]))
	}
	from := 0
	for i, pair := range j.pairs {
		rows[i] = int32(pair.Value)
		if i+1 < len(rows) && j.pairs[i+1].Key == pair.Key {
			continue
		}
		if i > from && j.HasOrder {
			tied = true
			slices.SortFunc(rows[from:i+1], compare)
		}
		from = i + 1
	}
	return tied
}

// sortByStep reports whether there is a gap or a repeat. If not, as in a shuffled log, it puts each row straight in its place.
func (j *Judge) sortByStep(rows []int32) (uneven bool) {
	steps, places := j.rows.Words[Step], j.rows.Words[Place]
	least, breaks := int64(steps[rows[0]]), uint64(0)
	for i, row := range rows[1:] {
		least = min(least, int64(steps[row]))
		breaks = breaks + stepBreak(steps[rows[i]], steps[row])
	}
	if breaks == 0 {
		return false
	}
	j.ties = column.Fill(j.ties, -1, len(rows))
	placed := j.ties
	for _, row := range rows {
		at := steps[row] - uint64(least)
		if at >= uint64(len(rows)) || placed[at] >= 0 {
			slices.SortFunc(rows, func(a, b int32) int {
				return cmp.Or(cmp.Compare(int64(steps[a]), int64(steps[b])), cmp.Compare(places[a], places[b]))
			})
			return true
		}
		placed[at] = row
	}
	copy(rows, placed)
	return false
}

// dropRepeats removes, from rows that are in order, those that equal an earlier one in order and values.
func (j *Judge) dropRepeats(rows []int32) []int32 {
	if !j.HasStep && j.OnRepeat == Keep {
		return rows
	}
	found := false
	for from, to := 0, 1; from < len(rows); from, to = to, to+1 {
		for to < len(rows) && j.rows.CompareOrder(rows[from], rows[to]) == 0 {
			to++
		}
		if to-from > 1 && j.markRepeats(rows[from:to]) {
			found = true
		}
	}
	if !found {
		return rows
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return row < 0 })
}

// markRepeats replaces with -1 each of the tied rows that repeats an earlier one.
func (j *Judge) markRepeats(tied []int32) (found bool) {
	j.ties = column.Sequence(j.ties, 0, len(tied))
	slices.SortFunc(j.ties, func(a, b int32) int { return cmp.Or(j.rows.compareValues(tied[a], tied[b]), int(a-b)) })
	original := tied[j.ties[0]]
	for _, at := range j.ties[1:] {
		row := tied[at]
		switch {
		case j.rows.compareValues(original, row) != 0:
			original = row
			continue
		case j.has(row, Filtered):
			j.Rows.Filtered++
		case j.HasStep:
			j.Rows.Repeated++
		default:
			j.Rows.Repeated++
			j.sight(Repeat, row)
		}
		tied[at], found = -1, true
	}
	return found
}

// problem is the first thing wrong with an episode, if found is set.
type problem struct {
	found bool
	cause Cause
	row   int32
}

func (p *problem) note(cause Cause, row int32) {
	if !p.found {
		*p = problem{true, cause, row}
	}
}

// oneRowPerStep removes, from rows sorted by step, whole repeats and filtered rows that share a step with another.
func (j *Judge) oneRowPerStep(rows []int32, p *problem) []int32 {
	steps, flags := j.rows.Words[Step], j.rows.Words[Flags]
	n, shared := 1, uint64(0)
	for _, row := range rows[1:] {
		previous := &rows[n-1]
		if gap := steps[row] - steps[*previous]; gap != 0 {
			if gap != 1 {
				p.note(Gap, row)
			}
			flags[*previous] |= shared
			rows[n] = row
			n = n + 1
			shared = 0
			continue
		}
		switch {
		case j.has(*previous, Filtered):
			*previous, row = row, *previous
			fallthrough
		case j.has(row, Filtered):
			shared |= flags[row] & ends
			j.Rows.Filtered++
		case j.rows.compareValues(*previous, row) == 0:
			j.Rows.Repeated++
		default:
			p.note(Conflict, row)
			j.Rows.Dropped++
		}
	}
	flags[rows[n-1]] |= shared
	return rows[:n]
}

// countTies counts the rows that only input order has placed.
func (j *Judge) countTies(rows []int32) {
	for i, row := range rows[1:] {
		if j.rows.CompareOrder(rows[i], row) == 0 {
			j.Rows.Tied++
		}
	}
}
