package pipeline

import "github.com/mcbatch/mcbatch/internal/storage"

// ShrinkTotals is Shrink that also leaves annotate room for the totals of only a few keys.
func (r *Resources) ShrinkTotals(rows int) {
	r.Shrink(rows)
	shrink := r.adjust
	r.adjust = func(b *budget, store storage.Store) storage.Store {
		b.estimator = 2 << 10
		return shrink(b, store)
	}
}
