package spill

// Queue is a list of records in a Store, which come back in the order in which they were added. The zero value is empty.
type Queue struct {
	blocks []Block
	// buffer holds the records that are not in a block yet.
	buffer []byte
}

// QueueWriter adds to any number of queues with one budget for all their buffers. Each goroutine has its own, and its own queues.
type QueueWriter struct {
	Store *Store
	// Memory is about how many bytes the buffers may take.
	Memory int

	buffered []*Queue
	held     int
}

// Add adds the record that appendTo appends to a slice.
func (w *QueueWriter) Add(q *Queue, appendTo func([]byte) []byte) error {
	const blockSize = 256 << 10
	if q.buffer == nil {
		w.buffered = append(w.buffered, q)
	}
	w.held -= cap(q.buffer)
	q.buffer = appendTo(q.buffer)
	w.held += cap(q.buffer)
	switch {
	case w.held > w.Memory:
		return w.Flush()
	case len(q.buffer) >= blockSize:
		return q.endBlock(w.Store)
	}
	return nil
}

// Flush stores and frees all buffers.
func (w *QueueWriter) Flush() error {
	for _, q := range w.buffered {
		if err := q.endBlock(w.Store); err != nil {
			return err
		}
		q.buffer = nil
	}
	w.buffered = w.buffered[:0]
	w.held = 0
	return nil
}

func (q *Queue) endBlock(store *Store) error {
	if len(q.buffer) == 0 {
		return nil
	}
	block, err := store.Put(q.buffer)
	q.blocks = append(q.blocks, block)
	q.buffer = q.buffer[:0]
	return err
}

// Drain empties a flushed queue. It gives use some whole records at a time, which are valid only during that call.
func (q *Queue) Drain(store *Store, use func(records []byte) error) error {
	var buffer []byte
	for i := range q.blocks {
		records, err := store.Take(&q.blocks[i], &buffer)
		if err != nil {
			return err
		}
		if err := use(records); err != nil {
			return err
		}
	}
	q.blocks = nil
	return nil
}
