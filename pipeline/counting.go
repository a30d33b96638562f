package pipeline

import (
	"context"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/storage"
)

// countingStore counts the bytes that are read and written.
type countingStore struct {
	storage.Store
	read, written atomic.Int64
}

func (s *countingStore) Open(ctx context.Context, object storage.Object) (storage.File, error) {
	file, err := s.Store.Open(ctx, object)
	return countingFile{file, &s.read}, err
}

func (s *countingStore) Create(ctx context.Context, location string, expect storage.Expectation) (storage.Writer, error) {
	w, err := s.Store.Create(ctx, location, expect)
	return countingWriter{w, &s.written}, err
}

type countingFile struct {
	storage.File
	count *atomic.Int64
}

func (f countingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.count.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

type countingWriter struct {
	storage.Writer
	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.count.Add(int64(len(p)))
	return w.Writer.Write(p)
}
