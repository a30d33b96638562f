package episode

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// AppendTo adds an episode as an assembler gave it, before any transform. Only this process can decode it.
// The encoding is whole words, so that Decode need not copy the slices.
func (e *Episode) AppendTo(dst []byte) []byte {
	scalars := [...]uint64{
		e.ID.High, e.ID.Low, e.Unit, uint64(e.Rows), uint64(e.Ending), column.Bit(e.Cut), e.CutKey,
		uint64(e.End.Order), e.End.RowRef, uint64(e.Stretch), uint64(len(e.Extra)),
	}
	for _, word := range scalars {
		dst = binary.NativeEndian.AppendUint64(dst, word)
	}
	dst = appendPadded(dst, e.Keys)
	dst = appendPadded(dst, e.Rewards)
	dst = appendPadded(dst, e.Ratios)
	dst = appendPadded(dst, e.Final)
	dst = appendPadded(dst, e.Refs)
	dst = appendPadded(dst, e.Steps)
	dst = appendPadded(dst, e.End.OrderKey)
	for _, words := range e.Extra {
		dst = appendPadded(dst, words)
	}
	return dst
}

// Decode undoes AppendTo, and returns what follows. The episode's slices point into data.
func (e *Episode) Decode(data []byte) (rest []byte) {
	*e = Episode{Extra: e.Extra[:0]}
	e.ID.High = cutWord(&data)
	e.ID.Low = cutWord(&data)
	e.Unit = cutWord(&data)
	e.Rows = int(cutWord(&data))
	e.Ending = Ending(cutWord(&data))
	e.Cut = cutWord(&data) != 0
	e.CutKey = cutWord(&data)
	e.End.Order = int64(cutWord(&data))
	e.End.RowRef = cutWord(&data)
	e.Stretch = int64(cutWord(&data))
	extra := cutWord(&data)
	e.Keys = cutPadded[uint64](&data)
	e.Rewards = cutPadded[float64](&data)
	e.Ratios = cutPadded[float64](&data)
	e.Final = cutPadded[uint64](&data)
	e.Refs = cutPadded[uint64](&data)
	e.Steps = cutPadded[uint64](&data)
	e.End.OrderKey = cutPadded[byte](&data)
	for range extra {
		e.Extra = append(e.Extra, cutPadded[uint64](&data))
	}
	return data
}

// appendPadded adds the size of some values in bytes, those bytes, and zeros up to a whole word.
func appendPadded[T byte | uint64 | float64](dst []byte, values []T) []byte {
	data := unsafecast.Slice[byte](values)
	dst = binary.NativeEndian.AppendUint64(dst, uint64(len(data)))
	dst = append(dst, data...)
	return append(dst, make([]byte, -len(data)&7)...)
}

func cutPadded[T byte | uint64 | float64](data *[]byte) []T {
	size := int(cutWord(data))
	if size == 0 {
		return nil
	}
	values := (*data)[:size:size]
	*data = (*data)[(size+7)&^7:]
	return unsafecast.Slice[T](values)
}

func cutWord(data *[]byte) uint64 {
	word := binary.NativeEndian.Uint64(*data)
	*data = (*data)[8:]
	return word
}
