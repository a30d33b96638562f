package storage

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// Read opens an object for the length of a call.
func Read(ctx context.Context, store Store, object Object, read func(File) error) error {
	file, err := store.Open(ctx, object)
	if err != nil {
		return err
	}
	err = read(file)
	// A file that changed under the reader explains any damage that it met.
	if changed := file.Close(); changed != nil {
		return changed
	}
	return err
}

// MaxReadSize bounds what ReadRange holds in memory.
const MaxReadSize = 2 << 30

// ReadRange returns part of an object, or all of it.
func ReadRange(ctx context.Context, store Store, object Object, offset, length int64) ([]byte, error) {
	if length > MaxReadSize {
		return nil, fault.Data("%s: %d bytes are over the limit of %d GiB for metadata", object.URL, length, MaxReadSize>>30)
	}
	if err := object.checkRange(offset, int(length)); err != nil {
		return nil, err
	}
	var data []byte
	err := Read(ctx, store, object, func(file File) error {
		data = make([]byte, length)
		_, err := file.ReadAt(data, offset)
		return err
	})
	return data, err
}
