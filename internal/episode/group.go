package episode

import (
	"context"
	"math/bits"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// RowSize is the most memory, in bytes, that grouping and folding take for one row.
const RowSize = 96

// TooLongError says that the rows of one id do not fit in memory.
type TooLongError struct {
	Place uint64
	Rows  int64
}

func (*TooLongError) Error() string { return "an episode is too long for the memory" }

// Grouper brings together the rows of each id in a bucket. Each goroutine has its own.
type Grouper struct {
	// Target is the most rows to group at once. A larger bucket is shuffled again.
	Target int
	// Limit is the most rows that one id may have.
	Limit int64
	// Oversize is shared by all groupers, so that only one at a time holds more than Target.
	Oversize *sync.Mutex

	batch  Batch
	groups []int32
	slots  []int32
	spare  []uint64
	buffer []byte
}

// Group empties a bucket into batches in which each id has one run.
func (g *Grouper) Group(ctx context.Context, buckets *spill.Buckets, bucket int, use func(*Batch) error) error {
	return g.group(ctx, buckets, bucket, 0, use)
}

func (g *Grouper) group(ctx context.Context, buckets *spill.Buckets, bucket, level int, use func(*Batch) error) error {
	rows := buckets.Items(bucket)
	if rows == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	// Three bytes of the hash leave a long episode nearly alone in its bucket.
	if rows > int64(g.Target) && level < 2 {
		return g.divide(ctx, buckets, bucket, level, use)
	}
	if rows > int64(g.Target) {
		g.Oversize.Lock()
		defer g.Oversize.Unlock()
		defer func() { g.batch, g.groups, g.spare = Batch{}, nil, nil }()
	}
	b := &g.batch
	b.Reset()
	err := buckets.Drain(bucket, &g.buffer, func(segment []byte) error {
		first := b.Len() == 0
		if _, err := b.ReadSegment(segment); err != nil || !first {
			return err
		}
		if rows > g.Limit {
			return &TooLongError{b.Words[Place][0], rows}
		}
		for c, words := range &b.Words {
			if len(words) > 0 && int64(cap(words)) < rows {
				b.Words[c] = append(column.Resize[uint64](nil, int(rows))[:0], words...)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	g.arrange()
	return use(b)
}

func (g *Grouper) divide(ctx context.Context, buckets *spill.Buckets, bucket, level int, use func(*Batch) error) error {
	smaller := &spill.Buckets{Store: buckets.Store}
	shuffler := NewShuffler(smaller, g.Target/2+1)
	shuffler.level = level + 1
	err := buckets.Drain(bucket, &g.buffer, func(segment []byte) error {
		if _, err := shuffler.rows.ReadSegment(segment); err != nil {
			return err
		}
		return shuffler.flushIfFull()
	})
	if err == nil {
		err = shuffler.Flush()
	}
	for i := 0; err == nil && i < spill.Fanout; i++ {
		err = g.group(ctx, smaller, i, level+1, use)
	}
	return err
}

// arrange turns the id columns into runs.
func (g *Grouper) arrange() {
	b := &g.batch
	g.number()
	b.Words[IDHigh], b.Words[IDLow] = b.Words[IDHigh][:0], b.Words[IDLow][:0]
	b.Ends = rank(g.groups, column.Fill(b.Ends, 0, len(b.IDs)))
	for c := 0; c < IDHigh && len(b.IDs) > 1; c++ {
		permute(&b.Words[c], &g.spare, g.groups)
	}
	permute(&b.Tails.Words, &g.spare, g.groups)
}

// number lists the distinct ids, and finds each row's place among them.
func (g *Grouper) number() {
	b := &g.batch
	g.groups = column.Resize(g.groups, b.Len())
	b.IDs = b.IDs[:0]
	g.slots = column.Fill(g.slots, 0, 1<<bits.Len(uint(min(b.Len(), 1<<15))))
	for i := range g.groups {
		id := b.id(i)
		slot := g.slot(id)
		if *slot == 0 {
			b.IDs = append(b.IDs, id)
			*slot = int32(len(b.IDs))
		}
		if g.groups[i] = *slot - 1; 2*len(b.IDs) > len(g.slots) {
			g.slots = column.Fill(g.slots, 0, 4*len(g.slots))
			for n, id := range b.IDs {
				*g.slot(id) = int32(n + 1)
			}
		}
	}
}

// slot finds an id by the middle of its hash, as the top is the same in a whole bucket.
func (g *Grouper) slot(id ID) *int32 {
	for at := int(id.Hash() >> 12); ; at++ {
		if slot := &g.slots[at&(len(g.slots)-1)]; *slot == 0 || g.batch.IDs[*slot-1] == id {
			return slot
		}
	}
}
