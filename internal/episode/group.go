package episode

import (
	"context"
	"math"
	"math/bits"
	"sync"

	"github.com/mcbatch/mcbatch/internal/spill"
)

// RowSize is the most memory, in bytes, that grouping and folding take for one row without extra columns.
const RowSize = 96

// TooLongError says that the rows of one id do not fit in memory.
type TooLongError struct {
	RowRef uint64
	Rows   int64
}

func (*TooLongError) Error() string { return "an episode is too long for the memory" }

// Grouper brings together the rows of each id in a bucket. Each goroutine has its own.
type Grouper struct {
	// Target is the most rows to group at once. A larger bucket is shuffled again.
	Target int
	// Limit is the most rows that one id may have.
	Limit int64
	// Assembler has the rules by which a bucket over that limit is thinned, and counts the rows that go.
	Assembler *Assembler
	// Scratch holds the buckets that a large one is divided into.
	Scratch *spill.Store
	// Oversize is shared by all groupers, so that only one at a time holds more than Target.
	Oversize *sync.Mutex

	batch    Batch
	arranger arranger
	segments Segments
	shuffler *Shuffler
	buffer   []byte
}

// Group empties a bucket into batches in which each id has one run.
func (g *Grouper) Group(ctx context.Context, buckets *spill.Buckets, bucket int, use func(*Batch) error) error {
	return g.group(ctx, buckets, bucket, 0, use)
}

func (g *Grouper) group(ctx context.Context, buckets *spill.Buckets, bucket, level int, use func(*Batch) error) error {
	const longRun = 1000
	load := buckets.Load(bucket)
	rows := load.Rows
	if rows == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	// Three rounds leave a long episode nearly alone in its bucket.
	// One of long runs is that already, and dividing it would gain nothing.
	if rows > int64(g.Target) && level < 2 && (rows > g.Limit || rows < longRun*load.Runs) {
		return g.divide(ctx, buckets, bucket, level, use)
	}
	if rows > int64(g.Target) {
		g.Oversize.Lock()
		defer g.Oversize.Unlock()
		defer func() { g.batch, g.arranger = Batch{}, arranger{} }()
	}
	g.batch.Reset()
	drain := g.load
	if rows > g.Limit {
		drain = g.loadThinned
	}
	if err := drain(buckets, bucket, rows); err != nil {
		return err
	}
	if g.batch.Len() == 0 {
		return nil
	}
	g.arranger.arrange(&g.batch, true, nil)
	return use(&g.batch)
}

// load drains a bucket of that many rows into the batch.
func (g *Grouper) load(buckets *spill.Buckets, bucket int, rows int64) error {
	b := &g.batch
	return buckets.Drain(bucket, &g.buffer, func(segment []byte) error {
		first := b.Len() == 0
		_, err := g.segments.Read(b, segment)
		if first { // which shows the columns that the rows have
			b.reserve(int(rows))
		}
		return err
	})
}

func (g *Grouper) divide(ctx context.Context, buckets *spill.Buckets, bucket, level int, use func(*Batch) error) error {
	smaller := &spill.Buckets{Store: g.Scratch}
	defer smaller.Free()
	if g.shuffler == nil {
		g.shuffler = NewShuffler(nil, g.Target/2+1)
	}
	g.shuffler.buckets = smaller
	g.shuffler.level = level + 1
	// At first, no more buckets than it takes: they keep segments large. An episode that is still too large gets all.
	g.shuffler.unused = 0
	if level == 0 {
		g.shuffler.unused = math.MaxUint8 >> bits.Len64(uint64(2*buckets.Load(bucket).Rows/int64(g.Target)))
	}
	err := buckets.Drain(bucket, &g.buffer, func(segment []byte) error {
		g.batch.Reset()
		if _, err := g.segments.Read(&g.batch, segment); err != nil {
			return err
		}
		return g.shuffler.AddRuns(&g.batch, 0, len(g.batch.IDs))
	})
	if err != nil {
		return err
	}
	if err := g.shuffler.Flush(); err != nil {
		return err
	}
	for part := range spill.Fanout {
		if err := g.group(ctx, smaller, part, level+1, use); err != nil {
			return err
		}
	}
	return nil
}
