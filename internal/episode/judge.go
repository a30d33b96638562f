package episode

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
)

// Verdicts receives what a Judge makes of rows.
type Verdicts interface {
	// Fold counts an episode.
	Fold(*Episode) error
	// Carry keeps the rows of an episode that is still open.
	Carry(*Batch) error
	// Claim records, once for each id, what became of it.
	Claim(*Claim) error
}

// Judge orders and checks the rows of each id, and cuts them into episodes. Each goroutine has its own.
type Judge struct {
	*Rules
	Tally
	To Verdicts

	rows    *Rows
	id      ID
	episode Episode
	claim   Claim
	// sound says that no row in hand has a flag but for an end, or a reward that is not finite. That spares most checks.
	sound bool

	picks, kept, ties []int32
	pairs             []radix.Pair
	sorter            radix.Sorter
	steps             Rows
	open              Batch
}

// Runs judges runs [from, to) of a batch. Each must hold all rows of its id.
func (j *Judge) Runs(b *Batch, from, to int) error { return j.runs(b, from, to, false) }

// runs is Runs, or, for pieces of a stream that are each a whole episode, the same without claims.
func (j *Judge) runs(b *Batch, from, to int, pieces bool) error {
	if from == to {
		return nil
	}
	j.rows = &b.Rows
	simple := (pieces || !j.Cuts()) && !j.FinalRow && !j.RewardOnArrival && j.Settled == nil
	allRegular := simple && j.regular(b.Start(from), b.Ends[from:to])
	j.sound = allRegular && !j.Filters || j.isSound(b.Start(from), b.Start(to))
	for run := from; run < to; run++ {
		first, end := b.Start(run), int(b.Ends[run])
		j.id = b.IDs[run]
		var err error
		switch {
		case j.id == NullID:
			j.anonymous(first, end)
			continue
		case (allRegular || simple && j.regular(first, b.Ends[run:run+1])) && j.whole(first, end):
			err = j.foldRegular(first, end)
		case pieces:
			_, err = j.piece(j.pick(first, end), closedByFlag)
		default:
			err = j.group(j.pick(first, end))
		}
		if err == nil && !pieces && j.claim.From <= j.claim.Last {
			err = j.To.Claim(&j.claim)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Judge) pick(first, end int) []int32 {
	j.picks = column.Sequence(j.picks, first, end)
	return j.picks
}

// whole reports whether a regular run is sure to be a whole episode, and is to be counted.
func (j *Judge) whole(first, end int) bool {
	flags := j.rows.Words[Flags][end-1]
	ended := flags&Terminated != 0 || flags&Truncated != 0 && !j.Filters && j.OnTruncated != Drop
	if j.Mode == Finish || j.Lists {
		return ended || !j.HasEnd
	}
	return ended && (!j.HasStep || int64(j.rows.Words[Step][first]) == j.FirstStep)
}

func (j *Judge) foldRegular(first, end int) error {
	last := int32(end - 1)
	start := j.rows.word(Order, int32(first))
	stop := j.rows.word(Order, last)
	j.claim = Claim{} // setting the fields in place is several times as fast as copying a literal
	j.claim.ID = j.id
	j.claim.From = min(start, stop)
	j.claim.Last = max(start, stop)
	j.claim.Until = Forever
	ending := EndedTerminated
	switch {
	case !j.HasEnd:
		ending = EndedWithInput
	case !j.has(last, Terminated):
		cut := j.OnTruncated == Bootstrap
		j.sight(WasTruncated, last)
		j.describe(j.rows, first, end-int(column.Bit(cut)), EndedTruncated, last)
		j.episode.Cut = cut
		j.episode.CutKey = j.rows.Words[Key][last]
		return j.fold(end - first)
	}
	if !j.Filters {
		j.describe(j.rows, first, end, ending, last)
		return j.fold(end - first)
	}
	kept := j.unfiltered(j.pick(first, end))
	if len(kept) == 0 {
		return nil
	}
	j.gather(kept, kept)
	j.describe(&j.steps, 0, len(kept), ending, last)
	return j.fold(len(kept))
}

// unfiltered returns the rows that --where keeps, and accounts for the others. It has no branch, as it could not be predicted.
func (j *Judge) unfiltered(rows []int32) []int32 {
	if j.sound {
		return rows
	}
	j.kept = column.Resize(j.kept, len(rows))
	flags, kept, n := j.rows.Words[Flags], j.kept, uint64(0)
	for _, row := range rows {
		kept[n] = row
		n += column.Bit(flags[row]&Filtered == 0)
	}
	j.Rows.Filtered += int64(len(rows)) - int64(n)
	return kept[:n]
}

// describe sets the episode to steps [first, end) of rows. Its last row in the log is last.
func (j *Judge) describe(rows *Rows, first, end int, ending Ending, last int32) {
	e := &j.episode
	e.ID = j.id
	e.Ending = ending
	e.Cut = false
	e.Keys = rows.Words[Key][first:end]
	e.Rewards = rows.Floats(Reward)[first:end]
	if len(j.rows.Words[Ratio]) > 0 {
		e.Ratios = rows.Floats(Ratio)[first:end]
	}
	e.End.Order = j.rows.word(Order, last)
	e.End.Place = j.rows.Words[Place][last]
	if j.rows.Tails.Len() > 0 {
		e.End.Tail = j.rows.Tails.Bytes(int(last))
	}
	if ending == EndedIdle {
		e.End.Order += j.Idle + 1
	}
}

// fold counts the episode, which has that many rows in the log.
func (j *Judge) fold(rows int) error {
	if j.Applied != nil && j.episode.End.Before(j.Applied) {
		j.Sightings[Late].add(Sighting{int64(rows), j.episode.End.Place})
		j.drop(rows)
		return nil
	}
	j.Rows.Counted += int64(rows)
	j.Counted++
	return j.To.Fold(&j.episode)
}

func (j *Judge) drop(rows int) {
	j.Rows.Dropped += int64(rows)
	j.Dropped++
}

func (j *Judge) sight(cause Cause, row int32) {
	j.Sightings[cause].add(Sighting{1, j.rows.Words[Place][row]})
}

func (j *Judge) has(row int32, flags uint64) bool { return j.rows.Words[Flags][row]&flags != 0 }

// firstWith returns the place among rows of the first that has one of the flags, none of which is an end flag, or -1.
func (j *Judge) firstWith(rows []int32, flags uint64) int {
	if j.sound {
		return -1
	}
	return slices.IndexFunc(rows, func(row int32) bool { return j.has(row, flags) })
}

// anonymous accounts for rows that have no id.
func (j *Judge) anonymous(first, end int) {
	for row := int32(first); row < int32(end); row++ {
		j.discard(NullEpisode, row)
	}
}

// discard accounts for a row that belongs to no episode that can be counted.
func (j *Judge) discard(cause Cause, row int32) {
	if j.has(row, Filtered) {
		j.Rows.Filtered++
		return
	}
	j.dropRow(cause, row)
}

func (j *Judge) dropRow(cause Cause, row int32) {
	j.sight(cause, row)
	j.Rows.Dropped++
}

// group judges all rows of one id, and sets the claim.
func (j *Judge) group(rows []int32) error {
	if earlier := j.Settled.Find(j.id); earlier != nil || !j.sound {
		rows = slices.DeleteFunc(rows, func(row int32) bool {
			late := j.has(row, TooOld) || earlier != nil && j.rows.word(Order, row) <= earlier.Until
			switch {
			case j.has(row, Filtered) && (j.has(row, unplaced) || late && !j.shapesEpisodes(row, earlier)):
				j.Rows.Filtered++
			case late:
				j.dropRow(Late, row)
			default:
				return false
			}
			return true
		})
	}
	j.claim = Claim{ID: j.id, Until: Forever, Open: true}
	j.claim.From, j.claim.Last = j.span(rows)
	if len(rows) == 0 {
		return nil
	}
	if j.Cuts() {
		return j.cut(rows)
	}
	open, err := j.piece(rows, notClosed)
	j.claim.Open = open
	return err
}

// shapesEpisodes reports whether a late row that --where removes could still have changed what is counted,
// by filling a pause, ending an episode or being its final row. One from before the ids that are kept is taken not to.
func (j *Judge) shapesEpisodes(row int32, earlier *Claim) bool {
	switch {
	case j.Stream && !j.HasOrder:
		return j.has(row, ends)
	case earlier == nil || j.has(row, TooOld) || j.Cuts() && j.rows.word(Order, row) < earlier.From:
		return false
	}
	return j.Idle > 0 || j.FinalRow || j.has(row, ends)
}

// carry hands on the rows of an open episode as they are.
func (j *Judge) carry(rows []int32) error {
	j.open.take(j.rows, rows)
	j.open.IDs = append(j.open.IDs[:0], j.id)
	j.open.Ends = append(j.open.Ends[:0], int32(len(rows)))
	j.Rows.CarriedOut += int64(len(rows))
	return j.To.Carry(&j.open)
}
