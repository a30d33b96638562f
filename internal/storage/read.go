package storage

import "context"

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
