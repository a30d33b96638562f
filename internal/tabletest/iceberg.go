package tabletest

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// Location is where an Iceberg table's metadata says that it lies, so that it is always read as a moved one.
const Location = "s3a://elsewhere/table/"

// Iceberg writes snapshots of a table with one partition field. Its data files are matched by a name mapping.
type Iceberg struct {
	T    testing.TB
	Root string
	// Columns has name:type for each column, and Transform is that of the first.
	Columns, Transform string
	// WritesDates gives the partition values of the next commits Avro's logical type date.
	WritesDates bool

	manifests, snapshots []Object
}

const (
	manifestListSchema = `{"type": "record", "name": "manifest_file", "fields": [
		{"name": "manifest_path", "type": "string"}, {"name": "partition_spec_id", "type": "int"}, {"name": "sequence_number", "type": "long"}]}`
	manifestSchema = `{"type": "record", "name": "manifest_entry", "fields": [
		{"name": "status", "type": "int", "default": 1},
		{"name": "sequence_number", "type": ["null", "long"], "default": null},
		{"name": "data_file", "type": {"type": "record", "name": "file", "fields": [
			{"name": "content", "type": "int", "default": 0},
			{"name": "file_path", "type": "string"},
			{"name": "file_format", "type": "string", "default": "PARQUET"},
			{"name": "partition", "type": {"type": "record", "name": "tuple", "fields": [{"name": "part", "type": ["null", "int"]}]}},
			{"name": "record_count", "type": "long", "default": 0},
			{"name": "file_size_in_bytes", "type": "long"},
			{"name": "referenced_data_file", "type": ["null", "string"], "default": null},
			{"name": "content_offset", "type": ["null", "long"], "default": null},
			{"name": "content_size_in_bytes", "type": ["null", "long"], "default": null}]}}]}`
)

// Data writes a text table as Parquet, and returns its entry in a manifest.
func (c *Iceberg) Data(name, table string, partition int) Object {
	size := writeParquet(c.T, filepath.Join(c.Root, name), table)
	return Object{"data_file": Object{"file_path": Location + name, "file_size_in_bytes": size, "partition": Object{"part": int32(partition)}}}
}

// Positions writes position deletes, each as a data file's name, a space and a row.
func (c *Iceberg) Positions(name string, partition int, deletes ...string) Object {
	entry := c.Data(name, "file_path:text pos\n"+Location+strings.Join(deletes, "\n"+Location), partition)
	return Set(entry, "content", 1)
}

// Vector writes a deletion vector.
func (c *Iceberg) Vector(name, dataFile string, partition int, rows ...uint64) Object {
	const magic = "PFA1"
	blob := frame(bitmap(c.T, rows))
	write(c.T, filepath.Join(c.Root, name), []byte(magic+string(blob)+magic))
	return Object{"data_file": Object{
		"content": 1, "file_path": Location + name, "file_format": "PUFFIN", "partition": Object{"part": int32(partition)}, "record_count": len(rows),
		"file_size_in_bytes": len(blob) + 2*len(magic), "referenced_data_file": Location + dataFile,
		"content_offset": int64(len(magic)), "content_size_in_bytes": int64(len(blob)),
	}}
}

// Set changes what an entry says of its file.
func Set(entry Object, field string, value any) Object {
	entry["data_file"].(Object)[field] = value
	return entry
}

// Commit adds a manifest in snapshot N, counted from 1, and writes vN.metadata.json.
func (c *Iceberg) Commit(entries ...Object) {
	number := len(c.snapshots) + 1
	schema := manifestSchema
	if c.WritesDates {
		schema = strings.Replace(schema, `["null", "int"]`, `["null", {"type": "int", "logicalType": "date"}]`, 1)
	}
	manifest := c.writeAvro(fmt.Sprintf("metadata/%d-m0.avro", number), schema, entries)
	c.manifests = append(c.manifests, Object{"manifest_path": manifest, "partition_spec_id": 0, "sequence_number": number})
	list := c.writeAvro(fmt.Sprintf("metadata/snap-%d.avro", number), manifestListSchema, c.manifests)
	c.snapshots = append(c.snapshots, Object{"snapshot-id": number, "manifest-list": list})
	var fields, mapping []Object
	for i, spelled := range strings.Fields(c.Columns) {
		name, typeName, _ := strings.Cut(spelled, ":")
		fields = append(fields, Object{"id": i + 1, "name": name, "type": typeName})
		mapping = append(mapping, Object{"field-id": i + 1, "names": []string{name}})
	}
	write(c.T, filepath.Join(c.Root, "metadata", fmt.Sprintf("v%d.metadata.json", number)), marshal(c.T, Object{
		"format-version": 3, "table-uuid": "one", "location": Location, "snapshots": c.snapshots, "current-snapshot-id": number,
		"refs":            Object{"first": Object{"snapshot-id": 1}},
		"schemas":         []Object{{"type": "struct", "schema-id": 0, "fields": fields}},
		"partition-specs": []Object{{"spec-id": 0, "fields": []Object{{"source-id": 1, "transform": c.Transform}}}},
		"properties":      Object{"schema.name-mapping.default": string(marshal(c.T, mapping))},
	}))
}

func (c *Iceberg) writeAvro(name, schema string, records []Object) (location string) {
	var data bytes.Buffer
	w, err := ocf.NewWriter(&data, avro.MustParse(schema))
	must(c.T, err)
	for _, record := range records {
		must(c.T, w.Encode(record))
	}
	must(c.T, w.Close())
	write(c.T, filepath.Join(c.Root, name), data.Bytes())
	return Location + name
}
