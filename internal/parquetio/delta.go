package parquetio

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"

	"github.com/mcbatch/mcbatch/internal/column"
)

// deltas decodes DELTA_BINARY_PACKED as its values are taken. It works in 64 bits for INT32 too, as DuckDB writes deltas of 33 bits.
type deltas struct {
	src []byte
	// short says that src ended inside a number.
	short bool
	// A block has that many miniblocks of miniblockSize values.
	miniblocks, miniblockSize int
	// widths has the bits of each miniblock that is left of the current block, whose least delta is minDelta.
	widths   []byte
	minDelta uint64
	// undecoded counts the values after those in decoded, of which at have been taken. last is the one before them.
	undecoded, at int
	decoded       []uint64
	last          uint64
}

// open starts on n values, which must be at least one.
func (d *deltas) open(src []byte, n int) error {
	*d = deltas{src: src, undecoded: n - 1, decoded: d.decoded[:0]}
	blockSize := d.uvarint()
	miniblocks := d.uvarint()
	total := d.uvarint()
	d.last = d.zigzag()
	if d.short || total != uint64(n) || blockSize > 1<<24 || miniblocks == 0 || miniblocks > blockSize || blockSize%(8*miniblocks) != 0 {
		return damaged("a page has a malformed delta header")
	}
	d.miniblocks = int(miniblocks)
	d.miniblockSize = int(blockSize / miniblocks)
	d.decoded = append(d.decoded, d.last)
	return nil
}

func (d *deltas) uvarint() uint64 {
	n, used := binary.Uvarint(d.src)
	d.short = d.short || used <= 0
	d.src = d.src[max(used, 0):]
	return n
}

func (d *deltas) zigzag() uint64 {
	n := d.uvarint()
	return n>>1 ^ -(n & 1)
}

// take returns the next n values, which are valid until the next call.
func (d *deltas) take(n int) ([]uint64, error) {
	if d.at+n > len(d.decoded) {
		kept := copy(d.decoded, d.decoded[d.at:])
		d.decoded = d.decoded[:kept]
		d.at = 0
	}
	for len(d.decoded) < n {
		if err := d.decodeMiniblock(); err != nil {
			return nil, err
		}
	}
	d.at += n
	return d.decoded[d.at-n : d.at], nil
}

func (d *deltas) decodeMiniblock() error {
	if len(d.widths) == 0 {
		d.minDelta = d.zigzag()
		if d.short || len(d.src) < d.miniblocks {
			return errShortPage
		}
		d.widths = d.src[:d.miniblocks]
		d.src = d.src[d.miniblocks:]
	}
	width := uint(d.widths[0])
	d.widths = d.widths[1:]
	count := min(d.miniblockSize, d.undecoded)
	if count == 0 || width > 64 || bitpack.ByteCount(uint(count)*width) > len(d.src) {
		return errShortPage
	}
	start := len(d.decoded)
	d.decoded = column.Room(d.decoded, count)[:start+count]
	run := d.decoded[start:]
	if width == 0 {
		clear(run)
	} else {
		bitpack.Unpack(run, d.src, width)
	}
	last := d.last
	for i, delta := range run {
		last += d.minDelta + delta
		run[i] = last
	}
	d.last = last
	d.undecoded -= count
	d.src = d.src[min(d.miniblockSize*int(width)/8, len(d.src)):]
	return nil
}

// decodeDelta fills dst, which must not be empty, and returns what follows the values in src.
func decodeDelta(dst []uint64, src []byte) ([]byte, error) {
	d := deltas{decoded: dst} // it has room for all values, so they are decoded in place
	if err := d.open(src, len(dst)); err != nil {
		return nil, err
	}
	_, err := d.take(len(dst))
	return d.src, err
}

// decodeDeltaLengths fills spans from DELTA_LENGTH_BYTE_ARRAY and returns the data that they span.
func decodeDeltaLengths(spans []uint64, src []byte) ([]byte, error) {
	data, err := decodeDelta(spans, src)
	if err != nil {
		return nil, err
	}
	at := 0
	for i, length := range spans {
		spans[i] = column.Span(at, at+int(uint32(length)))
		at += int(uint32(length))
	}
	if at > len(data) {
		return nil, errShortPage
	}
	return data, nil
}

// decodeDeltaBytes fills spans from DELTA_BYTE_ARRAY, where a value starts
// with a part of the one before, and builds their data in dst.
func decodeDeltaBytes(spans []uint64, dst, src []byte) ([]byte, error) {
	shared := make([]uint64, len(spans))
	src, err := decodeDelta(shared, src)
	if err == nil {
		src, err = decodeDeltaLengths(spans, src)
	}
	if err != nil {
		return nil, err
	}
	dst = dst[:0]
	previous := 0
	for i, span := range spans {
		start := len(dst)
		prefix := int(uint32(shared[i]))
		if previous+prefix > start || start > maxPageSize {
			return nil, damaged("a page has malformed prefixes")
		}
		from, to := column.Bounds(span)
		dst = append(append(dst, dst[previous:previous+prefix]...), src[from:to]...)
		spans[i] = column.Span(start, len(dst))
		previous = start
	}
	return dst, nil
}
