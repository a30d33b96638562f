// Package catalog decides which files are the log: those of a folder, or those of a table's snapshot.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// catalogs are asked in turn. The folder takes whatever they leave.
func catalogs(store storage.Store, snapshot string) []Catalog {
	return []Catalog{delta{store, snapshot}, iceberg{store, snapshot}}
}

// Catalog lists the inputs of one kind.
type Catalog interface {
	// List returns errOtherKind for an input that is not its own. It opens no data file.
	List(ctx context.Context, input string) (Snapshot, error)
}

var errOtherKind = errors.New("the input is of another kind")

// Snapshot is the files of one input at one moment, in no set order.
type Snapshot struct {
	Files []File
	// Passed has the paths of files that were not taken for data, other than hidden ones.
	Passed []string
	// Table is nil for a file, a folder or a glob.
	Table *Table
}

// File may hold data.
type File struct {
	storage.Entry
	// InTable is nil unless a table lists the file.
	InTable *TableFile
}

// List lists an input. For a table, snapshot names the one to read, and "" means the current one.
func List(ctx context.Context, store storage.Store, input, snapshot string) (Snapshot, error) {
	input = storage.Normalize(input)
	for _, catalog := range catalogs(store, snapshot) {
		listed, err := catalog.List(ctx, input)
		if !errors.Is(err, errOtherKind) {
			return listed, err
		}
	}
	return folder{store}.List(ctx, input)
}

// probe looks below an input for the files that a kind of table has, and returns errOtherKind if there are
// none. It leaves a wrong or forbidden input to the folder's catalog, which reports it in the user's terms.
func probe(ctx context.Context, store storage.Store, input, prefix string, limit int) ([]storage.Entry, error) {
	found, err := store.Find(ctx, storage.Query{Prefix: storage.WithSlash(input) + prefix, Limit: limit})
	switch {
	case err != nil && !errors.Is(err, fault.ErrUsage) && !storage.Denied(err):
		return nil, fmt.Errorf("%s: %w", input, errors.Unwrap(err))
	case len(found) == 0 || input == "":
		return nil, errOtherKind
	}
	return found, err
}

// maxRequests bounds the files of metadata that are read at a time.
const maxRequests = 16

func readAll(ctx context.Context, store storage.Store, object storage.Object) ([]byte, error) {
	return storage.ReadRange(ctx, store, object, 0, object.Size)
}

func damaged(path string, cause error) error {
	return fault.Data("%s is damaged (%s); restore it", path, cause.Error())
}

// inOrder reads several files at a time, and gives use what each holds, in order. It stops at the first error.
func inOrder[F, T any](ctx context.Context, files []F, read func(context.Context, F) (T, error), use func(F, T) error) error {
	for batch := range slices.Chunk(files, maxRequests) {
		results := make([]T, len(batch))
		errs := make([]error, len(batch))
		var group sync.WaitGroup
		for i, file := range batch {
			group.Go(func() { results[i], errs[i] = read(ctx, file) })
		}
		group.Wait()
		for i, result := range results {
			if errs[i] != nil {
				return errs[i]
			}
			if err := use(batch[i], result); err != nil {
				return err
			}
		}
	}
	return nil
}
