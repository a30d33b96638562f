package pipeline

import "github.com/mcbatch/mcbatch/internal/storage"

// Shrink makes a log of a few hundred rows cross every boundary that a large one does: tasks, buffers and the disk.
func (r *Resources) Shrink(rows int) {
	r.adjust = func(b *budget, store storage.Store) storage.Store {
		b.stored, b.table, b.sort = int64(rows)*100, rows*160, rows*100
		b.taskRows, b.shuffleRows, b.groupRows = int64(rows), rows, 4*rows
		b.keys = int64(rows)
		return store
	}
}

// WrapStore puts a store of the test's between a job and its storage.
func (r *Resources) WrapStore(wrap func(storage.Store) storage.Store) {
	r.adjust = func(_ *budget, store storage.Store) storage.Store { return wrap(store) }
}
