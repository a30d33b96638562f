package reducer

import (
	"bytes"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/spill"
)

// Reducer merges the tables of all workers, and those of earlier results.
//
// A worker's Table is a cache. What it lets go of lands in buckets by key. At
// the end a Combiner adds up each bucket, small enough to stay in the cache,
// and sorts it; Scan then merges the sorted runs.
type Reducer struct {
	appendKey func(dst []byte, code uint64) []byte
	// memory is about what one Table or Combiner may take.
	memory int
	// singles has lone visits, and partials has stats.
	singles, partials spill.Buckets
	sorter            *spill.Sorter
}

// New returns a reducer whose keys come as codes, and sort as the bytes that appendKey gives for them.
// Only Combiners call that.
func New(store *spill.Store, memory int, appendKey func(dst []byte, code uint64) []byte) *Reducer {
	return &Reducer{appendKey: appendKey, memory: memory, singles: spill.Buckets{Store: store}, partials: spill.Buckets{Store: store}, sorter: spill.NewSorter(store)}
}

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

// sumByKey empties a slab, and gives use each of its keys once, in order.
func sumByKey(slab *spill.Slab, use func(key []byte, s *Stats) error) error {
	var current []byte
	var total, next Stats
	err := slab.Drain(func(key, value []byte) error {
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
		current = key
		total.read(value)
		return nil
	})
	if err != nil || total.Episodes == 0 {
		return err
	}
	return use(current, &total)
}

// Scan merges the table on as many goroutines as there are builders. It has each stretch of keys added to one of them,
// and then gives that to use, on the caller's goroutine and in order of key. It may be called again, but not concurrently.
// The stats are valid only during the call of add.
func Scan[Builder any](ctx context.Context, r *Reducer, builders []Builder, add func(b Builder, key []byte, s *Stats) error, use func(Builder) error) error {
	merge, err := r.sorter.Merge(ctx)
	if err != nil {
		return err
	}
	type task struct {
		errgroup.Group
		slab    spill.Slab
		builder Builder
	}
	var idle, running []*task
	for _, builder := range builders {
		idle = append(idle, &task{builder: builder})
	}
	defer func() {
		for _, t := range running {
			_ = t.Wait() // there is an error already
		}
	}()
	for merge.More() || len(running) > 0 {
		if merge.More() && len(idle) > 0 {
			t := idle[0]
			idle = idle[1:]
			if err := merge.Next(ctx, &t.slab); err != nil {
				return err
			}
			t.Go(func() error {
				return sumByKey(&t.slab, func(key []byte, s *Stats) error { return add(t.builder, key, s) })
			})
			running = append(running, t)
			continue
		}
		oldest := running[0]
		running = running[1:]
		if err := oldest.Wait(); err != nil {
			return err
		}
		if err := use(oldest.builder); err != nil {
			return err
		}
		idle = append(idle, oldest)
	}
	return nil
}
