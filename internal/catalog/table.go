package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Table is a snapshot of a Delta or Iceberg table.
type Table struct {
	Format string
	// Root is the table's folder as the user spelled it, with a final slash.
	Root string
	// Snapshot is Delta's version or Iceberg's snapshot id, as --snapshot takes it.
	Snapshot string
	// Guessed, if set, is the metadata file that was taken to be current because only a catalog can tell.
	Guessed string
	Schema

	// canonicalRoot is Root without links.
	canonicalRoot string
}

// TableFile is what a table says of one of its files.
type TableFile struct {
	Table *Table
	// Partition is shared by the files of one partition.
	Partition *Partition
	deletes   []deleteSet
}

// Partition is what is known of all the rows of some files. Its maps are keyed by index in the table's Columns.
type Partition struct {
	// Values has a dictionary of one value for each column that is constant.
	Values map[int]*column.Vector
	// Ranges has the least and the greatest value that a column can have.
	Ranges map[int]*column.Vector

	// isSplit is false for the one partition of an Iceberg table that is not partitioned.
	isSplit bool
}

// deleteSet names deleted rows.
type deleteSet interface {
	// rows returns the positions that are deleted from a file, or nil. They must not be changed.
	rows(ctx context.Context) (*roaring64.Bitmap, error)
	// String differs between any two sets.
	fmt.Stringer
}

// Deleted returns the positions of the file's deleted rows, or nil if it has none.
func (f *TableFile) Deleted(ctx context.Context) (*roaring64.Bitmap, error) {
	var all *roaring64.Bitmap
	for _, set := range f.deletes {
		rows, err := set.rows(ctx)
		if err != nil {
			return nil, err
		}
		if rows == nil || rows.IsEmpty() {
			continue
		}
		if all == nil {
			all = roaring64.New()
		}
		all.Or(rows)
	}
	return all, nil
}

func newTable(format, root string) (*Table, error) {
	canonicalRoot, err := storage.CanonicalFolder(root)
	return &Table{Format: format, Root: storage.WithSlash(root), canonicalRoot: canonicalRoot}, err
}

// locate finds a file by a path from the root, or by an absolute one. Its Below is empty: a table's file must be data.
func (t *Table) locate(path string, size int64) (storage.Entry, error) {
	entry := storage.Entry{Object: storage.Object{URL: path, Size: size, Version: storage.Immutable("")}, Path: path}
	switch {
	case !isAbsolute(path):
		entry.URL = join(t.canonicalRoot, path)
		entry.Path = t.Root + path
	case storage.Remote(t.Root) && strings.HasPrefix(path, "/"):
		return entry, fault.Data("%s lists %s, which is not in S3; write the table again where it now lies", t.Root, path)
	}
	return entry, nil
}

func isAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.Contains(path, "://")
}

// join resolves the ../ that a path starts with. It cleans nothing else, as in S3 any text is a key.
func join(folder, relative string) string {
	for strings.HasPrefix(relative, "../") {
		relative = relative[len("../"):]
		folder = folder[:strings.LastIndexByte(strings.TrimSuffix(folder, "/"), '/')+1]
	}
	return folder + relative
}

// stat finds a file whose size the metadata does not give.
func (t *Table) stat(ctx context.Context, store storage.Store, path string) (storage.Entry, error) {
	entry, err := t.locate(path, 0)
	if err != nil {
		return entry, err
	}
	entry.Object, err = store.Stat(ctx, entry.URL)
	if errors.Is(err, fault.ErrUsage) {
		return entry, fault.Data("%s; the table %s needs that file, so restore it, or read a snapshot that has not been vacuumed or expired", err.Error(), t.Root)
	}
	return entry, err
}

// dataFile makes the entry of a live file. Its version changes with all that decides the file's rows: which
// of them are deleted, how its columns are named, and the stamp that the table gave it when it was added.
func (t *Table) dataFile(path string, size, stamp int64, partition *Partition, deletes []deleteSet) (File, error) {
	entry, err := t.locate(path, size)
	if err != nil {
		return File{}, err
	}
	if size <= 0 {
		return File{}, fault.Data("%s lists %s without a size, so its metadata is damaged; restore it", t.Root, path)
	}
	described := fmt.Appendf(nil, "%s\n%d\n%d", path, stamp, t.mappingHash)
	for _, set := range deletes {
		described = append(append(described, '\n'), set.String()...)
	}
	entry.Version = storage.Immutable(strconv.FormatUint(xxh3.Hash(described), 16))
	return File{entry, &TableFile{t, partition, deletes}}, nil
}

// insideTable is the error for a folder or glob that takes files from a table without its metadata.
func insideTable(format, marker, root string) error {
	return fault.Data("%s shows a table in the %s format, whose folder keeps deleted and replaced files; give its root, %s, as the input, and choose partitions with --where",
		marker, format, cmp.Or(strings.TrimSuffix(root, "/"), "."))
}
