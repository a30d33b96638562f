package episode

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
)

// Consumer receives what an Assembler makes of rows.
type Consumer interface {
	// Fold counts an episode.
	Fold(*Episode) error
	// Carry keeps the rows of an episode that is still open.
	Carry(*Batch) error
	// Record is told, once for each id, what became of it.
	Record(*IDRange) error
}

// Assembler orders and checks the rows of each id, and cuts them into episodes. Each goroutine has its own.
type Assembler struct {
	*Rules
	*Tally
	To Consumer
	// Books, if not nil, is told of each episode in place of To.Record, and chooses the tally.
	Books Books

	rows    *Rows
	id      ID
	episode Episode
	idRange IDRange
	// entry describes the current episode, if its times matter. unentered counts for it until its period is known.
	entry     Entry
	unentered Tally
	// clean says that the current runs have only end flags and finite rewards, so most checks can be skipped.
	clean bool
	// tied says that rows of the current id, which is cut, have equal orders.
	tied bool

	picks, kept, ties []int32
	// repeats holds, in order, the rows that were found to repeat others and are still to be counted.
	repeats []int32
	orders  []uint64
	pairs   []radix.Pair
	sorter  radix.Sorter
	steps   Rows
	open    Batch
}

// Runs assembles runs [from, to) of a batch. Each must hold all rows of its id.
func (a *Assembler) Runs(b *Batch, from, to int) error { return a.runs(b, from, to, false) }

