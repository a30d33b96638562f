package policy

import (
	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// footprint estimates the most memory that a policy takes while it is bound, from the rows that have been read.
type footprint struct {
	rows, keyBytes float64
	// states is the sum of the probabilities, which add up to one in each state.
	states float64
}

func (f *footprint) add(columns []*column.Vector, probabilities int) {
	f.rows += float64(columns[0].Len())
	for c, v := range columns {
		if c != probabilities {
			f.keyBytes += float64(sizeOf(v))
			continue
		}
		for i := range v.Len() {
			values, at := v.At(i)
			f.states += shareOfState(values, at)
		}
	}
}

// shareOfState errs on the large side for a probability that is not a float, or not valid.
func shareOfState(probabilities *column.Vector, i int) float64 {
	if probabilities.Type.Is(column.Float) && probabilities.Floats()[i] >= 0 {
		return min(probabilities.Floats()[i], 1)
	}
	return 1
}

// sizeOf is the bytes that a vector takes without its dictionary.
func sizeOf(v *column.Vector) (size int) {
	size = 8 * v.Len()
	if !v.Type.IsBytes() && v.Type.Depth == 0 {
		return size
	}
	for i := range v.Len() {
		values, at := v.At(i)
		from, to := column.Bounds(values.Words[at])
		if v.Type.Depth == 0 {
			size += to - from
		} else {
			elements := values.Elems.Slice(from, to)
			size += sizeOf(&elements)
		}
	}
	return size
}

func (f *footprint) bytes() int64 {
	const (
		// growth allows for the room that a slice has to grow.
		growth = 1.5
		// A row has a probability, an entry, and room to sort that. A state has a number, a start and slots in the index.
		rowBytes, stateBytes = 48, 56
	)
	keyBytes := growth * f.keyBytes / max(f.rows, 1)
	return int64(f.rows*(rowBytes+keyBytes) + f.states*(stateBytes+keyBytes))
}

// jobMemory is the memory that a job needs for the policy to take no more than two thirds of it.
func (f *footprint) jobMemory() int64 { return f.bytes() / 2 * 3 }

func (f *footprint) tooLarge(location string, memory int64) error {
	return fault.Usage("the policy %s has %s, which take about %s, and must fit in two thirds of the %s of memory; raise --memory to %s, or log its probabilities and give --target",
		location, fault.Count(int64(f.rows), "row"), humanize.IBytes(uint64(f.bytes())), humanize.IBytes(uint64(memory)), fault.Memory(f.jobMemory()))
}
