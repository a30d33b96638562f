package arrowio_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encode writes records as a file, or else as a stream.
func encode(t *testing.T, asFile bool, records []arrow.Record, options ...ipc.Option) []byte {
	file, err := os.Create(filepath.Join(t.TempDir(), "log.arrow"))
	check(t, err)
	options = append(options, ipc.WithSchema(records[0].Schema()))
	var w interface {
		Write(arrow.Record) error
		io.Closer
	} = ipc.NewWriter(file, options...)
	if asFile {
		w, err = ipc.NewFileWriter(file, options...)
		check(t, err)
	}
	for _, record := range records {
		check(t, w.Write(record))
	}
	check(t, errors.Join(w.Close(), file.Close()))
	data, err := os.ReadFile(file.Name())
	check(t, err)
	return data
}

func open(t *testing.T, data []byte) *arrowio.File {
	file, err := arrowio.Open(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	return file
}

// everyLayout returns a record with each way to lay out an array, and its rows as they are spelled.
func everyLayout(t *testing.T, rows int) (arrow.Record, [][]string) {
	pair := arrow.StructOf(arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Int8}, arrow.Field{Name: "b", Type: arrow.BinaryTypes.String})
	var fields []arrow.Field
	for i, typ := range []arrow.DataType{
		arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.StringView,
		arrow.ListOf(arrow.FixedWidthTypes.Boolean), arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Float64), arrow.LargeListOf(pair),
		arrow.MapOf(arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64),
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String},
		arrow.Null, &arrow.Decimal256Type{Precision: 76, Scale: 38},
	} {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: typ, Nullable: true})
	}
	var lines []string
	var want [][]string
	for i := range rows {
		if i%7 == 3 {
			lines = append(lines, "{}")
			want = append(want, slices.Repeat([]string{"null"}, 12))
			continue
		}
		flags := "[" + strings.Join([]string{"true", "null", "false"}[:i%4], ", ") + "]"
		long := fmt.Sprint("too long to be inline ", i)
		lines = append(lines, fmt.Sprintf(`{"c0":%d,"c1":"s%[1]d","c2":%q,"c3":%s,"c4":[%[1]d,0.5],"c5":[{"a":1,"b":"x%[1]d"}],"c6":[{"key":"k","value":%[1]d}],"c7":"d%[4]d","c9":"-%[4]d.5"}`, i, long, flags, i%5))
		want = append(want, strings.Split(fmt.Sprintf("%d|s%[1]d|%s|%s|[%[1]d, 0.5]|[1]|[x%[1]d]|[k]|[%[1]d]|d%[4]d|null|-%[4]d.5", i, long, flags, i%5), "|"))
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader("["+strings.Join(lines, ",")+"]"))
	check(t, err)
	return record, want
}

func TestBatchesReadAlikeWholeAndInWindows(t *testing.T) {
	record, want := everyLayout(t, 5000)
	want = append(want, want...)
	for name, options := range map[string][]ipc.Option{"plain": nil, "lz4": {ipc.WithLZ4()}, "zstd": {ipc.WithZstd()}} {
		for _, asFile := range []bool{true, false} {
			data := encode(t, asFile, []arrow.Record{record, record}, options...)
			for _, fields := range [][]int{{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {6, 8}} {
				for _, maxBytes := range []int64{0, math.MaxInt64} {
					row := 0
					batches := arrowio.Batches{To: math.MaxInt, Fields: fields, MaxBytes: maxBytes, ReadAhead: 100}
					err := open(t, data).Scan(new(arrowio.Decoder), batches, func(rows int, columns []*column.Vector) error {
						for i := range rows {
							for c, v := range columns {
								if got := v.Text(i); got != want[row][fields[c]] {
									return fmt.Errorf("row %d, field %d is %s, want %s", row, fields[c], got, want[row][fields[c]])
								}
							}
							row++
						}
						return nil
					})
					if err != nil || row != len(want) {
						t.Errorf("%s, file %v, within %d bytes: %d rows, %v", name, asFile, maxBytes, row, err)
					}
				}
			}
		}
	}
}

func zeros(rows int) arrow.Record {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "zero", Type: arrow.PrimitiveTypes.Int64}}, nil))
	builder.Field(0).(*array.Int64Builder).AppendValues(make([]int64, rows), nil)
	return builder.NewRecord()
}

func TestSizesAndRangesOfBatches(t *testing.T) {
	file := open(t, encode(t, true, []arrow.Record{zeros(3), zeros(0), zeros(100), zeros(7)}))
	sizes, err := file.Sizes()
	if want := []int64{3, 0, 100, 7}; err != nil || !slices.Equal(sizes, want) {
		t.Errorf("got the sizes %v, %v; want %v", sizes, err, want)
	}
	total := 0
	check(t, file.Scan(new(arrowio.Decoder), arrowio.Batches{From: 1, To: 3, Fields: []int{0}}, func(rows int, _ []*column.Vector) error {
		total += rows
		return nil
	}))
	if total != 100 {
		t.Errorf("batches 1 and 2 have %d rows, want 100", total)
	}
}

// Zeros compress to nearly nothing, so what counts must be a batch's size once decompressed.
func TestLargeBatchIsNeverAllocated(t *testing.T) {
	const rows, batchBytes = 8 << 20, 64 << 20
	for name, options := range map[string][]ipc.Option{"plain": nil, "zstd": {ipc.WithZstd()}} {
		file := open(t, encode(t, true, []arrow.Record{zeros(rows)}, options...))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		total := 0
		check(t, file.Scan(new(arrowio.Decoder), arrowio.Batches{To: 1, Fields: []int{0}, MaxBytes: 1 << 20, ReadAhead: 1 << 15}, func(n int, _ []*column.Vector) error {
			total += n
			return nil
		}))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; total != rows || allocated > batchBytes/2 {
			t.Errorf("%s: %d rows took %d bytes", name, total, allocated)
		}
	}
}