// runs is Runs, or, for pieces of a stream that are each a whole episode, the same without recording ids.
func (a *Assembler) runs(b *Batch, from, to int, pieces bool) error {
	if from == to {
		return nil
	}
	a.rows = &b.Rows
	simple := (pieces || !a.Cuts()) && !a.FinalRow && !a.RewardOnArrival && a.EventID == 0
	allRegular := simple && a.regular(b.Start(from), b.Ends[from:to])
	a.clean = allRegular && !a.Filters || a.isClean(b.Start(from), b.Start(to))
	for run := from; run < to; run++ {
		first, end := b.Start(run), int(b.Ends[run])
		a.id = b.IDs[run]
		if a.id == NullID {
			a.anonymous(first, end)
			continue
		}
		if !pieces {
			a.measureID(first, end)
		}
		var err error
		switch {
		case (allRegular || simple && a.regular(first, b.Ends[run:run+1])) && a.whole(first, end):
			err = a.foldRegular(first, end)
		case pieces:
			_, err = a.piece(a.pick(first, end), closedByFlag)
		default:
			err = a.group(a.pick(first, end))
		}
		if err == nil && !pieces && a.Books == nil && a.idRange.From <= a.idRange.Last {
			err = a.To.Record(&a.idRange)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Assembler) pick(first, end int) []int32 {
	a.picks = column.Sequence(a.picks, first, end)
	return a.picks
}

// unfiltered returns the rows that --where keeps, and counts the others. The loop is branch-free, as filters are unpredictable.
func (a *Assembler) unfiltered(rows []int32) []int32 {
	if a.clean {
		return rows
	}
	a.kept = column.Resize(a.kept, len(rows))
	flags, kept, n := a.rows.Words[Flags], a.kept, uint64(0)
	for _, row := range rows {
		kept[n] = row
		n += column.Bit(flags[row]&Filtered == 0)
	}
	a.Rows.Filtered += int64(len(rows)) - int64(n)
	return kept[:n]
}

// describe sets the episode to steps [first, end) of rows, which are followed by the row at the cut if cut is set.
// Its last row in the log is last.
func (a *Assembler) describe(rows *Rows, first, end int, ending Ending, last int32, cut bool) {
	e := &a.episode
	e.ID = a.id
	e.Ending = ending
	e.Cut = cut
	if cut {
		e.CutKey = rows.Words[Key][end]
	}
	e.Keys = rows.Words[Key][first:end]
	e.Rewards = rows.Floats(Reward)[first:end]
	if len(a.rows.Words[Ratio]) > 0 {
		e.Ratios = rows.Floats(Ratio)[first:end]
	}
	e.Final = e.Final[:0]
	e.Extra = e.Extra[:0]
	for _, words := range rows.Extra {
		e.Extra = append(e.Extra, words[first:end+int(column.Bit(cut))])
	}
	if a.KeepRefs {
		e.Refs = rows.Words[RowRef][first:end]
	}
	if a.KeepRefs && a.HasStep {
		e.Steps = rows.Words[Step][first:end]
	}
	e.End.Order = a.endOrder(last, ending)
	e.End.RowRef = a.rows.Words[RowRef][last]
	if a.rows.OrderKeys.Len() > 0 {
		e.End.OrderKey = a.rows.OrderKeys.Bytes(int(last))
	}
}

// endOrder is when an episode ended, whose last row is that.
func (a *Assembler) endOrder(last int32, ending Ending) int64 {
	if ending == EndedIdle {
		return a.rows.word(Order, last) + a.Idle + 1
	}
	return a.rows.word(Order, last)
}

// fold counts the episode, which has that many rows in the log.
func (a *Assembler) fold(rows int) error {
	if a.Sequenced && !a.Books.Follows(&a.episode.End) {
		a.Findings[Late].add(FindingCount{int64(rows), a.episode.End.RowRef})
		a.drop(rows)
		return nil
	}
	if a.Doubts.Reward && !a.FlatRewards.Refuted {
		a.FlatRewards.observe(a.episode.Rewards)
	}
	a.Rows.Counted += int64(rows)
	a.Counted++
	a.TakeAsLogged(a.episode.Ratios)
	a.episode.Rows = rows
	return a.To.Fold(&a.episode)
}

func (a *Assembler) drop(rows int) {
	a.Rows.Dropped += int64(rows)
	a.Dropped++
}

func (a *Assembler) note(cause Cause, row int32) {
	a.Findings[cause].add(FindingCount{1, a.rows.Words[RowRef][row]})
}

func (a *Assembler) has(row int32, flags uint64) bool { return a.rows.Words[Flags][row]&flags != 0 }

// firstWith returns the place among rows of the first that has one of the flags, none of which is an end flag, or -1.
func (a *Assembler) firstWith(rows []int32, flags uint64) int {
	if a.clean {
		return -1
	}
	return slices.IndexFunc(rows, func(row int32) bool { return a.has(row, flags) })
}

// anonymous accounts for rows that have no id.
func (a *Assembler) anonymous(first, end int) {
	for row := int32(first); row < int32(end); row++ {
		a.discard(NullEpisode, row)
	}
}

// discard accounts for a row that belongs to no episode that can be counted.
func (a *Assembler) discard(cause Cause, row int32) {
	a.enterLoose(row)
	if a.has(row, Filtered) || a.outside() {
		a.Rows.Filtered++
		return
	}
	a.dropRow(cause, row)
}

// filterLoose accounts for a row that --where removes, and that shapes no episode.
func (a *Assembler) filterLoose(row int32) {
	a.enterLoose(row)
	a.Rows.Filtered++
}

func (a *Assembler) dropRow(cause Cause, row int32) {
	a.note(cause, row)
	a.Rows.Dropped++
}

// group assembles all rows of one id, and sets its IDRange.
func (a *Assembler) group(rows []int32) error {
	if !a.clean {
		rows = slices.DeleteFunc(rows, func(row int32) bool {
			loose := IsLoose(a.rows.Words[Flags][row])
			if loose {
				a.filterLoose(row)
			}
			return loose
		})
	}
	if a.firstWith(rows, TooLate|Continues) >= 0 {
		rows = a.dropLate(rows)
	}
	a.idRange = IDRange{ID: a.id, Until: Forever, Open: true}
	a.idRange.From, a.idRange.Last = a.span(rows)
	if len(rows) == 0 {
		return nil
	}
	if a.Cuts() {
		return a.cut(rows)
	}
	open, err := a.piece(rows, notClosed)
	a.idRange.Open = open
	return err
}

// carry hands on open rows as they are, which the entry describes, and those that repeat them.
func (a *Assembler) carry(rows []int32) error {
	a.entry.Open = true
	a.entry.Until = Forever
	a.enter()
	if len(a.repeats) > 0 {
		rows = slices.Concat(rows, a.repeats)
		a.repeats = a.repeats[:0]
	}
	a.open.take(a.rows, rows)
	a.open.IDs = append(a.open.IDs[:0], a.id)
	a.open.Ends = append(a.open.Ends[:0], int32(len(rows)))
	a.Rows.CarriedOut += int64(len(rows))
	return a.To.Carry(&a.open)
}
