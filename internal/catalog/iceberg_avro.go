package catalog

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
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
