package parquetio

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Table is one Parquet file in storage, such as a result or a policy, with its footer read.
type Table struct {
	*File
	storage.Object
	// Location is the file as the user named it.
	Location string
	store    storage.Store
}

// Locate finds a file that the user named, and reads its footer.
func Locate(ctx context.Context, store storage.Store, location string) (*Table, error) {
	object, err := store.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usage("%w", err)
	}
	if err != nil {
		return nil, err
	}
	return OpenTable(ctx, store, object, location)
}

// OpenTable reads the footer of an object.
func OpenTable(ctx context.Context, store storage.Store, object storage.Object, location string) (*Table, error) {
	t := &Table{Object: object, Location: location, store: store}
	return t, t.Read(ctx, func(source storage.File) (err error) {
		t.File, err = ReadFooter(source, object.Size)
		return t.Blame(err)
	})
}

// Blame puts the location before an error in the file's data.
func (t *Table) Blame(err error) error {
	if errors.Is(err, fault.ErrData) {
		return fmt.Errorf("%s: %w", t.Location, err)
	}
	return err
}

// Read opens the file for the length of a call.
func (t *Table) Read(ctx context.Context, read func(storage.File) error) error {
	return storage.Read(ctx, t.store, t.Object, read)
}

// Scan gives use every batch of those columns. A batch is valid only during that call.
func (t *Table) Scan(ctx context.Context, columns []int, use func(rows int, columns []*column.Vector) error) error {
	const readAhead = 1 << 20
	return t.Read(ctx, func(source storage.File) error {
		var d Decoder
		var useErr error
		for g, group := range t.Groups {
			err := d.Scan(source, readAhead, Slice{t.File, g, columns, 0, group.Rows}, func(rows int, columns []*column.Vector) error {
				useErr = ctx.Err()
				if useErr == nil {
					useErr = use(rows, columns)
				}
				return useErr
			})
			if useErr != nil {
				return useErr
			}
			if err != nil {
				return t.Blame(err)
			}
		}
		return nil
	})
}
