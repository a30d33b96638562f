package spill

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// sampleSpacing is how many bytes of records lie between sampled keys, on average.
const sampleSpacing = 64 << 10

// Sorter sorts records, each a key and a value, by the bytes of the key.
// Goroutines add to it through Buffers of their own. Equal keys come in no set order.
type Sorter struct {
	store *Store
	mutex sync.Mutex
	runs  []run
	// writers seeds their sampling, so that the same job on one worker writes the same file.
	writers atomic.Uint64
}

// run is records in order.
type run struct {
	blocks []Block
	// samples are the keys at random places, at which a merge cuts slabs. Evenly spaced ones would bunch together when runs are alike.
	samples []string
}

// NewSorter returns a sorter that keeps its records in store.
func NewSorter(store *Store) *Sorter { return &Sorter{store: store} }

// Buffer gathers records, and hands them to its Sorter as a sorted run whenever it is full.
type Buffer struct {
	limit int
	slab  Slab
	out   *RunWriter
}

// Buffer returns a buffer that takes about size bytes.
func (s *Sorter) Buffer(size int) *Buffer { return &Buffer{limit: size, out: s.Run()} }

// Add adds a copy of a record.
func (b *Buffer) Add(key, value []byte) error {
	b.slab.add(key, value)
	if len(b.slab.data)+32*len(b.slab.entries) < b.limit {
		return nil
	}
	return b.Flush()
}

// Flush hands over what the buffer holds.
func (b *Buffer) Flush() error {
	if err := b.slab.Drain(b.out.Add); err != nil {
		return err
	}
	return b.out.Close()
}

// RunWriter adds records that are already in order.
type RunWriter struct {
	sorter *Sorter
	run    run
	block  []byte
	// last is where the last record starts in block.
	last int
	// untilSample is how many bytes may come before the next sample.
	untilSample int
	random      *rand.Rand
}

// Run starts a run.
func (s *Sorter) Run() *RunWriter {
	r := &RunWriter{sorter: s, random: rand.New(rand.NewPCG(s.writers.Add(1), 0))}
	r.untilSample = r.gap()
	return r
}

// gap is exponential, so that a short run gets its share of samples too.
func (r *RunWriter) gap() int { return int(r.random.ExpFloat64() * sampleSpacing) }

// Add adds a copy of a record, whose key must not be less than the last one's.
func (r *RunWriter) Add(key, value []byte) (err error) {
	size := len(key) + len(value) + 2
	r.untilSample -= size
	if r.untilSample < 0 {
		r.sample(key)
	}
	if len(r.block)+size > SlotSize {
		err = r.endBlock()
	}
	r.last = len(r.block)
	r.block = appendRecord(r.block, key, value)
	return err
}

// sample keeps of a long key only a little more than what it shares with the last one. A large record counts several times.
func (r *RunWriter) sample(key []byte) {
	shared := 0
	if len(r.block) > 0 {
		last, _, _ := cutRecord(r.block[r.last:])
		for shared < min(len(key), len(last)) && key[shared] == last[shared] {
			shared++
		}
	}
	prefix := string(key[:min(shared+64, len(key))])
	for r.untilSample < 0 {
		r.run.samples = append(r.run.samples, prefix)
		r.untilSample += r.gap()
	}
}

func (r *RunWriter) endBlock() error {
	if len(r.block) == 0 {
		return nil
	}
	block, err := r.sorter.store.Put(r.block)
	r.block = r.block[:0]
	r.run.blocks = append(r.run.blocks, block)
	return err
}

// Close hands the run to the sorter. Any more records start another.
func (r *RunWriter) Close() error {
	if err := r.endBlock(); err != nil || len(r.run.blocks) == 0 {
		return err
	}
	r.sorter.mutex.Lock()
	defer r.sorter.mutex.Unlock()
	r.sorter.runs = append(r.sorter.runs, r.run)
	r.run = run{}
	return nil
}
