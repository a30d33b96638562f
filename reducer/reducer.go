package reducer

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"

	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Reducer merges the tables of all workers, and those of earlier results.
//
// A worker's Table is a cache. What it lets go of lands in buckets by key. At
// the end a Combiner adds up each bucket, small enough to stay in the cache,
// and sorts it; Each then merges the sorted runs.
type Reducer struct {
	appendKey func(dst []byte, code uint64) []byte
	// memory is about what one Table or Combiner may take.
	memory  int
	buckets spill.Buckets
	sorter  *spill.Sorter
}

// New returns a reducer whose keys come as codes, and sort as the bytes that appendKey gives for them.
// Only Combiners call that.
func New(store *spill.Store, memory int, appendKey func(dst []byte, code uint64) []byte) *Reducer {
	return &Reducer{appendKey: appendKey, memory: memory, buckets: spill.Buckets{Store: store}, sorter: spill.NewSorter(store)}
}

// evictions buffers stats on their way to the buckets.
type evictions struct {
	buckets *spill.Buckets
	staged  [spill.Fanout][]byte
	err     error
}

const (
	evictionBlockSize = 16 << 10
	// keySize is about what a key takes in an index and a cell.
	keySize = 72
	// singleSize is the length of a code and the short form of one visit.
	singleSize = 8 + 1 + 8
)

// bucketOf keeps neighbouring codes together, as their keys lie together in memory.
func bucketOf(code uint64) uint8 { return uint8(index.Mix(code>>8) >> 32) }

func (e *evictions) add(code uint64, s *Stats) {
	bucket := bucketOf(code)
	e.stage(bucket, s.appendTo(binary.LittleEndian.AppendUint64(e.staged[bucket], code)))
}

// addSingle is add for one visit.
func (e *evictions) addSingle(code uint64, g float64) {
	bucket := bucketOf(code)
	e.stage(bucket, appendShort(binary.LittleEndian.AppendUint64(e.staged[bucket], code), 1, g))
}

func (e *evictions) stage(bucket uint8, staged []byte) {
	if e.staged[bucket] = staged; len(staged) > evictionBlockSize-2*statsSize {
		e.send(int(bucket))
	}
}

func (e *evictions) send(bucket int) {
	if len(e.staged[bucket]) > 0 && e.err == nil {
		e.err = e.buckets.Put(bucket, e.staged[bucket])
	}
	e.staged[bucket] = e.staged[bucket][:0]
}

// Combiner adds up buckets. Each goroutine has its own.
type Combiner struct {
	reducer *Reducer
	sorted  *spill.Buffer
	index   index.Words
	sheet   sheet
	codes   []uint64
	slots   []int32
	returns []float64

	key, value, buffer []byte
}

// NewCombiner returns a combiner, for use once every Table is flushed.
func (r *Reducer) NewCombiner() *Combiner {
	return &Combiner{reducer: r, sorted: r.sorter.Buffer(r.memory / 2)}
}

// Combine adds up one of the spill.Fanout buckets.
func (c *Combiner) Combine(bucket int) error {
	err := c.reducer.buckets.Drain(bucket, &c.buffer, func(data []byte) error {
		c.add(data)
		// The tables are gone by now, so a combiner may take their memory too.
		if keySize*len(c.index.Keys)+statsSize*len(c.sheet.totals) < 3*c.reducer.memory/2 {
			return nil
		}
		return c.emit()
	})
	if err != nil {
		return err
	}
	return c.emit()
}

// add looks up all single visits before it touches their cells, so that the cache misses overlap.
func (c *Combiner) add(data []byte) {
	var stats Stats
	c.codes, c.returns = c.codes[:0], c.returns[:0]
	for len(data) > 0 {
		code := binary.LittleEndian.Uint64(data)
		if data[8] == 1 {
			c.codes, c.returns = append(c.codes, code), append(c.returns, math.Float64frombits(binary.LittleEndian.Uint64(data[9:])))
			data = data[singleSize:]
			continue
		}
		data = stats.read(data[8:])
		c.sheet.total(uint64(c.index.Add(code))).Merge(&stats)
	}
	c.slots = c.index.AddAll(c.slots, c.codes)
	cells := grow(&c.sheet.cells, len(c.index.Keys))
	for i, slot := range c.slots {
		c.codes[i], cells[slot].y = uint64(slot), 0
	}
	for i, slot := range c.codes {
		cells[slot].y = c.returns[i]
		c.sheet.addFirstVisits(c.codes[i : i+1])
	}
}

func (c *Combiner) emit() error {
	if len(c.index.Keys) == 0 {
		return nil
	}
	var stats Stats
	for slot, code := range c.index.Keys {
		c.sheet.take(slot, &stats)
		c.key, c.value = c.reducer.appendKey(c.key[:0], code), stats.appendTo(c.value[:0])
		if err := c.sorted.Add(c.key, c.value); err != nil {
			return err
		}
	}
	c.index.Reset()
	c.sheet.totals = c.sheet.totals[:0]
	return nil
}

// Close ends the combiner's work.
func (c *Combiner) Close() error { return c.sorted.Flush() }

// Run takes a table that is already sorted by key.
type Run struct {
	*spill.RunWriter
	value []byte
}

// NewRun starts a run. It counts once it is closed.
func (r *Reducer) NewRun() *Run { return &Run{RunWriter: r.sorter.Run()} }

// Add adds a row.
func (r *Run) Add(key []byte, s *Stats) error {
	r.value = s.appendTo(r.value[:0])
	return r.RunWriter.Add(key, r.value)
}

// Each gives use every key once, in order. The arguments are valid only during that call.
// It may be called again, but not concurrently.
func (r *Reducer) Each(ctx context.Context, use func(key []byte, s *Stats) error) error {
	var current []byte
	var total, next Stats
	err := r.sorter.Each(ctx, func(key, value []byte) error {
		if total.Episodes > 0 {
			if bytes.Equal(key, current) {
				next.read(value)
				total.Merge(&next)
				return nil
			}
			if err := use(current, &total); err != nil {
				return err
			}
		}
		current = append(current[:0], key...)
		total.read(value)
		return nil
	})
	if err != nil || total.Episodes == 0 {
		return err
	}
	return use(current, &total)
}
