package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// manifestFile is a row of a manifest list.
type manifestFile struct {
	Path     string `avro:"manifest_path"`
	SpecID   *int32 `avro:"partition_spec_id"`
	Sequence int64  `avro:"sequence_number"`
}

// manifestEntry is a row of a manifest.
type manifestEntry struct {
	Status   int32  `avro:"status"`
	Sequence *int64 `avro:"sequence_number"`
	File     struct {
		Content   int32            `avro:"content"`
		Path      string           `avro:"file_path"`
		Format    string           `avro:"file_format"`
		Partition avro.ArrayRecord `avro:"partition"`
		Rows      int64            `avro:"record_count"`
		Size      int64            `avro:"file_size_in_bytes"`
		// These are for files of deletes.
		Lower      []bound `avro:"lower_bounds"`
		Upper      []bound `avro:"upper_bounds"`
		Referenced string  `avro:"referenced_data_file"`
		Offset     int64   `avro:"content_offset"`
		Length     int64   `avro:"content_size_in_bytes"`
	} `avro:"data_file"`
}

type bound struct {
	Field int32  `avro:"key"`
	Value []byte `avro:"value"`
}

// The status of an entry that is no longer in the table, and the kinds of content.
const (
	statusDeleted = 2

	contentData            = 0
	contentPositionDeletes = 1
	contentEqualityDeletes = 2
)

// icebergScan gathers the files of one snapshot.
type icebergScan struct {
	store storage.Store
	table *Table
	specs []partitionSpec
	// writtenRoot, if set, is how the metadata spells the table's root.
	writtenRoot string
	partitions  map[string]*Partition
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
		partition, err := s.partition(s.specs[spec], entry.File.Partition)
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

// partition returns the same Partition for the same spec and values.
func (s *icebergScan) partition(spec partitionSpec, values []any) (*Partition, error) {
	if len(values) != len(spec.Fields) {
		return nil, fmt.Errorf("a file has %d partition values, and its spec %d", len(values), len(spec.Fields))
	}
	key := strconv.Itoa(int(spec.ID))
	for _, value := range values {
		if narrow, ok := value.(float32); ok { // Its column may have been widened since.
			value = float64(narrow)
		}
		key += fmt.Sprintf(" %t%q", value == nil, fmt.Sprint(value))
	}
	if known := s.partitions[key]; known != nil {
		return known, nil
	}
	partition := &Partition{Values: map[int]*column.Vector{}, Ranges: map[int]*column.Vector{}}
	for i, field := range spec.Fields {
		partition.isSplit = partition.isSplit || field.Transform != "void"
		c := slices.IndexFunc(s.table.Columns, func(c Column) bool { return c.id == columnID{field: field.SourceID} })
		if c < 0 { // The column has been dropped.
			continue
		}
		t := s.table.Columns[c].Type
		if field.Transform != "identity" {
			if period := periodOf(t, field.Transform, values[i]); period != nil {
				partition.Ranges[c] = period
			}
			continue
		}
		dict, err := constant(t, values[i])
		if err != nil {
			return nil, fmt.Errorf("in the partition column %s, %w", s.table.Columns[c].Name, err)
		}
		partition.Values[c] = dict
	}
	s.partitions[key] = partition
	return partition, nil
}

// periodOf returns the first and the last instant of a partition by year, month, day or hour, or nil.
func periodOf(t column.Type, transform string, value any) *column.Vector {
	var n int
	switch value := value.(type) {
	case int32:
		n = int(value)
	case time.Time:
		n = int(value.Unix() / (24 * 60 * 60))
	}
	unit, known := map[string][4]int{"year": {1, 0, 0, 0}, "month": {0, 1, 0, 0}, "day": {0, 0, 1, 0}, "hour": {0, 0, 0, 1}}[transform]
	start := func(n int) time.Time {
		return time.Date(1970+n*unit[0], time.Month(1+n*unit[1]), 1+n*unit[2], n*unit[3], 0, 0, 0, time.UTC)
	}
	// Old writers rounded times before 1970 the wrong way, into the periods up to 0.
	if !known || n <= 0 || start(n).Year() > 9999 {
		return nil
	}
	period := column.New(t)[0]
	if appendTime(period, start(n)) != nil || appendTime(period, start(n+1).Add(-time.Nanosecond)) != nil {
		return nil
	}
	return period
}

// avroFile is the rows and the header of an Avro file.
type avroFile[T any] struct {
	path   string
	header map[string][]byte
	rows   []T
}

func readAvro[T any](ctx context.Context, s *icebergScan, written string) (avroFile[T], error) {
	file, err := s.table.stat(ctx, s.store, s.resolve(written))
	if err != nil {
		return avroFile[T]{}, err
	}
	data, err := readAll(ctx, s.store, file.Object)
	if err != nil {
		return avroFile[T]{}, err
	}
	parsed, err := parseAvro[T](data)
	if err != nil {
		return parsed, damaged(file.Path, err)
	}
	parsed.path = file.Path
	return parsed, nil
}

func parseAvro[T any](data []byte) (avroFile[T], error) {
	var file avroFile[T]
	reader, err := ocf.NewReader(bytes.NewReader(data), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return file, err
	}
	defer reader.Close()
	file.header = reader.Metadata()
	for {
		var row T
		err := reader.Decode(&row)
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err != nil {
			return file, err
		}
		file.rows = append(file.rows, row)
	}
}
