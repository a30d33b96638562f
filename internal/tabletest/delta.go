// Package tabletest writes the metadata of Delta and Iceberg tables for tests, with the
// deletion vectors and position deletes that the Python writers cannot produce.
package tabletest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mcbatch/mcbatch/internal/logtest"
)

// Object is a JSON object or an Avro record.
type Object = map[string]any

// Delta appends commits to a table's log.
type Delta struct {
	T    testing.TB
	Root string

	commits, vectors int
}

// Commit writes the next commit. Each action has one member, such as "add".
func (d *Delta) Commit(actions ...Object) {
	var lines []byte
	for _, action := range actions {
		lines = append(append(lines, marshal(d.T, action)...), '\n')
	}
	write(d.T, filepath.Join(d.Root, "_delta_log", fmt.Sprintf("%020d.json", d.commits)), lines)
	d.commits++
}

// Protocol is the action that asks readers for some features.
func Protocol(features ...string) Object {
	return Object{"protocol": Object{"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features}}
}

// Metadata is the action that sets the schema and the mode of column mapping. A column is
// name:type or name:type:physicalName, where the type may be [type] for a list.
func (d *Delta) Metadata(columns, mapping string, partitionBy ...string) Object {
	var fields []Object
	for spelled := range strings.FieldsSeq(columns) {
		parts := strings.Split(spelled, ":")
		field := Object{"name": parts[0], "type": parts[1], "metadata": Object{}}
		if element := strings.Trim(parts[1], "[]"); element != parts[1] {
			field["type"] = Object{"type": "array", "elementType": element}
		}
		if len(parts) > 2 {
			field["metadata"] = Object{"delta.columnMapping.physicalName": parts[2]}
		}
		fields = append(fields, field)
	}
	return Object{"metaData": Object{
		"format": Object{"provider": "parquet"}, "schemaString": string(marshal(d.T, Object{"type": "struct", "fields": fields})),
		"partitionColumns": partitionBy, "configuration": Object{"delta.columnMapping.mode": mapping},
	}}
}

// File writes a text table as Parquet, and returns the body of the action that adds or removes it.
func (d *Delta) File(name, table string, partition Object) Object {
	size := writeParquet(d.T, filepath.Join(d.Root, name), table)
	return Object{"path": strings.ReplaceAll(name, "%", "%25"), "size": size, "partitionValues": partition}
}

// Without returns a file with a deletion vector of those rows, of the storage type "p" or "i".
func (d *Delta) Without(file Object, storageType string, rows ...uint64) Object {
	data := bitmap(d.T, rows)
	vector := Object{"storageType": storageType, "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": len(rows)}
	if storageType == "p" {
		d.vectors++
		name := fmt.Sprintf("vector%d.bin", d.vectors)
		write(d.T, filepath.Join(d.Root, name), append([]byte{1}, frame(data)...))
		vector["pathOrInlineDv"] = "file://" + filepath.Join(d.Root, name)
		vector["offset"] = 1
	}
	return Object{"path": file["path"], "size": file["size"], "partitionValues": file["partitionValues"], "deletionVector": vector}
}

func bitmap(t testing.TB, rows []uint64) []byte {
	data := bytes.NewBuffer(binary.LittleEndian.AppendUint32(nil, 1681511377))
	_, err := roaring64.BitmapOf(rows...).WritePortableTo(data)
	must(t, err)
	return data.Bytes()
}

func frame(data []byte) []byte {
	framed := append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
	return binary.BigEndian.AppendUint32(framed, crc32.ChecksumIEEE(data))
}

func z85(data []byte) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	var text []byte
	for padded := append(bytes.Clone(data), 0, 0, 0); len(padded) >= 4; padded = padded[4:] {
		for divisor := uint32(85 * 85 * 85 * 85); divisor > 0; divisor /= 85 {
			text = append(text, alphabet[binary.BigEndian.Uint32(padded)/divisor%85])
		}
	}
	return string(text)
}

func writeParquet(t testing.TB, path, table string) (size int) {
	data, err := logtest.Parquet(table)
	must(t, err)
	write(t, path, data)
	return len(data)
}

func marshal(t testing.TB, value any) []byte {
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

func write(t testing.TB, path string, data []byte) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, data, 0o666))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
