package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// tableMetadata is an Iceberg table's metadata.json.
type tableMetadata struct {
	FormatVersion   int               `json:"format-version"`
	UUID            string            `json:"table-uuid"`
	Properties      map[string]string `json:"properties"`
	Schemas         []*dataType       `json:"schemas"`
	CurrentSchemaID int               `json:"current-schema-id"`
	Specs           []partitionSpec   `json:"partition-specs"`
	Snapshots       []icebergSnapshot `json:"snapshots"`
	CurrentID       *int64            `json:"current-snapshot-id"`
	Refs            map[string]struct {
		ID int64 `json:"snapshot-id"`
	} `json:"refs"`
	// Version 1 may have these in place of the lists.
	Schema *dataType        `json:"schema"`
	Spec   []partitionField `json:"partition-spec"`
}

type icebergSnapshot struct {
	ID           int64  `json:"snapshot-id"`
	SchemaID     *int   `json:"schema-id"`
	ManifestList string `json:"manifest-list"`
	// Version 1 may have this in place of the list.
	Manifests []string `json:"manifests"`
}

type partitionSpec struct {
	ID     int32            `json:"spec-id"`
	Fields []partitionField `json:"fields"`
}

type partitionField struct {
	SourceID  int32  `json:"source-id"`
	Transform string `json:"transform"`
}

func (c iceberg) readMetadata(ctx context.Context, file storage.Entry) (*tableMetadata, error) {
	data, err := readAll(ctx, c.store, file.Object)
	if err != nil {
		return nil, err
	}
	metadata, err := parseMetadata(data)
	if err != nil {
		return nil, damaged(file.Path, err)
	}
	if metadata.FormatVersion > 3 {
		return nil, fault.Data("%s is of Iceberg's format version %d, and batch reads up to 3; export the table to plain Parquet", file.Path, metadata.FormatVersion)
	}
	return metadata, nil
}

func parseMetadata(data []byte) (*tableMetadata, error) {
	var text io.Reader = bytes.NewReader(data)
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		text = io.LimitReader(unzipped, storage.MaxReadSize)
	}
	m := new(tableMetadata)
	if err := json.UnmarshalRead(text, m); err != nil {
		return nil, err
	}
	if m.FormatVersion < 1 {
		return nil, errors.New("it has no format-version")
	}
	if len(m.Specs) == 0 {
		m.Specs = []partitionSpec{{Fields: m.Spec}}
	}
	return m, nil
}

// findSnapshot takes an id, a branch or a tag, or "" for the current snapshot. A table that was never written to has none.
func (m *tableMetadata) findSnapshot(name string) (*icebergSnapshot, bool) {
	if name == "" && (m.CurrentID == nil || *m.CurrentID == -1) {
		return nil, true
	}
	id := name
	if ref, ok := m.Refs[name]; ok {
		id = strconv.FormatInt(ref.ID, 10)
	} else if name == "" {
		id = strconv.FormatInt(*m.CurrentID, 10)
	}
	for i := range m.Snapshots {
		if strconv.FormatInt(m.Snapshots[i].ID, 10) == id {
			return &m.Snapshots[i], true
		}
	}
	return nil, false
}

func (m *tableMetadata) schema(id int) (Schema, error) {
	root := m.Schema
	for _, schema := range m.Schemas {
		if schema != nil && schema.SchemaID == id {
			root = schema
		}
	}
	schema, err := newSchema(root, byID, false)
	if err != nil {
		return schema, err
	}
	mapping := m.Properties["schema.name-mapping.default"]
	if mapping != "" {
		schema.mappingHash ^= xxh3.HashString(mapping)
		err = json.Unmarshal([]byte(mapping), &schema.nameMapping)
	}
	return schema, err
}

// metadataFile matches vN, which a writer commits by creating it, and N-UUID, which a catalog commits by pointing to it.
var metadataFile = regexp.MustCompile(`^(?:v(\d{1,18})|(\d{1,18})-.+?)(?:\.gz)?\.metadata\.json(?:\.gz)?$`)

// metadataFiles is those in a table's metadata folder.
type metadataFiles struct {
	byNumber map[int64][]storage.Entry
	// byWriter and byCatalog say which styles of name there are.
	byWriter, byCatalog bool
	hint                *storage.Entry
}

func sortMetadataFiles(entries []storage.Entry) metadataFiles {
	files := metadataFiles{byNumber: map[int64][]storage.Entry{}}
	for _, e := range entries {
		if e.Below == "version-hint.text" {
			files.hint = &e
		}
		if !strings.Contains(e.Below, ".metadata.json") {
			continue
		}
		match := metadataFile.FindStringSubmatch(e.Below)
		if match != nil {
			number, _ := strconv.ParseInt(match[1]+match[2], 10, 64) // 18 digits always fit.
			files.byNumber[number] = append(files.byNumber[number], e)
			files.byWriter = files.byWriter || match[1] != ""
			files.byCatalog = files.byCatalog || match[2] != ""
		}
	}
	return files
}

// currentMetadata reads the metadata file with the highest number. Where a catalog commits,
// only it knows whether that one was committed, so any sign that it was not is an error.
func (c iceberg) currentMetadata(ctx context.Context, table *Table, entries []storage.Entry) (*tableMetadata, error) {
	unsure := func(format string, args ...any) error {
		return fault.Data("cannot tell which metadata file of the Iceberg table %s is current: %s; ask the table's catalog for its metadata location, and give that file as the input",
			table.Root, fmt.Sprintf(format, args...))
	}
	files := sortMetadataFiles(entries)
	numbers := slices.Sorted(maps.Keys(files.byNumber))
	switch {
	case len(numbers) == 0:
		return nil, unsure("its metadata folder has none with a number")
	case files.byWriter && files.byCatalog:
		return nil, unsure("some are named vN and some N-UUID")
	}
	newest := files.byNumber[numbers[len(numbers)-1]]
	if len(newest) > 1 {
		return nil, unsure("%s and %s have the same number", newest[0].Below, newest[1].Below)
	}
	metadata, err := c.readMetadata(ctx, newest[0])
	if err != nil || files.byWriter {
		return metadata, err
	}
	if files.hint != nil {
		hint, err := readAll(ctx, c.store, files.hint.Object)
		if err != nil {
			return nil, err
		}
		hinted := strings.TrimSpace(string(hint))
		if strings.Contains(hinted, "-") && !strings.HasPrefix(newest[0].Below, hinted) {
			return nil, unsure("version-hint.text does not name the newest, %s", newest[0].Below)
		}
	}
	// A table that is dropped and created again starts to count from zero, among the old one's files.
	for _, oldest := range files.byNumber[numbers[0]] {
		other, err := c.readMetadata(ctx, oldest)
		if err != nil {
			return nil, err
		}
		if other.UUID != metadata.UUID {
			return nil, unsure("%s and %s belong to different tables", oldest.Below, newest[0].Below)
		}
	}
	table.Guessed = newest[0].Path
	return metadata, nil
}
