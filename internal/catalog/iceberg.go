package catalog

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

const icebergMetadata = "metadata/"

// iceberg is the Catalog of Apache Iceberg tables.
type iceberg struct {
	store    storage.Store
	snapshot string
}

// icebergFile matches what tells Iceberg's folder from any other that is named metadata.
var icebergFile = regexp.MustCompile(`^(v\d+|\d+-[-0-9a-f]{36})(\.gz)?\.metadata\.json(\.gz)?$|-m\d+\.avro$`)

func isIcebergFile(e storage.Entry) bool { return icebergFile.MatchString(e.Below) }

func refuseInsideIceberg(_ context.Context, _ storage.Store, root string, found []storage.Entry) (manifest, error) {
	if i := slices.IndexFunc(found, isIcebergFile); i >= 0 {
		return nil, insideTable("Iceberg", found[i].Path, root)
	}
	return nil, nil
}

func (c iceberg) List(ctx context.Context, input string) (Snapshot, error) {
	open := c.openRoot
	if strings.HasSuffix(strings.TrimSuffix(input, ".gz"), ".metadata.json") {
		open = c.openMetadata
	}
	table, metadata, err := open(ctx, input)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot, found := metadata.findSnapshot(c.snapshot)
	switch {
	case !found && c.snapshot == "":
		return Snapshot{}, damaged(input, errors.New("it lacks its current snapshot"))
	case !found:
		return Snapshot{}, fault.Usage("%s has no snapshot, branch or tag %s; it may have expired", input, c.snapshot)
	case snapshot == nil:
		return Snapshot{Table: table}, nil
	}
	table.Snapshot = strconv.FormatInt(snapshot.ID, 10)
	schemaID := metadata.CurrentSchemaID
	if c.snapshot != "" && snapshot.SchemaID != nil {
		schemaID = *snapshot.SchemaID
	}
	table.Schema, err = metadata.schema(schemaID)
	if err != nil {
		return Snapshot{}, damaged(input, err)
	}
	scan := &icebergScan{store: c.store, table: table, specs: metadata.Specs, partitions: newIcebergPartitions(&table.Schema), deletes: newIcebergDeletes()}
	scan.writtenRoot, err = c.writtenRoot(ctx, table, snapshot)
	if err != nil {
		return Snapshot{}, err
	}
	files, err := scan.files(ctx, snapshot)
	return Snapshot{Files: files, Table: table}, err
}

// writtenRoot returns where the table lay when the snapshot was written, if its files now lie at
// the table's root, or else "". Paths are absolute, so those of a moved or copied table must be mapped.
func (c iceberg) writtenRoot(ctx context.Context, table *Table, snapshot *icebergSnapshot) (string, error) {
	written := snapshot.ManifestList
	if len(snapshot.Manifests) > 0 {
		written = snapshot.Manifests[0]
	}
	root, inTable := rootOf(storage.PlainScheme(written))
	if !inTable {
		return "", nil
	}
	_, err := c.store.Stat(ctx, table.Root+icebergMetadata+path.Base(written))
	if errors.Is(err, fs.ErrNotExist) || storage.Denied(err) {
		return "", nil
	}
	return root, err
}

func (c iceberg) openRoot(ctx context.Context, root string) (*Table, *tableMetadata, error) {
	found, err := probe(ctx, c.store, root, icebergMetadata, 0)
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(found, isIcebergFile) {
		return nil, nil, errOtherKind
	}
	table, err := newTable("Iceberg", root)
	if err != nil {
		return nil, nil, err
	}
	metadata, err := c.currentMetadata(ctx, table, found)
	return table, metadata, err
}

func (c iceberg) openMetadata(ctx context.Context, file string) (*Table, *tableMetadata, error) {
	object, err := c.store.Stat(ctx, file)
	if err != nil {
		return nil, nil, err
	}
	metadata, err := c.readMetadata(ctx, storage.Entry{Object: object, Path: file})
	if err != nil {
		return nil, nil, err
	}
	root, inTable := rootOf(file)
	if !inTable {
		root, _ = rootOf(object.URL)
	}
	table, err := newTable("Iceberg", root)
	return table, metadata, err
}

// rootOf returns the folder above a file's metadata folder, or else the file's own folder.
func rootOf(file string) (root string, inTable bool) {
	folder, _ := path.Split(file)
	if path.Base(folder) != path.Base(icebergMetadata) {
		return folder, false
	}
	return strings.TrimSuffix(folder, icebergMetadata), true
}
