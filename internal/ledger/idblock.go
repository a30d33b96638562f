package ledger

import (
	"encoding/binary"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/radix"
	"github.com/mcbatch/mcbatch/sink"
)

// packedIDsBlock holds ranges of ids in the form that compresses best. docs/format.md has the layout.
const packedIDsBlock = "packed_ids"

// idBlock gathers ids into blocks of an annex.
type idBlock struct {
	annex  *sink.Annex
	ranges []episode.IDRange

	order  []radix.Pair
	sorter radix.Sorter
	data   []byte
}

// add skips a range that is open, as its rows are carried.
func (b *idBlock) add(idRange *episode.IDRange) error {
	// No power of two, or the planes that flush fills would all compete for one set of the cache.
	const blockRanges = 30_000
	if !idRange.Open {
		b.ranges = append(b.ranges, *idRange)
	}
	if len(b.ranges) < blockRanges {
		return nil
	}
	return b.flush()
}

// flush stores the ids in order, each as its distance from the one before, and byte by byte, so that bytes that are zero lie together.
func (b *idBlock) flush() error {
	n := len(b.ranges)
	if n == 0 {
		return nil
	}
	b.order = column.Resize(b.order, n)
	for i := range b.ranges {
		b.order[i] = radix.Pair{Key: b.ranges[i].ID.High, Value: uint64(i)}
	}
	b.sorter.Sort(b.order)
	b.data = binary.AppendUvarint(b.data[:0], uint64(n))
	start := len(b.data)
	b.data = append(b.data, make([]byte, episode.IDRangeKeySize*n)...)
	var last episode.ID
	for i, place := range b.order {
		next := &b.ranges[place.Value]
		high := next.ID.High - last.High
		low := next.ID.Low
		if high == 0 {
			low -= last.Low
		}
		for plane := range 8 {
			b.data[start+plane*n+i] = byte(high >> (8 * plane))
			b.data[start+(8+plane)*n+i] = byte(low >> (8 * plane))
		}
		b.data = next.AppendValue(b.data)
		last = next.ID
	}
	b.ranges = b.ranges[:0]
	return b.annex.Add(packedIDsBlock, 0, b.data)
}

// eachPacked undoes flush.
func eachPacked(data []byte, use func(*episode.IDRange) error) error {
	count, used := binary.Uvarint(data)
	if used <= 0 || count > uint64(len(data)-used)/episode.IDRangeKeySize {
		return episode.ErrIDRange
	}
	n := int(count)
	planes, values := data[used:], data[used+episode.IDRangeKeySize*n:]
	var last episode.ID
	var next episode.IDRange
	var noKey [episode.IDRangeKeySize]byte
	for i := range n {
		var high, low uint64
		for plane := range 8 {
			high |= uint64(planes[plane*n+i]) << (8 * plane)
			low |= uint64(planes[(8+plane)*n+i]) << (8 * plane)
		}
		if high == 0 {
			low += last.Low
		}
		last = episode.ID{High: last.High + high, Low: low}
		var err error
		values, err = next.Read(noKey[:], values)
		if err != nil {
			return err
		}
		next.ID = last
		if err := use(&next); err != nil {
			return err
		}
	}
	return nil
}
