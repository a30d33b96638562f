package episode

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A segment is rows as bytes, for the shuffle and for a result's open steps.
// Each column is stored as offsets from its least value, in only the bits that
// vary. docs/format.md has the layout.

const (
	// MaxSegmentRows bounds a segment, whose constant columns take no room.
	MaxSegmentRows = 1 << 20
	tailsBit       = 1 << columnCount
)

var errSegment = errors.New("a segment of steps is malformed")

// AppendSegment adds rows [from, to) to dst. It overwrites their words.
func AppendSegment(dst []byte, r *Rows, from, to int) []byte {
	present := column.Bit(r.Tails.Len() > 0) * tailsBit
	for c, words := range &r.Words {
		present |= column.Bit(len(words) > 0) << c
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(to-from)), present)
	for _, words := range &r.Words {
		if len(words) > 0 {
			dst = appendPacked(dst, words[from:to])
		}
	}
	for i := from; i < to && present&tailsBit != 0; i++ {
		tail := r.Tails.Bytes(i)
		dst = append(binary.AppendUvarint(dst, uint64(len(tail))), tail...)
	}
	// The padding lets bitpack read in wide loads.
	return append(dst, make([]byte, bitpack.PaddingInt64)...)
}

func appendPacked(dst []byte, words []uint64) []byte {
	least, most, varying := words[0], words[0], uint64(0)
	for _, word := range words {
		least, most, varying = min(least, word), max(most, word), varying|(word^words[0])
	}
	shift := bits.TrailingZeros64(varying) & 63
	width := bits.Len64((most - least) >> shift)
	if width > 56 {
		return append(append(binary.LittleEndian.AppendUint64(dst, 0), 0, 64), unsafecast.Slice[byte](words)...)
	}
	dst = append(binary.LittleEndian.AppendUint64(dst, least), byte(shift), byte(width))
	if width == 0 {
		return dst
	}
	for i, word := range words {
		words[i] = (word - least) >> shift
	}
	size := bitpack.ByteCount(uint(width * len(words)))
	dst = slices.Grow(dst, size+bitpack.PaddingInt64)
	bitpack.Pack(dst[len(dst):cap(dst)], words, uint(width))
	return dst[:len(dst)+size]
}

// ReadSegment adds the rows of the segment that starts data, and returns what follows it.
func (r *Rows) ReadSegment(data []byte) (rest []byte, err error) {
	short := false
	uvarint := func() uint64 {
		n, used := binary.Uvarint(data)
		data, short = data[max(used, 0):], short || used <= 0
		return n
	}
	const required = 1<<Key | 1<<Reward | 1<<Flags | 1<<Place | 1<<IDHigh | 1<<IDLow
	rows, present := uvarint(), uvarint()
	if short || rows > MaxSegmentRows || present&required != required {
		return nil, errSegment
	}
	for c := range r.Words {
		if present>>c&1 == 0 {
			continue
		}
		start := len(r.Words[c])
		r.Words[c] = slices.Grow(r.Words[c], int(rows))[:start+int(rows)]
		if data, err = readPacked(r.Words[c][start:], data); err != nil {
			return nil, err
		}
	}
	for range rows * column.Bit(present&tailsBit != 0) {
		size := uvarint()
		if short || size > uint64(len(data)) {
			return nil, errSegment
		}
		r.Tails.AppendBytes(data[:size])
		data = data[size:]
	}
	if len(data) < bitpack.PaddingInt64 {
		return nil, errSegment
	}
	return data[bitpack.PaddingInt64:], nil
}

func readPacked(words []uint64, data []byte) (rest []byte, err error) {
	if len(data) < 10 {
		return nil, errSegment
	}
	least, shift, width := binary.LittleEndian.Uint64(data), data[8]&63, uint(data[9])
	size := bitpack.ByteCount(width * uint(len(words)))
	switch data = data[10:]; {
	case width > 64 || size+bitpack.PaddingInt64 > len(data):
		return nil, errSegment
	case width == 0:
		column.Fill(words, least, len(words))
	case width == 64:
		copy(unsafecast.Slice[byte](words), data)
	default:
		bitpack.Unpack(words, data, width)
		for i, word := range words {
			words[i] = word<<shift + least
		}
	}
	return data[size:], nil
}
