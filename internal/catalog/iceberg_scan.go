package catalog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// icebergScan gathers the files of one snapshot.
type icebergScan struct {
	store storage.Store
	table *Table
	specs []partitionSpec
	// writtenRoot, if set, is how the metadata spells the table's root.
	writtenRoot string
	partitions  icebergPartitions
	data        []icebergDataFile
	deletes     icebergDeletes
}

type icebergDataFile struct {
	// path is as the metadata spells it, which is how deletes name the file.
	path           string
	size, sequence int64
	partition      *Partition
}

// resolve turns a path of the metadata into one that Table.locate takes. Iceberg's paths have no escapes.
func (s *icebergScan) resolve(written string) string {
	written = storage.PlainScheme(written)
	if below, ok := strings.CutPrefix(written, s.writtenRoot); ok || isAbsolute(written) {
		return below
	}
	// A relative path starts from the writer's working folder, as its root did.
	if relative, err := filepath.Rel(s.writtenRoot, written); err == nil {
		return relative
	}
	return written
}

func (s *icebergScan) files(ctx context.Context, snapshot *icebergSnapshot) ([]File, error) {
	var manifests []manifestFile
	for _, path := range snapshot.Manifests {
		manifests = append(manifests, manifestFile{Path: path})
	}
	if snapshot.Manifests == nil {
		list, err := readAvro[manifestFile](ctx, s, snapshot.ManifestList)
		if err != nil {
			return nil, err
		}
		manifests = list.rows
	}
	read := func(ctx context.Context, m manifestFile) (avroFile[manifestEntry], error) {
		return readAvro[manifestEntry](ctx, s, m.Path)
	}
	if err := inOrder(ctx, manifests, read, s.addManifest); err != nil {
		return nil, err
	}
	files := make([]File, len(s.data))
	for i, data := range s.data {
		deletes, err := s.deletes.of(data)
		if err != nil {
			return nil, err
		}
		files[i], err = s.table.dataFile(s.resolve(data.path), data.size, data.sequence, data.partition, deletes)
		if err != nil {
			return nil, err
		}
		correctSize(&files[i].Object)
	}
	return files, nil
}

// correctSize asks the disk, where that is cheap. Some writers record wrong sizes, which most readers never use.
func correctSize(file *storage.Object) {
	if storage.Remote(file.URL) {
		return
	}
	if info, err := os.Stat(file.URL); err == nil && info.Size() > 0 {
		file.Size = info.Size()
	}
}

func (s *icebergScan) addManifest(listed manifestFile, manifest avroFile[manifestEntry]) error {
	specID, _ := strconv.Atoi(string(manifest.header["partition-spec-id"])) // The oldest manifests have none, and mean 0.
	if listed.SpecID != nil {
		specID = int(*listed.SpecID)
	}
	spec := slices.IndexFunc(s.specs, func(spec partitionSpec) bool { return int(spec.ID) == specID })
	if spec < 0 {
		return damaged(manifest.path, fmt.Errorf("its table has no partition spec %d", specID))
	}
	for i := range manifest.rows {
		entry := &manifest.rows[i]
		if entry.Status == statusDeleted {
			continue
		}
		if entry.Sequence == nil {
			entry.Sequence = &listed.Sequence
		}
		partition, err := s.partitions.find(s.specs[spec], entry.File.Partition)
		if err != nil {
			return damaged(manifest.path, err)
		}
		if err := s.addEntry(entry, partition); err != nil {
			return err
		}
	}
	return nil
}

func (s *icebergScan) addEntry(entry *manifestEntry, partition *Partition) error {
	file := &entry.File
	switch {
	case file.Content == contentEqualityDeletes:
		s.deletes.addEquality(file.Path, *entry.Sequence, partition)
	case file.Content == contentPositionDeletes && strings.EqualFold(file.Format, "puffin"):
		vector := &deletionVector{store: s.store, table: s.table, path: s.resolve(file.Path), offset: file.Offset, size: file.Length, cardinality: file.Rows}
		s.deletes.addVector(file.Referenced, *entry.Sequence, vector)
	case !strings.EqualFold(file.Format, "parquet"):
		return fault.Data("%s lists %s, which is %s and not Parquet; rewrite the table's files with write.format.default=parquet", s.table.Root, file.Path, file.Format)
	case file.Content == contentPositionDeletes:
		s.deletes.addPositions(entry, partition, &positionFile{store: s.store, table: s.table, path: s.resolve(file.Path)})
	case file.Content == contentData:
		s.data = append(s.data, icebergDataFile{file.Path, file.Size, *entry.Sequence, partition})
	default:
		return fault.Data("%s lists %s, whose content is of the unknown kind %d; export the table to plain Parquet", s.table.Root, file.Path, file.Content)
	}
	return nil
}
