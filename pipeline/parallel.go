package pipeline

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// work is a task for whichever worker is free.
type work func(context.Context, *worker) error

// distribute has the workers do all the work, and returns the first error.
func distribute(ctx context.Context, workers []*worker, all iter.Seq[work]) error {
	group, groupCtx := errgroup.WithContext(ctx)
	queue := make(chan work)
	for _, w := range workers {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			for do := range queue {
				if err := do(groupCtx, w); err != nil {
					return err
				}
			}
			return nil
		})
	}
feed:
	for do := range all {
		select {
		case queue <- do:
		case <-groupCtx.Done():
			break feed
		}
	}
	close(queue)
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// onAll has every worker do the same, side by side.
func onAll(workers []*worker, do func(*worker) error) error {
	var group errgroup.Group
	for _, w := range workers {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return do(w)
		})
	}
	return group.Wait()
}
