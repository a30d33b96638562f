package spill

import (
	"context"
	"iter"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// EachBucket calls do on that many goroutines, which between them are given every bucket once.
// The buckets end early if one of the calls fails, or the context ends.
func EachBucket(ctx context.Context, workers int, do func(worker int, buckets iter.Seq[int]) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	var next atomic.Int64
	buckets := func(yield func(int) bool) {
		for groupCtx.Err() == nil {
			bucket := int(next.Add(1) - 1)
			if bucket >= Fanout || !yield(bucket) {
				return
			}
		}
	}
	for worker := range workers {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return do(worker, buckets)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
