package episode

import "github.com/mcbatch/mcbatch/internal/spill"

// Shuffler sends rows to buckets by the hash of their id. Each goroutine has its own.
type Shuffler struct {
	buckets *spill.Buckets
	limit   int
	// level chooses the byte of the hash, so that a large bucket can be shuffled again.
	level int
	// unused holds the bits of that byte to ignore, when fewer buckets will do.
	unused uint8
	// unjoined is the number of flushes that will not join the runs of an id.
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
	row, end := b.Start(from), b.Start(to)
	s.added += end - row
	for row < end {
		stop := min(end, row+s.limit-s.batch.Len())
		s.batch.appendRows(b, row, stop)
		row = stop
		if s.batch.Len() < s.limit {
			break
		}
		if err := s.Flush(); err != nil {
			return err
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
	b := &s.batch
	if b.Len() == 0 {
		return nil
	}
	defer b.Reset()
	// Drained in input order, the rows of an episode seldom need sorting.
	rank := b.Words[RowRef][0]
	var ends [spill.Fanout]uint32
	var loads [spill.Fanout]spill.Load
	s.data = s.data[:0]
	from := 0
	for bucket, end := range s.arrange() {
		to := int(end)
		if to > from {
			s.data = s.segments.Append(s.data, b, from, to)
			loads[bucket] = spill.Load{Rows: int64(b.Start(to) - b.Start(from)), Runs: int64(to - from)}
		}
		ends[bucket] = uint32(len(s.data))
		from = to
	}
	return s.buckets.PutAll(rank, s.data, ends, &loads)
}

// arrange sorts the buffered runs by bucket, and returns where each bucket's runs end.
// It joins the runs of each id first, unless that has lately removed under a quarter of them.
func (s *Shuffler) arrange() [spill.Fanout]int32 {
	b := &s.batch
	runs := len(b.IDs)
	join := s.unjoined == 0
	ends := s.arranger.arrange(b, join, s.bucketOf)
	switch {
	case !join:
		s.unjoined--
	case 4*len(b.IDs) > 3*runs && b.Len() == s.limit:
		s.unjoined = 16
	}
	return ends
}

func (s *Shuffler) bucketOf(id ID) uint8 { return uint8(id.Hash()>>(56-8*s.level)) &^ s.unused }
