package parquetio_test

import (
	"bytes"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

func footerOf(t *testing.T, data []byte) *parquetio.File {
	t.Helper()
	file, err := parquetio.ReadFooter(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	return file
}

// rowsOf spells the rows of the first row group.
func rowsOf(t *testing.T, data []byte) (string, error) {
	file := footerOf(t, data)
	var rows []string
	slice := parquetio.Slice{File: file, Columns: file.All(), To: file.Groups[0].Rows}
	err := new(parquetio.Decoder).Scan(bytes.NewReader(data), 100, slice, func(n int, columns []*column.Vector) error {
		for i := range n {
			rows = append(rows, column.RowText(columns, i))
		}
		return nil
	})
	return strings.Join(rows, " "), err
}

// Spark refuses a file that has the type UUID, or a timestamp in nanoseconds other than INT96.
func TestWriterUsesTypesThatSparkOpens(t *testing.T) {
	fields := []column.Field{{Name: "id", Type: column.Type{Kind: column.UUID}}, {Name: "at", Type: column.Nanos}}
	columns := column.New(column.Types(fields)...)
	id := uuid.MustParse("00112233-4455-6677-8899-aabbccddeeff")
	for _, nanos := range []int64{-1, 1_767_225_600_123_456_789} {
		columns[0].AppendBytes(id[:])
		columns[1].AppendWord(uint64(nanos))
	}
	var out bytes.Buffer
	w := parquetio.NewWriter(&out, fields)
	check(t, w.Write(columns))
	check(t, w.Close(nil, nil))

	opened, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	check(t, err)
	for _, want := range []string{"binary id (STRING)", "int96 at;"} {
		if schema := opened.Schema().String(); !strings.Contains(schema, want) {
			t.Errorf("the schema lacks %q: %s", want, schema)
		}
	}
	for i, f := range footerOf(t, out.Bytes()).Fields {
		if f.Type != fields[i].Type {
			t.Errorf("%s came back as %v", f.Name, f.Type)
		}
	}
	got, err := rowsOf(t, out.Bytes())
	if want := "(" + id.String() + ", 1969-12-31T23:59:59.999999999Z) (" + id.String() + ", 2026-01-01T00:00:00.123456789Z)"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

// bigNumerics writes decimal(76,38) values, as BigQuery exports BIGNUMERIC.
func bigNumerics(t *testing.T, values ...string) []byte {
	var out bytes.Buffer
	w := parquet.NewGenericWriter[any](&out, parquet.NewSchema("log", parquet.Group{"x": parquet.Decimal(38, 76, parquet.FixedLenByteArrayType(32))}))
	for _, value := range values {
		scaled, _ := new(big.Rat).SetString(value + "e38")
		unscaled := new(big.Int).Mod(scaled.Num(), new(big.Int).Lsh(big.NewInt(1), 256))
		_, err := w.WriteRows([]parquet.Row{{parquet.FixedLenByteArrayValue(unscaled.FillBytes(make([]byte, 32))).Level(0, 0, 0)}})
		check(t, err)
	}
	check(t, w.Close())
	return out.Bytes()
}

func TestBigNumeric(t *testing.T) {
	got, err := rowsOf(t, bigNumerics(t, "12.5", "-0.1", "0", "9007199254740992"))
	if want := "12.5 -0.1 0 9007199254740992"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err := rowsOf(t, bigNumerics(t, "9007199254740993")); err == nil || !strings.Contains(err.Error(), "cannot hold 9007199254740993") {
		t.Errorf("an integer that a float rounds gave %v", err)
	}
}

func TestBounds(t *testing.T) {
	data, err := logtest.Parquet("n:int32 at:millis u:uint64 s:text\n-5 00:01 1 a\n7 null 2 b\n---\n9 00:00 3 c")
	check(t, err)
	file := footerOf(t, data)
	const midnight = 1_767_225_600_000
	for _, c := range []struct {
		group, field int
		want         column.Range
	}{
		{0, 0, column.Range{Min: -5, Max: 7}},
		{1, 0, column.Range{Min: 9, Max: 9}},
		{0, 1, column.Range{Min: midnight + 60_000, Max: midnight + 60_000, MayBeNull: true}},
	} {
		c.want.Type = file.Fields[c.field].Type
		if got, ok := file.Bounds(c.group, c.field); !ok || got != c.want {
			t.Errorf("group %d, field %d: got %+v, %v; want %+v", c.group, c.field, got, ok, c.want)
		}
	}
	for _, field := range []int{2, 3} {
		if got, ok := file.Bounds(0, field); ok {
			t.Errorf("%s has the bounds %+v, though it does not sort as signed integers", file.Fields[field].Name, got)
		}
	}
}

// A page with more entries than are decoded at a time, as DuckDB writes for lists.
func TestPageOfManyWindows(t *testing.T) {
	type row struct {
		Index  *int64    `parquet:"index,optional,dict"`
		Nested [][]int32 `parquet:"nested,list"`
	}
	const rows = 150_000
	samples := make([]row, rows)
	var want []string
	for i := range samples {
		index := "null"
		if i%1000 != 7 {
			samples[i].Index = new(int64(i / 50 % 3 * (i % 11)))
			index = fmt.Sprint(*samples[i].Index)
		}
		samples[i].Nested = [][]int32{{int32(i)}, {}}[:i%3]
		want = append(want, fmt.Sprintf("(%s, %s)", index, strings.ReplaceAll(fmt.Sprint(samples[i].Nested), " ", ", ")))
	}
	var out bytes.Buffer
	check(t, parquet.Write(&out, samples, parquet.PageBufferSize(1<<30), parquet.Compression(&parquet.Snappy)))
	got, err := rowsOf(t, out.Bytes())
	if err != nil || got != strings.Join(want, " ") {
		t.Errorf("got other rows, or the error %v", err)
	}
	file := footerOf(t, out.Bytes())
	size, err := parquetio.PageBytes(bytes.NewReader(out.Bytes()), parquetio.Slice{File: file, Columns: []int{1}})
	if chunk := file.Groups[0].Chunks[1]; err != nil || size < chunk.Uncompressed || size > chunk.Uncompressed+chunk.Size {
		t.Errorf("the one page of %+v takes %d bytes, %v", chunk, size, err)
	}
}
