package spill

import (
	"cmp"
	"slices"
	"sync"
)

// Fanout is the number of buckets that data is spread over. With it, a bucket
// of a log of tens of millions of rows fits in the processor's cache.
const Fanout = 256

// Buckets holds blocks by the hash of what is in them. Puts are safe for
// concurrent use, and must all be done before the first call of Load or Drain.
type Buckets struct {
	Store   *Store
	mutex   sync.Mutex
	blocks  [Fanout][]rankedBlock
	spreads []spread
	loads   [Fanout]Load
}

// Load counts the rows in a bucket, and the runs that they come in.
type Load struct{ Rows, Runs int64 }

type rankedBlock struct {
	Block
	rank uint64
}

// spread is a block for each bucket, on disk in one piece. That takes one write, and a tenth of the memory to remember.
type spread struct {
	rankedBlock
	ends *[Fanout]uint32
}

// Put adds a copy of data to a bucket.
func (b *Buckets) Put(bucket int, data []byte) error {
	block, err := b.Store.Put(data)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.blocks[bucket] = append(b.blocks[bucket], rankedBlock{Block: block})
	return err
}

// PutAll cuts data at ends, and adds a copy of each part, which has that load, to its bucket. Drain goes by rank.
func (b *Buckets) PutAll(rank uint64, data []byte, ends [Fanout]uint32, loads *[Fanout]Load) (err error) {
	var blocks [Fanout]Block
	var whole Block
	if b.Store.reserve(len(data)) {
		for bucket := range blocks {
			from, to := bounds(&ends, bucket)
			blocks[bucket] = inMemory(data[from:to])
		}
	} else if whole, err = b.Store.write(data); err != nil {
		return err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if whole.size > 0 {
		b.spreads = append(b.spreads, spread{rankedBlock{whole, rank}, &ends})
	}
	for bucket, block := range &blocks {
		if block.size > 0 {
			b.blocks[bucket] = append(b.blocks[bucket], rankedBlock{block, rank})
		}
		b.loads[bucket] = Load{b.loads[bucket].Rows + loads[bucket].Rows, b.loads[bucket].Runs + loads[bucket].Runs}
	}
	return nil
}

func bounds(ends *[Fanout]uint32, bucket int) (from, to int) {
	if bucket > 0 {
		from = int(ends[bucket-1])
	}
	return from, int(ends[bucket])
}

// Load adds up what PutAll has put in a bucket.
func (b *Buckets) Load(bucket int) Load { return b.loads[bucket] }

// Drain gives use each block of a bucket, and frees it. Different buckets may be drained concurrently.
func (b *Buckets) Drain(bucket int, buffer *[]byte, use func(data []byte) error) error {
	blocks := b.blocks[bucket]
	b.blocks[bucket] = nil
	for _, s := range b.spreads {
		if from, to := bounds(s.ends, bucket); from < to {
			blocks = append(blocks, rankedBlock{Block{offset: s.offset + int64(from), size: to - from}, s.rank})
		}
	}
	slices.SortFunc(blocks, func(x, y rankedBlock) int { return cmp.Compare(x.rank, y.rank) })
	for i := range blocks {
		data, err := b.Store.Take(&blocks[i].Block, buffer)
		if err == nil {
			err = use(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
