package storage

import (
	"context"
	"errors"
	"os"
	"sync"
)

var errEnded = errors.New("the write has already ended")

// destination is where a staged file goes.
type destination interface {
	// grew says that the staged file now has that size.
	grew(staged *os.File, size int64)
	// publish makes the staged bytes the object.
	publish(ctx context.Context, staged *os.File) error
	// release frees the staged file. It is called once, whether or not publish was.
	release(staged *os.File)
}

// stagedWriter gathers an object in a temporary file.
type stagedWriter struct {
	ctx         context.Context
	location    string
	destination destination

	mu        sync.Mutex
	file      *os.File
	size      int64
	err       error // Why the write has ended; nil while it goes on.
	stopWatch func() bool
}

func stage(ctx context.Context, location string, file *os.File, to destination) Writer {
	w := &stagedWriter{ctx: ctx, location: location, destination: to, file: file}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopWatch = context.AfterFunc(ctx, w.Abort)
	return w
}

func (w *stagedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.check(); err != nil {
		return 0, err
	}
	n, err := w.file.Write(p)
	if err != nil {
		w.end(err) // So that a file with a gap can never be committed.
		return n, at(w.location, err)
	}
	w.size += int64(n)
	w.destination.grew(w.file, w.size)
	return n, nil
}

func (w *stagedWriter) Commit() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.check(); err != nil {
		return err
	}
	defer w.end(errEnded)
	return at(w.location, w.destination.publish(w.ctx, w.file))
}

func (w *stagedWriter) Abort() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.check() == nil {
		w.end(errEnded)
	}
}

// check returns why the write has ended, and ends it if the context has.
func (w *stagedWriter) check() error {
	if w.err == nil && w.ctx.Err() != nil {
		w.end(w.ctx.Err())
	}
	return at(w.location, w.err)
}

func (w *stagedWriter) end(why error) {
	w.err = why
	w.stopWatch()
	w.destination.release(w.file)
}
