package arrowio_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mcbatch/mcbatch/internal/arrowio"
)

func TestSizesGoByDecompressedBytes(t *testing.T) {
	rows, schema := []int64{3, 0, 100_000, 7}, arrow.NewSchema([]arrow.Field{{Name: "zero", Type: arrow.PrimitiveTypes.Int64}}, nil)
	file, createErr := os.Create(filepath.Join(t.TempDir(), "zeros.arrow"))
	w, err := ipc.NewFileWriter(file, ipc.WithSchema(schema), ipc.WithZstd())
	if err = errors.Join(createErr, err); err != nil {
		t.Fatal(err)
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, n := range rows {
		builder.Field(0).AppendEmptyValues(int(n))
		err = errors.Join(err, w.Write(builder.NewRecord()))
	}
	if err = errors.Join(err, w.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	data, readErr := os.ReadFile(file.Name())
	opened, err := arrowio.Open(bytes.NewReader(data), int64(len(data)))
	if err = errors.Join(readErr, err); err != nil {
		t.Fatal(err)
	}
	for limit, want := range map[int64][]int64{900_000: rows, 700_000: nil} {
		if got, err := opened.Sizes(limit); err != nil || !slices.Equal(got, want) {
			t.Errorf("within %d bytes: got %v %v, want %v", limit, got, err, want)
		}
	}
}
