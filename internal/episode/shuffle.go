package episode

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/spill"
)

// Shuffler sends rows to buckets by the hash of their id. Each goroutine has its own.
type Shuffler struct {
	buckets *spill.Buckets
	limit   int
	// level chooses the byte of the hash, so that a large bucket can be shuffled again.
	level int
	// unused holds the bits of that byte to ignore, when fewer buckets will do.
	unused uint8
	// unjoined counts down flushes that do not look for runs of one id, as the last full one that did found few.
	unjoined int
	// added counts the rows since the last break.
	added int

	batch    Batch
	arranger arranger
	segments Segments
	data     []byte
}

// NewShuffler returns a shuffler that buffers up to limit rows.
func NewShuffler(buckets *spill.Buckets, limit int) *Shuffler {
	// Far from any power of two. Rows of 256 environments in turn would else go to places 4 KiB apart, which all share one set of the cache.
	limit = min(limit, MaxSegmentRows/2)
	s := &Shuffler{buckets: buckets, limit: limit - limit*73/1000}
	s.batch.Reset()
	return s
}

// AddRuns adds runs [from, to) of a batch.
func (s *Shuffler) AddRuns(b *Batch, from, to int) error {
	own := &s.batch
	s.added += b.Start(to) - b.Start(from)
	for row, end := b.Start(from), b.Start(to); row < end; {
		stop := min(end, row+s.limit-own.Len())
		offset := int32(own.Len() - row)
		own.Append(&b.Rows, row, stop)
		last, _ := slices.BinarySearch(b.Ends, int32(stop))
		known := len(own.Ends)
		own.IDs = append(own.IDs, b.IDs[from:last+1]...)
		own.Ends = append(own.Ends, b.Ends[from:last+1]...)
		for i, end := range own.Ends[known:] {
			own.Ends[known+i] = min(end, int32(stop)) + offset
		}
		from = last + 1
		row = stop
		if b.Start(from) > stop { // the last run goes on
			from--
		}
		if own.Len() == s.limit {
			if err := s.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Break says that the next rows do not follow the last. It keeps them apart if that costs little.
func (s *Shuffler) Break() error {
	few := s.added < s.limit/8
	s.added = 0
	if few {
		return nil
	}
	return s.Flush()
}

// Flush sends the rows that are buffered.
func (s *Shuffler) Flush() error {
	b, from := &s.batch, 0
	if b.Len() == 0 {
		return nil
	}
	defer b.Reset()
	// Drained in input order, the rows of an episode seldom need sorting.
	rank := b.Words[RowRef][0]
	var ends [spill.Fanout]uint32
	var loads [spill.Fanout]spill.Load
	s.data = s.data[:0]
	runs, join := len(b.IDs), s.unjoined == 0
	for bucket, end := range s.arranger.arrange(b, join, func(id ID) uint8 { return uint8(id.Hash()>>(56-8*s.level)) &^ s.unused }) {
		if to := int(end); to > from {
			s.data = s.segments.Append(s.data, b, from, to)
			loads[bucket] = spill.Load{Rows: int64(b.Start(to) - b.Start(from)), Runs: int64(to - from)}
			from = to
		}
		ends[bucket] = uint32(len(s.data))
	}
	s.unjoined = max(s.unjoined-1, 0)
	if join && 4*len(b.IDs) > 3*runs && b.Len() == s.limit {
		s.unjoined = 16
	}
	return s.buckets.PutAll(rank, s.data, ends, &loads)
}
