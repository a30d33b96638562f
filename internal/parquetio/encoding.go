package parquetio

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Every decoder here is told how many values to make, so damaged input cannot
// make it allocate more. Page buffers have padding after them for bitpack.

const padding = bitpack.PaddingInt64

var errShortPage = damaged("a page holds fewer values than its header says")

// hybrid walks the runs of Parquet's RLE/bit-packing encoding.
type hybrid struct {
	src   []byte
	width uint
}

// next returns a run of up to n values: packed, or copies of value if packed is nil.
func (h *hybrid) next(n int) (count int, value uint32, packed []byte, err error) {
	header, used := binary.Uvarint(h.src)
	if used <= 0 || header >= 1<<33 {
		return 0, 0, nil, errShortPage
	}
	count = int(header >> 1)
	size := int(h.width+7) / 8
	if header&1 == 1 {
		size = count * int(h.width)
		count *= 8
		if count >= n { // some writers cut the last group short
			size = bitpack.ByteCount(uint(n) * h.width)
		}
	}
	if used+size > len(h.src) {
		return 0, 0, nil, errShortPage
	}
	run := h.src[used : used+size]
	h.src = h.src[used+size:]
	if header&1 == 1 && h.width > 0 {
		return min(count, n), 0, run, nil
	}
	for i, b := range run {
		value |= uint32(b) << (8 * i)
	}
	return min(count, n), value, nil, nil
}

// levelWindow is how many indexes or levels are decoded at a time. Ordinary pages
// have fewer, but DuckDB writes all lists of a row group as one page of millions.
const levelWindow = 1 << 16

// levels decodes the indexes or levels of a page as they are taken.
type levels struct {
	runs hybrid
	// limit is above every valid value.
	limit int
	// undecoded counts the values after those in decoded, of which at have been taken.
	undecoded, at int
	decoded       []int32
	// What is left of the current run.
	count  int
	value  uint32
	packed []byte
}

// open starts on n values of that width.
func (l *levels) open(src []byte, width uint, limit, n int) error {
	*l = levels{runs: hybrid{src, width}, limit: limit, undecoded: n, decoded: l.decoded[:0]}
	if width > 32 {
		return damaged("a page has %d-bit indexes", width)
	}
	return nil
}

// take returns the next n values, which are valid until the next call.
func (l *levels) take(n int) ([]int32, error) {
	if l.at+n > len(l.decoded) {
		kept := copy(l.decoded, l.decoded[l.at:])
		l.at = 0
		if err := l.decode(kept, max(n-kept, levelWindow)); err != nil {
			return nil, err
		}
	}
	l.at += n
	return l.decoded[l.at-n : l.at], nil
}

// decode adds at least n values, or all that are left, after those that are kept.
func (l *levels) decode(kept, n int) (err error) {
	const group = 8 // packed values end on a byte only after so many
	l.decoded = column.Room(l.decoded[:kept], min(n+group, l.undecoded))
	for n > 0 && l.undecoded > 0 {
		if l.count == 0 {
			l.count, l.value, l.packed, err = l.runs.next(l.undecoded)
			if err != nil {
				return err
			}
		}
		count := min(l.count, (n+group-1)/group*group)
		start := len(l.decoded)
		l.decoded = l.decoded[:start+count]
		if l.packed == nil {
			column.Fill(l.decoded[start:], int32(l.value), count)
		} else {
			bitpack.Unpack(l.decoded[start:], l.packed, l.runs.width)
			l.packed = l.packed[count/group*int(l.runs.width):]
		}
		l.count -= count
		l.undecoded -= count
		n -= count
	}
	if !allBelow(l.decoded[kept:], l.limit) {
		return damaged("a page holds an index or level of %d or more", l.limit)
	}
	return nil
}

// allBelow reports whether all values are from 0 to limit-1. Every index of a log passes through it, so it tests two
// at a time and has no branch: adding the bias sets the sign bit of a value that is too large.
func allBelow(values []int32, limit int) bool {
	const signs = 1<<63 | 1<<31
	bias := (1<<31 - uint64(limit)) * (1<<32 + 1)
	var seen uint64
	blocks, rest := column.Blocks(values)
	for _, pairs := range unsafecast.Slice[[4]uint64](blocks) {
		seen |= pairs[0] | pairs[1] | pairs[2] | pairs[3] | (pairs[0] + bias) | (pairs[1] + bias) | (pairs[2] + bias) | (pairs[3] + bias)
	}
	return seen&signs == 0 && !slices.ContainsFunc(rest, func(value int32) bool { return value < 0 || int(value) >= limit })
}

// each gives use all the values of levels that were just opened, a window at a time, and leaves them untaken.
func (l *levels) each(use func(first int, values []int32)) error {
	start := *l
	for first := 0; first < start.undecoded; first += levelWindow {
		values, err := l.take(min(levelWindow, start.undecoded-first))
		if err != nil {
			return err
		}
		use(first, values)
	}
	l.at = 0
	if start.undecoded > levelWindow {
		start.decoded = l.decoded[:0]
		*l = start
	}
	return nil
}

// decodeZeros appends the places of the zeros among n levels of one bit.
func decodeZeros(places []int32, src []byte, n int) ([]int32, error) {
	for h, at := (hybrid{src, 1}), 0; at < n; {
		count, value, packed, err := h.next(n - at)
		if err != nil {
			return nil, err
		}
		for i := 0; packed == nil && value == 0 && i < count; i++ {
			places = append(places, int32(at+i))
		}
		for i, b := range packed {
			for zeros := ^b; zeros != 0; zeros &= zeros - 1 {
				place := 8*i + bits.TrailingZeros8(zeros)
				if place < count {
					places = append(places, int32(at+place))
				}
			}
		}
		at += count
	}
	return places, nil
}

// decodePlainBytes fills spans from values that each start with their length.
func decodePlainBytes(spans []uint64, src []byte) error {
	at := 0
	for i := range spans {
		if at+4 > len(src) {
			return errShortPage
		}
		from := at + 4
		at = from + int(binary.LittleEndian.Uint32(src[at:]))
		spans[i] = column.Span(from, at)
	}
	if at > len(src) {
		return errShortPage
	}
	return nil
}

// joinStreams undoes BYTE_STREAM_SPLIT for values of that size.
func joinStreams(dst, src []byte, size int) []byte {
	n := len(src) / size
	dst = column.Resize(dst, n*size)
	for stream := range size {
		for i, b := range src[stream*n:][:n] {
			dst[i*size+stream] = b
		}
	}
	return dst
}
