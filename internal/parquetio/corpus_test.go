package parquetio_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

// spell gives a value as testdata/python/leaves.py does.
func spell(v *column.Vector, i int) any {
	switch v, i = v.At(i); {
	case v.IsNull(i):
		return nil
	case v.Type.Depth > 0:
		elems := []any{}
		for at, end := column.Bounds(v.Words[i]); at < end; at++ {
			elems = append(elems, spell(v.Elems, at))
		}
		return elems
	case v.Type.Is(column.Decimal, column.Uint) || v.Type.Is(column.Float) && math.IsNaN(v.Floats()[i]):
		return v.Text(i)
	case v.Type.Is(column.Float):
		return fmt.Sprintf("%016x", v.Words[i])
	case v.Type.IsBytes():
		return hex.EncodeToString(v.Bytes(i))
	}
	return fmt.Sprint(v.Ints()[i])
}

// leaves holds the spelled values of each column.
type leaves [][]any

func newLeaves(fields []column.Field) (l leaves, all []int) {
	for i := range fields {
		l, all = append(l, []any{}), append(all, i)
	}
	return l, all
}

func (l leaves) add(rows int, columns []*column.Vector) error {
	for c, v := range columns {
		for i := range rows {
			l[c] = append(l[c], spell(v, i))
		}
	}
	return nil
}

func readParquet(data []byte) (leaves, error) {
	file, err := parquetio.ReadFooter(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	got, all := newLeaves(file.Fields)
	var d parquetio.Decoder
	for g, group := range file.Groups {
		// A few bytes can rightly stand for billions of rows, which a fuzzer would find.
		slice := parquetio.Slice{File: file, Group: g, Columns: all, To: min(group.Rows, 100_000)}
		if err := d.Scan(bytes.NewReader(data), 100, slice, got.add); err != nil {
			return nil, err
		}
	}
	return got, nil
}

func readArrow(data []byte) (leaves, error) { return readArrowWithin(data, math.MaxInt64) }

// readArrowInWindows takes every record batch for one that is too large to read whole.
func readArrowInWindows(data []byte) (leaves, error) { return readArrowWithin(data, 0) }

func readArrowWithin(data []byte, maxBytes int64) (leaves, error) {
	file, err := arrowio.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	got, all := newLeaves(file.Schema.Fields)
	sizes, err := file.Sizes()
	if err != nil {
		return nil, err
	}
	err = file.Scan(new(arrowio.Decoder), arrowio.Batches{To: math.MaxInt, Fields: all, MaxBytes: maxBytes, ReadAhead: 100}, got.add)
	var rows int64
	for _, n := range sizes {
		rows += n
	}
	if err == nil && sizes != nil && len(got) > 0 && rows != int64(len(got[0])) {
		panic("the sizes are not those of the records")
	}
	return got, err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// TestCorpus reads apache/parquet-testing as pyarrow does, and pyarrow's Feather copies too.
// docs/reading.md lists the refusals.
func TestCorpus(t *testing.T) {
	refused := map[string]string{
		"datapage_v1-corrupt-checksum.parquet":           "fails its checksum",
		"rle-dict-uncompressed-corrupt-checksum.parquet": "fails its checksum",
		"int96_from_spark.parquet":                       "outside the years",
		"nation.dict-malformed.parquet":                  "runs past the end of its column",
		"uniform_encryption.parquet.encrypted":           "encrypted",
	}
	corpus, expected := logtest.Public(t, "parquet-testing"), t.TempDir()
	logtest.Python(t, "leaves.py", corpus, expected)
	paths, err := filepath.Glob(filepath.Join(corpus, "*.parquet*"))
	if check(t, err); len(paths) == 0 {
		t.Fatal("the corpus is empty")
	}
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			got, err := readParquet(readFile(t, path))
			if cause, ok := refused[name]; ok {
				if !errors.Is(err, fault.ErrData) || !strings.Contains(err.Error(), cause) {
					t.Fatalf("got %v, want a refusal with %q", err, cause)
				}
				return
			}
			check(t, err)
			var want leaves
			if name == "incorrect_map_schema.parquet" { // pyarrow refuses its optional keys; DuckDB reads these
				check(t, json.Unmarshal([]byte(`[[["706172656e74", "6e616d65"]], [["616e6f74686572", "7265706f7274"]]]`), &want))
			} else {
				check(t, json.Unmarshal(readFile(t, filepath.Join(expected, name+".json")), &want))
				fromArrow, err := readArrow(readFile(t, filepath.Join(expected, name+".arrow")))
				check(t, err)
				sameLeaves(t, "Arrow", fromArrow, want)
			}
			sameLeaves(t, "Parquet", got, want)
		})
	}
}

func sameLeaves(t testing.TB, what string, got, want leaves) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("from %s:\n got %.400s\nwant %.400s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
