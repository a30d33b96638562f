package episode

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Doubts says which roles were inferred from a column's name, so that the rows must bear them out.
type Doubts struct {
	// Step must rise with the order, Order must rise with input order, and Reward must not be an outcome that each step repeats.
	Step, Order, Reward bool
}

// checkOrder looks at all rows of an id, sorted by their order.
func (a *Assembler) checkOrder(rows []int32) {
	if !a.HasOrder {
		return
	}
	a.checkRestart(rows)
	if !a.Doubts.Order {
		return
	}
	refs := a.rows.Words[RowRef]
	for i, row := range rows[1:] {
		if refs[row] < refs[rows[i]] {
			a.note(Reordered, rows[i])
			return
		}
	}
}

// checkSteps looks at the rows of an episode, sorted by their order.
func (a *Assembler) checkSteps(rows []int32) {
	steps, orders := a.rows.Words[Step], a.rows.Words[Order]
	for i, row := range rows[1:] {
		before := rows[i]
		if int64(steps[row]) <= int64(steps[before]) && orders[row] != orders[before] && !a.has(row, Filtered|unordered) && !a.has(before, Filtered|unordered) {
			a.note(StepAgainstOrder, row)
			return
		}
	}
}

// checkRestart notes an id that two files both start at the same order, and then go on with in different ways.
// Other ids cost a comparison or two.
func (a *Assembler) checkRestart(rows []int32) {
	first := a.objectOf(rows[0])
	at := 1
	for at < len(rows) && a.objectOf(rows[at]) == first && a.rows.CompareOrder(rows[0], rows[at]) == 0 {
		at++
	}
	if at == len(rows) || a.objectOf(rows[at]) == first {
		return
	}
	if a.rows.CompareOrder(rows[0], rows[at]) != 0 {
		a.SplitStarts++
		return
	}
	one, other := a.rowsIn(first, rows), a.rowsIn(a.objectOf(rows[at]), rows)
	if a.isRedelivery(one, other) || a.isRedelivery(other, one) {
		return
	}
	a.SplitStarts++
	if a.isSequence(one) && a.isSequence(other) {
		a.note(Restart, other[0])
		a.RestartsAtTop = a.RestartsAtTop || a.rowOf(one[0]) == 0 && a.rowOf(other[0]) == 0
	}
}

func (a *Assembler) objectOf(row int32) int {
	object, _ := SplitRowRef(a.rows.Words[RowRef][row])
	return object
}

func (a *Assembler) rowOf(row int32) int64 {
	_, number := SplitRowRef(a.rows.Words[RowRef][row])
	return number
}

func (a *Assembler) rowsIn(object int, rows []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return a.objectOf(row) != object })
}

// isRedelivery reports whether each of the copies is among the originals.
func (a *Assembler) isRedelivery(copies, originals []int32) bool {
	for _, row := range copies {
		at := slices.IndexFunc(originals, func(original int32) bool {
			return a.rows.CompareOrder(row, original) == 0 && a.rows.compareValues(row, original) == 0
		})
		if at < 0 {
			return false
		}
		originals = originals[at:]
	}
	return true
}

// isSequence reports whether sorted rows of one file look like a logger's own: they go on in time, and the file has them in that order.
func (a *Assembler) isSequence(rows []int32) bool {
	inFileOrder := slices.IsSortedFunc(rows, func(x, y int32) int { return int(a.rowOf(x) - a.rowOf(y)) })
	return inFileOrder && a.rows.CompareOrder(rows[0], rows[len(rows)-1]) < 0
}

// IDsRestart reports whether the Restart findings are the rule, and not ties that happen to lie in different files.
// A counter of the whole run restarts with only the first id of each file, which is plain unless the order is a real time.
func (t *Tally) IDsRestart(realTime bool) bool {
	return 2*t.Findings[Restart].Count > t.SplitStarts || t.RestartsAtTop && !realTime
}

// FlatRewards is the evidence that a reward is an episode's outcome, repeated on each of its steps. It adds up over results.
type FlatRewards struct {
	// Refuted says that some episode has different rewards. The other fields then mean nothing.
	Refuted bool `json:"refuted,omitempty"`
	// Episodes counts the longer episodes, whose rewards lie from Least to Most.
	Episodes int64   `json:"episodes,omitempty"`
	Least    float64 `json:"least,omitempty"`
	Most     float64 `json:"most,omitempty"`
}

// Fewer or shorter episodes than this could be flat by chance.
const (
	flatEpisodes = 10
	flatSteps    = 3
)

func (f *FlatRewards) observe(rewards []float64) {
	for _, reward := range rewards {
		if reward != rewards[0] {
			*f = FlatRewards{Refuted: true}
			return
		}
	}
	if len(rewards) >= flatSteps {
		f.Add(FlatRewards{Episodes: 1, Least: rewards[0], Most: rewards[0]})
	}
}

// Add adds the evidence of other episodes.
func (f *FlatRewards) Add(other FlatRewards) {
	switch {
	case f.Refuted || other.Refuted:
		*f = FlatRewards{Refuted: true}
	case f.Episodes == 0:
		*f = other
	case other.Episodes > 0:
		f.Episodes += other.Episodes
		f.Least = min(f.Least, other.Least)
		f.Most = max(f.Most, other.Most)
	}
}

// AreOutcomes reports whether many longer episodes each repeat one reward, which differs between them.
func (f *FlatRewards) AreOutcomes() bool { return f.Episodes >= flatEpisodes && f.Least < f.Most }

// measureID tracks the id with the most rows that --where keeps. Its rows are [first, end).
func (a *Assembler) measureID(first, end int) {
	a.IDs++
	if int64(end-first) > max(a.LargestID.Count, dominantRows) {
		a.measureLargeID(first, end)
	}
}

func (a *Assembler) measureLargeID(first, end int) {
	id := FindingCount{RowRef: a.rows.Words[RowRef][first]}
	for _, flags := range a.rows.Words[Flags][first:end] {
		id.Count += int64(column.Bit(flags&Filtered == 0))
	}
	if id.Count > a.LargestID.Count {
		a.LargestID = id
	}
}

// dominantRows is the most rows that an id can have and never be called dominant.
const dominantRows = 99

// DominantShare returns the share of the kept rows that LargestID has, if that is at least a tenth and ten times the mean of the other ids, or else zero.
func (t *Tally) DominantShare() float64 {
	largest := t.LargestID.Count
	all := t.Rows.Read + t.Rows.CarriedIn - t.Rows.Filtered
	if largest <= dominantRows || t.IDs < 2 || 10*largest < all || largest < 10*(all-largest)/(t.IDs-1) {
		return 0
	}
	return float64(largest) / float64(all)
}
