package episode

import "slices"

// Batch is rows cut into runs, each with one id.
type Batch struct {
	Rows
	IDs []ID
	// Ends holds the row after each run.
	Ends []int32
}

// Reset removes all runs, and keeps the memory.
func (b *Batch) Reset() {
	b.Rows.Reset()
	b.IDs = b.IDs[:0]
	b.Ends = b.Ends[:0]
}

// AppendRuns adds a copy of all runs of src.
func (b *Batch) AppendRuns(src *Batch) {
	if src.Len() > 0 {
		b.appendRows(src, 0, src.Len())
	}
}

// appendRows adds a copy of rows [from, to) of src, with their runs. There must be some.
func (b *Batch) appendRows(src *Batch, from, to int) {
	shift := int32(b.Len() - from)
	b.Append(&src.Rows, from, to)
	first, last := src.runOf(from), src.runOf(to-1)
	b.IDs = append(b.IDs, src.IDs[first:last+1]...)
	known := len(b.Ends)
	b.Ends = append(b.Ends, src.Ends[first:last]...)
	for run := known; run < len(b.Ends); run++ {
		b.Ends[run] += shift
	}
	b.Ends = append(b.Ends, int32(b.Len()))
}

// addRun adds a copy of rows [from, to) of src, as one run.
func (b *Batch) addRun(id ID, src *Rows, from, to int) {
	b.Append(src, from, to)
	b.IDs = append(b.IDs, id)
	b.Ends = append(b.Ends, int32(b.Len()))
}

func (b *Batch) runOf(row int) int {
	run, _ := slices.BinarySearch(b.Ends, int32(row)+1)
	return run
}

// Take sets b to the rows of src at picks, which are in order. It shares the bytes of src's order keys.
func (b *Batch) Take(src *Batch, picks []int32) {
	b.take(&src.Rows, picks)
	b.IDs = b.IDs[:0]
	b.Ends = b.Ends[:0]
	for from := 0; from < len(picks); {
		run := src.runOf(int(picks[from]))
		for from < len(picks) && picks[from] < src.Ends[run] {
			from++
		}
		b.IDs = append(b.IDs, src.IDs[run])
		b.Ends = append(b.Ends, int32(from))
	}
}

// Start is the first row of a run. For len(Ends), it is the row after the last run.
func (b *Batch) Start(run int) int {
	if run == 0 {
		return 0
	}
	return int(b.Ends[run-1])
}
