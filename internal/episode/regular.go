package episode

import (
	"bytes"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"
	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
)

// regular reports whether the runs that start at first are in order, with finite
// rewards and with no flag but Filtered, or an end flag on a last row. Nearly all are, so it
// counts the irregularities of all runs at once, without a branch, and then
// takes away those that the runs' borders explain.
func (a *Assembler) regular(first int, runEnds []int32) bool {
	last := int(runEnds[len(runEnds)-1]) - 1
	flags := a.rows.Words[Flags]
	sequence := a.rows.Words[RowRef]
	breaks := orderBreaks
	if a.HasStep {
		sequence = a.rows.Words[Step]
		breaks = stepBreaks
	} else if a.HasOrder {
		sequence = a.rows.Words[Order]
	}
	flagged := a.flaggedBytes(flags[first : last+1])
	broken := breaks(sequence[first : last+1])
	for _, end := range runEnds {
		flagged -= column.Bit(flags[end-1]&^Filtered-1 < ends)
		switch {
		case int(end) > last:
		case a.HasStep:
			broken -= stepBreak(sequence[end-1], sequence[end])
		default:
			broken -= orderBreak(sequence[end-1], sequence[end])
		}
	}
	return flagged == 0 && broken == 0 && a.finite(first, last+1)
}

// whole reports whether a regular run is sure to be a whole episode, and is to be counted.
func (a *Assembler) whole(first, end int) bool {
	flags := a.rows.Words[Flags][end-1]
	ended := flags&Terminated != 0 || flags&Truncated != 0 && !a.Filters && a.OnTruncated != Drop
	if a.Mode == Finish || a.Lists {
		ended = ended || !a.HasEnd
	} else {
		ended = ended && (!a.HasStep || int64(a.rows.Words[Step][first]) == a.FirstStep)
	}
	if !ended || !a.dated() {
		return ended
	}
	a.measureRun(first, end)
	return !a.ahead(a.entry.Last) && !a.outside()
}

func (a *Assembler) foldRegular(first, end int) error {
	last := int32(end - 1)
	start := a.rows.word(Order, int32(first))
	stop := a.rows.word(Order, last)
	a.idRange = IDRange{} // setting fields in place is several times as fast as copying a literal
	a.idRange.ID = a.id
	a.idRange.From = min(start, stop)
	a.idRange.Last = max(start, stop)
	a.idRange.Until = Forever
	a.enterEnded(last, EndedTerminated)
	ending := EndedTerminated
	switch {
	case !a.HasEnd:
		ending = EndedWithInput
	case !a.has(last, Terminated):
		cut := a.OnTruncated == Bootstrap
		a.note(WasTruncated, last)
		a.describe(a.rows, first, end-int(column.Bit(cut)), EndedTruncated, last, cut)
		return a.fold(end - first)
	}
	if !a.Filters {
		a.describe(a.rows, first, end, ending, last, false)
		return a.fold(end - first)
	}
	kept := a.unfiltered(a.pick(first, end))
	if len(kept) == 0 {
		return nil
	}
	a.gather(kept, kept)
	a.describe(&a.steps, 0, len(kept), ending, last, false)
	return a.fold(len(kept))
}

func (a *Assembler) isClean(first, end int) bool {
	flags := a.rows.Words[Flags][first:end]
	return (variation(flags)|flags[0])&^ends == 0 && a.finite(first, end)
}

// finite may be false of finite rewards whose sum overflows, which only sends them the slow way.
func (a *Assembler) finite(first, end int) bool {
	return math.Abs(floats.Sum(a.rows.Floats(Reward)[first:end])) <= math.MaxFloat64
}

func stepBreak(a, b uint64) uint64 { return column.Bit(a+1 != b) }

func orderBreak(a, b uint64) uint64 { return column.Bit(int64(b) <= int64(a)) }

// flaggedBytes counts the bytes that hold a flag other than Filtered, as package bytes counts many at once.
func (a *Assembler) flaggedBytes(flags []uint64) uint64 {
	all := unsafecast.Slice[byte](flags)
	n := len(all) - bytes.Count(all, []byte{0})
	if a.Filters {
		n -= bytes.Count(all, []byte{Filtered})
	}
	return uint64(n)
}

func stepBreaks(s []uint64) (n uint64) {
	previous := s[0]
	blocks, rest := column.Blocks(s[1:])
	for i := range blocks {
		b := &blocks[i]
		n += stepBreak(previous, b[0]) + stepBreak(b[0], b[1]) + stepBreak(b[1], b[2]) + stepBreak(b[2], b[3]) +
			stepBreak(b[3], b[4]) + stepBreak(b[4], b[5]) + stepBreak(b[5], b[6]) + stepBreak(b[6], b[7])
		previous = b[7]
	}
	for _, step := range rest {
		n += stepBreak(previous, step)
		previous = step
	}
	return n
}

func orderBreaks(orders []uint64) (n uint64) {
	for i := 1; i < len(orders); i++ {
		n += orderBreak(orders[i-1], orders[i])
	}
	return n
}
