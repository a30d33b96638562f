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
	blocks  [Fanout][]Block
	spreads []spread
	ranked  sync.Once
	loads   [Fanout]Load
}

// Load counts the rows in a bucket, and the runs that they come in.
type Load struct{ Rows, Runs int64 }

// spread is a block for each bucket, in one piece. That takes one allocation or write, and little memory to remember.
type spread struct {
	Block
	rank uint64
	ends *[Fanout]uint32
}

func (s *spread) partOf(bucket int) Block {
	var start uint32
	if bucket > 0 {
		start = s.ends[bucket-1]
	}
	return Block{pages: s.pages, offset: s.offset + int64(start), size: int(s.ends[bucket] - start)}
}

// Put adds a copy of data to a bucket.
func (b *Buckets) Put(bucket int, data []byte) error {
	block, err := b.Store.Put(data)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.blocks[bucket] = append(b.blocks[bucket], block)
	return err
}

// PutAll cuts data at ends, and adds a copy of each part, which has that load, to its bucket. Drain gives those of a lower rank first.
func (b *Buckets) PutAll(rank uint64, data []byte, ends [Fanout]uint32, loads *[Fanout]Load) error {
	block, err := b.Store.Put(data)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.spreads = append(b.spreads, spread{block, rank, &ends})
	for bucket, load := range loads {
		b.loads[bucket].Rows += load.Rows
		b.loads[bucket].Runs += load.Runs
	}
	return err
}

// Load adds up what PutAll has put in a bucket.
func (b *Buckets) Load(bucket int) Load { return b.loads[bucket] }

// Drain gives use each block of a bucket, once. Different buckets may be drained concurrently.
func (b *Buckets) Drain(bucket int, buffer *[]byte, use func(data []byte) error) error {
	b.ranked.Do(func() { slices.SortFunc(b.spreads, func(x, y spread) int { return cmp.Compare(x.rank, y.rank) }) })
	blocks := b.blocks[bucket]
	b.blocks[bucket] = nil
	for i := range blocks {
		data, err := b.Store.Take(&blocks[i], buffer)
		if err != nil {
			return err
		}
		if err := use(data); err != nil {
			return err
		}
	}
	for i := range b.spreads {
		part := b.spreads[i].partOf(bucket)
		if part.size == 0 {
			continue
		}
		data, err := b.Store.Get(part, buffer)
		if err != nil {
			return err
		}
		if err := use(data); err != nil {
			return err
		}
	}
	return nil
}

// Free frees what PutAll has put, once every bucket is drained.
func (b *Buckets) Free() {
	for i := range b.spreads {
		b.Store.free(&b.spreads[i].Block)
	}
	b.spreads = nil
}
