package episode

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Shuffler sends rows to buckets by the hash of their id. Each goroutine has its own.
type Shuffler struct {
	buckets *spill.Buckets
	limit   int
	// level chooses the byte of the hash, so that a large bucket can be shuffled again.
	level int

	rows    Rows
	targets []int32
	spare   []uint64
	segment []byte
}

// NewShuffler returns a shuffler that buffers up to limit rows.
func NewShuffler(buckets *spill.Buckets, limit int) *Shuffler {
	s := &Shuffler{buckets: buckets, limit: min(limit, MaxSegmentRows/2)}
	s.rows.Reset()
	return s
}

// AddRuns adds runs [from, to) of a batch.
func (s *Shuffler) AddRuns(b *Batch, from, to int) error {
	for row, run, end := b.Start(from), from, b.Start(to); row < end; {
		stop := min(end, row+s.limit-s.rows.Len())
		start := s.rows.Len()
		s.rows.Append(&b.Rows, row, stop)
		high := slices.Grow(s.rows.Words[IDHigh], stop-row)[:s.rows.Len()]
		low := slices.Grow(s.rows.Words[IDLow], stop-row)[:s.rows.Len()]
		for at := start; row < stop; row, at = row+1, at+1 {
			high[at], low[at] = b.IDs[run].High, b.IDs[run].Low
			run += int(column.Bit(row+1 == int(b.Ends[run])))
		}
		s.rows.Words[IDHigh], s.rows.Words[IDLow] = high, low
		if err := s.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// AddRows adds rows that have their id columns.
func (s *Shuffler) AddRows(rows *Rows) error {
	for from := 0; from < rows.Len(); from += s.limit {
		s.rows.Append(rows, from, min(from+s.limit, rows.Len()))
		if err := s.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shuffler) flushIfFull() error {
	if s.rows.Len() < s.limit {
		return nil
	}
	return s.Flush()
}

// Flush sends the rows that are buffered.
func (s *Shuffler) Flush() error {
	s.targets = column.Resize(s.targets, s.rows.Len())
	for i := range s.targets {
		s.targets[i] = int32(uint8(s.rows.id(i).Hash() >> (56 - 8*s.level)))
	}
	var counts [spill.Fanout]int32
	ends := rank(s.targets, counts[:])
	for c := range s.rows.Words {
		permute(&s.rows.Words[c], &s.spare, s.targets)
	}
	permute(&s.rows.Tails.Words, &s.spare, s.targets)
	from := 0
	for bucket, end := range ends {
		if to := int(end); to > from {
			s.segment = AppendSegment(s.segment[:0], &s.rows, from, to)
			if err := s.buckets.Put(bucket, to-from, s.segment); err != nil {
				return err
			}
			from = to
		}
	}
	s.rows.Reset()
	return nil
}

// permute moves each word of a column to its target, by way of a spare column.
func permute(words, spare *[]uint64, targets []int32) {
	if len(*words) == 0 {
		return
	}
	moved := column.Resize(*spare, len(targets))
	for i, word := range (*words)[:len(targets)] {
		moved[targets[i]] = word
	}
	*words, *spare = moved, *words
}

// rank replaces each row's group with the row's place in a stable sort by
// group. It returns counts, which must be zeros, as the end of each group.
func rank(groups, counts []int32) (ends []int32) {
	for _, group := range groups {
		counts[group]++
	}
	var start int32
	for group, count := range counts {
		counts[group], start = start, start+count
	}
	for i, group := range groups {
		groups[i] = counts[group]
		counts[group]++
	}
	return counts
}
