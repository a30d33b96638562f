package episode

import (
	"cmp"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
)

// sortByOrder reports whether rows may be tied in the order.
func (a *Assembler) sortByOrder(rows []int32) (tied bool) {
	refs := a.rows.Words[RowRef]
	sequence, breaks := refs, uint64(0)
	if a.HasOrder {
		sequence = a.rows.Words[Order]
	}
	for i, row := range rows[1:] {
		breaks += orderBreak(sequence[rows[i]], sequence[row])
	}
	if breaks == 0 {
		return false
	}
	a.pairs = column.Resize(a.pairs, len(rows))
	for i, row := range rows {
		a.pairs[i] = radix.Pair{Key: sequence[row] ^ 1<<63, Value: uint64(row)}
	}
	a.sorter.Sort(a.pairs)
	compare := func(x, y int32) int {
		return cmp.Or(a.rows.compareOrderKeys(x, y), cmp.Compare(refs[x], refs[y]))
	}
	from := 0
	for i, pair := range a.pairs {
		rows[i] = int32(pair.Value)
		if i+1 < len(rows) && a.pairs[i+1].Key == pair.Key {
			continue
		}
		if i > from && a.HasOrder {
			tied = true
			slices.SortFunc(rows[from:i+1], compare)
		}
		from = i + 1
	}
	return tied
}

// sortByStep reports whether there is a gap or a repeat. If not, as in a shuffled log, it puts each row straight in its place.
func (a *Assembler) sortByStep(rows []int32) (uneven bool) {
	steps, refs := a.rows.Words[Step], a.rows.Words[RowRef]
	least, breaks := int64(steps[rows[0]]), uint64(0)
	for i, row := range rows[1:] {
		least = min(least, int64(steps[row]))
		breaks += stepBreak(steps[rows[i]], steps[row])
	}
	if breaks == 0 {
		return false
	}
	a.ties = column.Fill(a.ties, -1, len(rows))
	placed := a.ties
	for _, row := range rows {
		at := steps[row] - uint64(least)
		if at >= uint64(len(rows)) || placed[at] >= 0 {
			slices.SortFunc(rows, func(x, y int32) int {
				return cmp.Or(cmp.Compare(int64(steps[x]), int64(steps[y])), cmp.Compare(refs[x], refs[y]))
			})
			return true
		}
		placed[at] = row
	}
	copy(rows, placed)
	return false
}

// dropRepeats removes, from rows that are in order, those that equal an earlier one in order and values. countRepeats must follow.
func (a *Assembler) dropRepeats(rows []int32) []int32 {
	if !a.HasStep && a.OnRepeat == Keep {
		return rows
	}
	found := false
	for from, to := 0, 1; from < len(rows); from, to = to, to+1 {
		for to < len(rows) && a.rows.CompareOrder(rows[from], rows[to]) == 0 {
			to++
		}
		if to-from > 1 && a.markRepeats(rows[from:to]) {
			found = true
		}
	}
	if !found {
		return rows
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return row < 0 })
}

// markRepeats replaces with -1 each of the tied rows that repeats an earlier one.
func (a *Assembler) markRepeats(tied []int32) (found bool) {
	a.ties = column.Sequence(a.ties, 0, len(tied))
	slices.SortFunc(a.ties, func(x, y int32) int { return cmp.Or(a.rows.compareValues(tied[x], tied[y]), int(x-y)) })
	original := tied[a.ties[0]]
	for _, at := range a.ties[1:] {
		row := tied[at]
		if a.rows.compareValues(original, row) != 0 {
			original = row
			continue
		}
		a.repeats = append(a.repeats, row)
		tied[at] = -1
		found = true
	}
	return found
}

// countRepeats accounts for the repeats up to that order, with the episode that was last assembled.
func (a *Assembler) countRepeats(until int64) {
	n := 0
	for ; n < len(a.repeats) && a.rows.word(Order, a.repeats[n]) <= until; n++ {
		row := a.repeats[n]
		switch {
		case a.has(row, Filtered) || a.outside():
			a.Rows.Filtered++
		case a.HasStep || a.eventOf(row) != 0:
			a.Rows.Repeated++
		default:
			a.Rows.Repeated++
			a.note(Repeat, row)
		}
	}
	if n == len(a.repeats) {
		a.repeats = a.repeats[:0]
	} else {
		a.repeats = a.repeats[n:]
	}
}

// eventOf returns the hash of a row's event id, or zero if it has none.
func (a *Assembler) eventOf(row int32) uint64 {
	if a.EventID == 0 {
		return 0
	}
	return a.rows.Extra[a.EventID-1][row]
}

// oneRowPerEvent removes, from rows that are in sequence, those with the event id of an earlier one.
func (a *Assembler) oneRowPerEvent(rows []int32) []int32 {
	a.pairs = column.Resize(a.pairs, len(rows))
	for i, row := range rows {
		a.pairs[i] = radix.Pair{Key: a.eventOf(row), Value: uint64(i)}
	}
	a.sorter.Sort(a.pairs)
	first := a.pairs[0]
	for _, pair := range a.pairs[1:] {
		if pair.Key != first.Key || pair.Key == 0 {
			first = pair
			continue
		}
		later := max(first.Value, pair.Value)
		first.Value = min(first.Value, pair.Value)
		if a.has(rows[later], Filtered) {
			a.Rows.Filtered++
		} else {
			a.Rows.Repeated++
		}
		if a.differAtOnePlace(rows[first.Value], rows[later]) {
			a.Rows.Tied++
		}
		rows[later] = -1
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return row < 0 })
}

// differAtOnePlace reports whether it matters which of two rows is the first, and only input order says so.
func (a *Assembler) differAtOnePlace(x, y int32) bool {
	sameOrder := a.rows.CompareOrder(x, y) == 0
	differ := !sameOrder || a.rows.compareValues(x, y) != 0
	if a.HasStep {
		return differ && a.rows.word(Step, x) == a.rows.word(Step, y)
	}
	return differ && sameOrder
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
func (a *Assembler) oneRowPerStep(rows []int32, p *problem) []int32 {
	steps, flags := a.rows.Words[Step], a.rows.Words[Flags]
	n, shared := 1, uint64(0)
	for _, row := range rows[1:] {
		previous := &rows[n-1]
		if gap := steps[row] - steps[*previous]; gap != 0 {
			if gap != 1 {
				p.note(Gap, row)
			}
			flags[*previous] |= shared
			rows[n] = row
			n++
			shared = 0
			continue
		}
		switch {
		case a.has(*previous, Filtered):
			*previous, row = row, *previous
			fallthrough
		case a.has(row, Filtered):
			shared |= flags[row] & ends
			a.Rows.Filtered++
		case a.rows.compareValues(*previous, row) == 0:
			a.Rows.Repeated++
		default:
			p.note(Conflict, row)
			a.Rows.Dropped++
		}
	}
	flags[rows[n-1]] |= shared
	return rows[:n]
}

// countTies counts the rows that only input order has placed.
func (a *Assembler) countTies(rows []int32) {
	for i, row := range rows[1:] {
		if a.rows.CompareOrder(rows[i], row) == 0 {
			a.Rows.Tied++
		}
	}
}
