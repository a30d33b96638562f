// Package rowsort sorts rows of words by their first column, a position in a known range, in bounded memory.
//
// It compares nothing: rows are dealt into buckets by range, and a bucket that fits in memory is sorted by counting.
package rowsort

import (
	"context"
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Sorter holds rows whose positions lie in a range.
type Sorter struct {
	buckets spill.Buckets
	// width is the number of columns, and limit the most rows to sort at once.
	width, limit int
	// A bucket has 1<<shift positions, counted from first.
	first uint64
	shift int
}

// New returns a sorter for positions below span.
func New(store *spill.Store, width, limit int, span uint64) *Sorter {
	shift := bits.Len64((max(span, 1) - 1) / spill.Fanout)
	return &Sorter{buckets: spill.Buckets{Store: store}, width: width, limit: limit, shift: shift}
}

// Buffers is the memory of one goroutine. The zero value is ready to use.
type Buffers struct {
	segments      episode.Segments
	data, block   []byte
	ends, targets []int32
	spare         []uint64
}

// arrange sorts the rows stably by (position-first)>>shift, which is below groups, and returns where each group ends.
func (b *Buffers) arrange(columns [][]uint64, first uint64, shift, groups int) []int32 {
	b.ends = column.Fill(b.ends, 0, groups)
	b.targets = column.Resize(b.targets, len(columns[0]))
	ends, targets := b.ends, b.targets
	for row, position := range columns[0] {
		targets[row] = int32((position - first) >> (shift & 63))
		ends[targets[row]]++
	}
	var start int32
	for group, count := range ends {
		ends[group] = start
		start += count
	}
	var moves int32 // zero if the rows are in order already
	for row, group := range targets {
		targets[row] = ends[group]
		moves |= ends[group] ^ int32(row)
		ends[group]++
	}
	for c := 0; c < len(columns) && moves != 0; c++ {
		moved := column.Resize(b.spare, len(targets))
		column.Scatter(moved, columns[c], targets)
		columns[c], b.spare = moved, columns[c]
	}
	return ends
}

// Add adds a copy of the rows, and leaves the columns in another order. It is safe for concurrent use.
// Rows with one position come out by rank, and then in the order in which they were given.
func (s *Sorter) Add(b *Buffers, rank uint64, columns [][]uint64) error {
	var ends [spill.Fanout]uint32
	var loads [spill.Fanout]spill.Load
	b.data = b.data[:0]
	from := 0
	for bucket, end := range b.arrange(columns, s.first, s.shift, spill.Fanout) {
		to := int(end)
		if to > from {
			b.data = b.segments.AppendColumns(b.data, columns, from, to)
			loads[bucket].Rows = int64(to - from)
			from = to
		}
		ends[bucket] = uint32(len(b.data))
	}
	return s.buckets.PutAll(rank, b.data, ends, &loads)
}

// Each gives use all rows in order, in batches that are valid only during the call. It may be called again.
func (s *Sorter) Each(ctx context.Context, use func(columns [][]uint64) error) error {
	return s.each(ctx, new(Buffers), make([][]uint64, s.width), use)
}

func (s *Sorter) each(ctx context.Context, b *Buffers, columns [][]uint64, use func([][]uint64) error) error {
	for bucket := range spill.Fanout {
		if err := s.sortBucket(ctx, b, bucket, columns, use); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) sortBucket(ctx context.Context, b *Buffers, bucket int, columns [][]uint64, use func([][]uint64) error) error {
	rows := s.buckets.Load(bucket).Rows
	switch {
	case rows == 0 || ctx.Err() != nil:
		return ctx.Err()
	case s.shift == 0: // the rows of one position are in order already
		return s.read(b, bucket, columns, use)
	case rows > int64(s.limit) || 1<<s.shift > s.limit:
		return s.divide(ctx, b, bucket, columns, use)
	}
	return s.read(b, bucket, columns, func(columns [][]uint64) error {
		b.arrange(columns, s.start(bucket), 0, 1<<s.shift)
		return use(columns)
	})
}

func (s *Sorter) start(bucket int) uint64 { return s.first + uint64(bucket)<<s.shift }

// read gives use the rows of a bucket whenever there are more than the limit, and at the end.
func (s *Sorter) read(b *Buffers, bucket int, columns [][]uint64, use func([][]uint64) error) error {
	flush := func() error {
		if len(columns[0]) == 0 {
			return nil
		}
		defer Truncate(columns)
		return use(columns)
	}
	err := s.buckets.Drain(bucket, &b.block, func(data []byte) error {
		err := b.segments.ReadColumns(columns, data)
		if err != nil || len(columns[0]) <= s.limit {
			return err
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// divide sorts a bucket that is too large with a sorter of its own.
func (s *Sorter) divide(ctx context.Context, b *Buffers, bucket int, columns [][]uint64, use func([][]uint64) error) error {
	inner := New(s.buckets.Store, s.width, s.limit, 1<<s.shift)
	inner.first = s.start(bucket)
	defer inner.buckets.Free()
	var rank uint64
	err := s.read(b, bucket, columns, func(columns [][]uint64) error {
		rank++
		return inner.Add(b, rank, columns)
	})
	if err != nil {
		return err
	}
	return inner.each(ctx, b, columns, use)
}

// Truncate removes all rows of the columns, and keeps their memory.
func Truncate(columns [][]uint64) {
	for c := range columns {
		columns[c] = columns[c][:0]
	}
}
