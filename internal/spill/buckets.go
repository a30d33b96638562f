package spill

import (
	"cmp"
	"slices"
	"sync"
)

// Fanout is the number of buckets that data is spread over. With it, a bucket
// of a log of tens of millions of rows fits in the processor's cache.
const Fanout = 256

// Buckets holds blocks by the hash of what is in them. Put is safe for concurrent use.
type Buckets struct {
	Store  *Store
	mutex  sync.Mutex
	blocks [Fanout][]rankedBlock
	loads  [Fanout]Load
}

// Load counts the rows in a bucket, and the runs that they come in.
type Load struct{ Rows, Runs int64 }

type rankedBlock struct {
	Block
	rank uint64
}

// Put adds a copy of data, which holds that load, to a bucket. Drain goes by rank.
func (b *Buckets) Put(bucket int, rank uint64, load Load, data []byte) error {
	block, err := b.Store.Put(data)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.blocks[bucket] = append(b.blocks[bucket], rankedBlock{block, rank})
	b.loads[bucket] = Load{b.loads[bucket].Rows + load.Rows, b.loads[bucket].Runs + load.Runs}
	return err
}

// Load adds up what has been put in a bucket. Call it once all puts are done.
func (b *Buckets) Load(bucket int) Load { return b.loads[bucket] }

// Drain gives use each block of a bucket, and frees it. Call it once all puts are done.
func (b *Buckets) Drain(bucket int, buffer *[]byte, use func(data []byte) error) error {
	slices.SortFunc(b.blocks[bucket], func(x, y rankedBlock) int { return cmp.Compare(x.rank, y.rank) })
	for i := range b.blocks[bucket] {
		data, err := b.Store.Take(&b.blocks[bucket][i].Block, buffer)
		if err == nil {
			err = use(data)
		}
		if err != nil {
			return err
		}
	}
	b.blocks[bucket] = nil
	return nil
}
