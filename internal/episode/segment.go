package episode

import (
	"encoding/binary"
	"errors"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A segment is runs of rows as bytes, for the shuffle and for a result's open
// steps. docs/format.md has the layout.

const (
	// MaxSegmentRows bounds a segment, whose constant columns take no room.
	MaxSegmentRows = 1 << 20
	// These follow the bits of the columns in a segment's mask. Results store them.
	orderKeysBit = 1 << 7
	extraBit     = 1 << 8
	// MaxExtra bounds the extra columns of a segment.
	MaxExtra = 1 << 13
	required = 1<<Key | 1<<Reward | 1<<Flags | 1<<RowRef
)

var errSegment = errors.New("a segment of steps is malformed")

// Segments has the buffers for writing and reading segments.
type Segments struct {
	packer
	// These describe the runs: the halves of their ids, and their rows.
	high, low, lengths []uint64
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
	dst = s.pack(dst, s.high)
	dst = s.pack(dst, s.low)
	dst = s.pack(dst, s.lengths)
	for c := range b.width() {
		if words := *b.column(c); len(words) > 0 {
			dst = s.pack(dst, words[first:end])
		}
	}
	for i := first; i < end && present&orderKeysBit != 0; i++ {
		key := b.OrderKeys.Bytes(i)
		dst = binary.AppendUvarint(dst, uint64(len(key)))
		dst = append(dst, key...)
	}
	return append(dst, make([]byte, padding)...)
}

// Read adds to a batch the runs of the segment that starts data, and returns what follows it.
func (s *Segments) Read(b *Batch, data []byte) (rest []byte, err error) {
	s.data = data
	s.short = false
	runs := s.uvarint()
	present := s.uvarint()
	var extra uint64
	if present&extraBit != 0 {
		extra = s.uvarint()
	}
	if s.short || runs > MaxSegmentRows || present&required != required || extra > MaxExtra {
		return nil, errSegment
	}
	s.high = s.unpack(s.high[:0], runs)
	s.low = s.unpack(s.low[:0], runs)
	s.lengths = s.unpack(s.lengths[:0], runs)
	var rows uint64
	for run, length := range s.lengths {
		rows += length
		if s.short || length == 0 || length > MaxSegmentRows || rows > MaxSegmentRows {
			return nil, errSegment
		}
		b.IDs = append(b.IDs, ID{s.high[run], s.low[run]})
		b.Ends = append(b.Ends, int32(b.Len()+int(rows)))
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
