package episode

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A segment is runs of rows as bytes, for the shuffle and for a result's open
// steps. Each column is stored as offsets from a base, in only the
// bits that vary. docs/format.md has the layout.

const (
	// MaxSegmentRows bounds a segment, whose constant columns take no room.
	MaxSegmentRows = 1 << 20
	// These follow the bits of the columns in a segment's mask. Results store them.
	orderKeysBit = 1 << 7
	extraBit     = 1 << 8
	// MaxExtra bounds the extra columns of a segment.
	MaxExtra = 1 << 13
	required = 1<<Key | 1<<Reward | 1<<Flags | 1<<RowRef
	// padding lets bitpack read in wide loads.
	padding = bitpack.PaddingInt64
)

var errSegment = errors.New("a segment of steps is malformed")

// Segments has the buffers for writing and reading segments.
type Segments struct {
	high, low, lengths, offsets []uint64
	data                        []byte
	short                       bool
}

// Append adds runs [from, to) of a batch to dst.
func (s *Segments) Append(dst []byte, b *Batch, from, to int) []byte {
	first, end := b.Start(from), b.Start(to)
	present := column.Bit(b.OrderKeys.Len() > 0) * orderKeysBit
	for c, words := range &b.Words {
		present |= column.Bit(len(words) > 0) << c
	}
	s.high = s.high[:0]
	s.low = s.low[:0]
	s.lengths = s.lengths[:0]
	for run := from; run < to; run++ {
		s.high = append(s.high, b.IDs[run].High)
		s.low = append(s.low, b.IDs[run].Low)
		s.lengths = append(s.lengths, uint64(b.Start(run+1)-b.Start(run)))
	}
	present |= column.Bit(len(b.Extra) > 0) * extraBit
	dst = binary.AppendUvarint(dst, uint64(to-from))
	dst = binary.AppendUvarint(dst, present)
	if len(b.Extra) > 0 {
		dst = binary.AppendUvarint(dst, uint64(len(b.Extra)))
	}
	dst = s.pack(s.pack(s.pack(dst, s.high), s.low), s.lengths)
	for c := range b.width() {
		if words := *b.column(c); len(words) > 0 {
			dst = s.pack(dst, words[first:end])
		}
	}
	for i := first; i < end && present&orderKeysBit != 0; i++ {
		tail := b.OrderKeys.Bytes(i)
		dst = append(binary.AppendUvarint(dst, uint64(len(tail))), tail...)
	}
	return append(dst, make([]byte, padding)...)
}

// Two widths are special: words as they are, and a list of the places and words that are not zero.
const rawWidth, sparseWidth = 64, 255

// variation returns the bits in which the words differ.
func variation(words []uint64) uint64 {
	var some, all uint64 = 0, math.MaxUint64
	blocks, rest := column.Blocks(words)
	for i := range blocks {
		b := &blocks[i]
		some |= b[0] | b[1] | b[2] | b[3] | b[4] | b[5] | b[6] | b[7]
		all &= b[0] & b[1] & b[2] & b[3] & b[4] & b[5] & b[6] & b[7]
	}
	for _, word := range rest {
		some, all = some|word, all&word
	}
	return some ^ all
}

// packSparse lists the words that are not zero, unless there are more than limit.
func (s *Segments) packSparse(dst []byte, words []uint64, limit int) (_ []byte, fits bool) {
	s.offsets = s.offsets[:0]
	for i, word := range words {
		if word != 0 {
			s.offsets = append(s.offsets, uint64(i))
			if len(s.offsets) > limit {
				return nil, false
			}
		}
	}
	dst = binary.AppendUvarint(append(dst, sparseWidth), uint64(len(s.offsets)))
	for _, i := range s.offsets {
		dst = binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, i), words[i])
	}
	return dst, true
}

