package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

const deltaLog = "_delta_log/"

// delta is the Catalog of Delta Lake tables.
type delta struct {
	store    storage.Store
	snapshot string
}

func refuseInsideDelta(_ context.Context, _ storage.Store, root string, found []storage.Entry) (manifest, error) {
	return nil, insideTable("Delta", found[0].Path, root)
}

func (d delta) List(ctx context.Context, input string) (Snapshot, error) {
	if _, err := probe(ctx, d.store, input, deltaLog, 1); err != nil {
		return Snapshot{}, err
	}
	table, err := newTable("Delta", input)
	if err != nil {
		return Snapshot{}, err
	}
	segment, err := d.findSegment(ctx, table.Root+deltaLog)
	if err != nil {
		return Snapshot{}, err
	}
	table.Snapshot = strconv.FormatInt(segment.version, 10)
	state, err := d.replay(ctx, table, segment)
	if err != nil {
		return Snapshot{}, err
	}
	return d.snapshotOf(table, state)
}

// readerFeatures are those that need no more than is done here. A variant column is left out of the schema.
var readerFeatures = strings.Fields(`columnMapping deletionVectors timestampNtz typeWidening typeWidening-preview
	v2Checkpoint vacuumProtocolCheck variantType variantType-preview variantShredding variantShredding-preview`)

// check refuses a table that would be misread.
func (s *deltaState) check(root string) error {
	const advice = "export the table to plain Parquet"
	switch {
	case s.protocol == nil:
		return damaged(root+deltaLog, errors.New("it has no protocol action"))
	case s.metadata == nil:
		return damaged(root+deltaLog, errors.New("it has no metaData action"))
	case s.protocol.MinReaderVersion > 3:
		return fault.Data("%s needs version %d of Delta's reader protocol, and batch reads up to 3; %s", root, s.protocol.MinReaderVersion, advice)
	case !strings.EqualFold(cmp.Or(s.metadata.Format.Provider, "parquet"), "parquet"):
		return fault.Data("%s keeps its data as %s, not Parquet; %s", root, s.metadata.Format.Provider, advice)
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(readerFeatures, feature) {
			return fault.Data("%s needs the Delta reader feature %s, which batch does not have; drop the feature, or %s", root, feature, advice)
		}
	}
	return nil
}

// schema heeds the mode of column mapping only where the protocol allows it.
func (s *deltaState) schema() (Schema, error) {
	var root dataType
	if err := json.Unmarshal([]byte(s.metadata.SchemaString), &root); err != nil {
		return Schema{}, fmt.Errorf("its schema cannot be read: %w", err)
	}
	mode := "none"
	if s.protocol.MinReaderVersion == 2 || slices.Contains(s.protocol.ReaderFeatures, "columnMapping") {
		mode = strings.ToLower(cmp.Or(s.metadata.Configuration["delta.columnMapping.mode"], mode))
	}
	match, known := map[string]matching{"none": byName, "name": byPhysicalName, "id": byID}[mode]
	if !known {
		return Schema{}, fmt.Errorf("its column mapping has the unknown mode %q", mode)
	}
	return newSchema(&root, match, true)
}

func (d delta) snapshotOf(table *Table, state *deltaState) (Snapshot, error) {
	if err := state.check(table.Root); err != nil {
		return Snapshot{}, err
	}
	var err error
	table.Schema, err = state.schema()
	if err != nil {
		return Snapshot{}, damaged(table.Root+deltaLog, err)
	}
	partitions, err := newDeltaPartitions(&table.Schema, state.metadata.PartitionColumns)
	if err != nil {
		return Snapshot{}, damaged(table.Root+deltaLog, err)
	}
	snapshot := Snapshot{Table: table, Files: make([]File, 0, len(state.live))}
	for key, add := range state.live {
		partition, err := partitions.find(add.PartitionValues)
		if err != nil {
			return Snapshot{}, damaged(table.Root+deltaLog, err)
		}
		deletes, err := d.deletes(table, add.DeletionVector)
		if err != nil {
			return Snapshot{}, damaged(table.Root+deltaLog, err)
		}
		file, err := table.dataFile(key.path, add.Size, add.ModificationTime, partition, deletes)
		if err != nil {
			return Snapshot{}, err
		}
		snapshot.Files = append(snapshot.Files, file)
	}
	return snapshot, nil
}

// deltaPath decodes a path of the log, which is a URI.
func deltaPath(uri string) string { return storage.Unescape(storage.PlainScheme(uri)) }

func (d delta) deletes(table *Table, described deltaVector) ([]deleteSet, error) {
	if described.StorageType == "" {
		return nil, nil
	}
	// A file of vectors starts with a byte for its version.
	vector := &deletionVector{store: d.store, table: table, offset: max(described.Offset, 1), size: described.SizeInBytes + frameSize, cardinality: described.Cardinality}
	text := described.PathOrInlineDv
	switch described.StorageType {
	case "p":
		vector.path = deltaPath(text)
	case "i":
		vector.inline = decodeZ85(text)
	case "u": // A folder, which may be empty, and then a UUID.
		folder := text[:max(len(text)-20, 0)]
		if id, err := uuid.FromBytes(decodeZ85(text[len(folder):])); err == nil {
			vector.path = path.Join(folder, "deletion_vector_"+id.String()+".bin")
		}
	}
	if vector.path == "" && vector.inline == nil {
		return nil, fmt.Errorf("the deletion vector %q of the storage type %q cannot be found", text, described.StorageType)
	}
	return []deleteSet{vector}, nil
}