func (s *Segments) pack(dst []byte, words []uint64) []byte {
	varying := variation(words)
	shift := bits.TrailingZeros64(varying) & 63
	width := bits.Len64(varying >> shift)
	least := words[0] &^ ((1<<width - 1) << shift)
	// Rewards are often mostly zero.
	if width > 32 && (words[0] == 0 || words[len(words)-1] == 0) {
		if sparse, fits := s.packSparse(dst, words, width*len(words)/100); fits {
			return sparse
		}
	}
	if width > 56 {
		return append(append(dst, rawWidth), unsafecast.Slice[byte](words)...)
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(width), byte(shift)), least)
	if width == 0 {
		return dst
	}
	s.offsets = column.Resize(s.offsets, len(words))
	for i, word := range words {
		s.offsets[i] = (word - least) >> (shift & 63)
	}
	size := bitpack.ByteCount(uint(width * len(words)))
	dst = slices.Grow(dst, size+padding)
	bitpack.Pack(dst[len(dst):cap(dst)], s.offsets, uint(width))
	return dst[:len(dst)+size]
}

// Read adds to a batch the runs of the segment that starts data, and returns what follows it.
func (s *Segments) Read(b *Batch, data []byte) (rest []byte, err error) {
	s.data, s.short = data, false
	runs, present := s.uvarint(), s.uvarint()
	var extra uint64
	if present&extraBit != 0 {
		extra = s.uvarint()
	}
	if s.short || runs > MaxSegmentRows || present&required != required || extra > MaxExtra {
		return nil, errSegment
	}
	s.high, s.low, s.lengths = s.unpack(s.high[:0], runs), s.unpack(s.low[:0], runs), s.unpack(s.lengths[:0], runs)
	var rows uint64
	for run, length := range s.lengths {
		rows += length
		if s.short || length == 0 || length > MaxSegmentRows || rows > MaxSegmentRows {
			return nil, errSegment
		}
		b.IDs, b.Ends = append(b.IDs, ID{s.high[run], s.low[run]}), append(b.Ends, int32(b.Len()+int(rows)))
	}
	for c := range b.Words {
		if present>>c&1 != 0 {
			b.Words[c] = s.unpack(b.Words[c], rows)
		}
	}
	b.Extra = column.Grow(&b.Extra, int(extra))[:extra]
	for c := 0; c < len(b.Extra) && !s.short; c++ {
		b.Extra[c] = s.unpack(b.Extra[c], rows)
	}
	for i := uint64(0); i < rows && present&orderKeysBit != 0 && !s.short; i++ {
		b.OrderKeys.AppendBytes(s.next(s.uvarint()))
	}
	if s.short || len(s.data) < padding {
		return nil, errSegment
	}
	return s.data[padding:], nil
}

func (s *Segments) uvarint() uint64 {
	n, used := binary.Uvarint(s.data)
	s.data = s.data[max(used, 0):]
	s.short = s.short || used <= 0
	return n
}

// next returns the next n bytes, or nil if they do not come before the padding.
func (s *Segments) next(n uint64) []byte {
	s.short = s.short || n > uint64(len(s.data)) || int(n)+padding > len(s.data)
	if s.short {
		return nil
	}
	defer func() { s.data = s.data[n:] }()
	return s.data[:n]
}

// unpack appends n words. They mean nothing if the data turns out short.
func (s *Segments) unpack(all []uint64, n uint64) []uint64 {
	all = column.Room(all, int(n))[:len(all)+int(n)]
	words, width := all[len(all)-int(n):], s.next(1)
	switch {
	case s.short:
	case width[0] == rawWidth:
		copy(unsafecast.Slice[byte](words), s.next(8*n))
	case width[0] == sparseWidth:
		clear(words)
		for count := s.uvarint(); count > 0 && !s.short; count-- {
			at, word := s.uvarint(), s.next(8)
			s.short = s.short || at >= n
			if !s.short {
				words[at] = binary.LittleEndian.Uint64(word)
			}
		}
	default:
		head, packed := s.next(9), s.next((n*uint64(width[0])+7)/8)
		s.short = s.short || width[0] > rawWidth
		if s.short {
			break
		}
		shift := head[0] & 63
		least := binary.LittleEndian.Uint64(head[1:])
		if width[0] == 0 {
			column.Fill(words, least, len(words))
			break
		}
		bitpack.Unpack(words, packed, uint(width[0]))
		for i, word := range words {
			words[i] = word<<shift + least
		}
	}
	return all
}
