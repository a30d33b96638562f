package catalog

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/internal/tabletest"
)

// offline is the disk alone, as damaged metadata may name any location.
type offline struct {
	storage.Store
	root string
}

func (s offline) Stat(ctx context.Context, location string) (storage.Object, error) {
	if !strings.HasPrefix(location, s.root) {
		return storage.Object{}, fault.Usage("%s lies outside the table", location)
	}
	return s.Store.Stat(ctx, location)
}

// fuzzFile puts other bytes in the place of one file of an input. Listing it and reading its deletes must then work, or blame the data.
func fuzzFile(f *testing.F, root, name string) {
	path := filepath.Join(root, name)
	original, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(original)
	f.Add(original[:len(original)/2])
	store := offline{storage.New(storage.Config{}), root}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		snapshot, err := List(t.Context(), store, root, "")
		for _, file := range snapshot.Files {
			if file.InTable != nil && err == nil {
				_, err = file.InTable.Deleted(t.Context())
			}
		}
		if err != nil && !errors.Is(err, fault.ErrData) || bytes.Equal(data, original) && (err != nil || len(snapshot.Files) == 0) {
			t.Errorf("it lists %d files, with the error %v", len(snapshot.Files), err)
		}
	})
}

func tempRoot(f *testing.F) string {
	root, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	return root
}

func FuzzDeltaCommit(f *testing.F) {
	d := &tabletest.Delta{T: f, Root: tempRoot(f)}
	file := d.File("1", "a\n1\n2", tabletest.Object{"p": "1.50", "t": "2026-01-01 10:00:00"})
	d.Commit(tabletest.Protocol("columnMapping"), d.Metadata("a:[long]:b p:decimal(5,2) t:timestamp", "name", "p", "t"),
		tabletest.Object{"add": d.Without(file, "i", 1)}, tabletest.Object{"remove": file})
	fuzzFile(f, d.Root, "_delta_log/00000000000000000000.json")
}

func FuzzDeltaCheckpoint(f *testing.F) {
	root := tempRoot(f)
	if err := os.CopyFS(root, os.DirFS(logtest.Path("testdata", "shop"))); err != nil {
		f.Fatal(err)
	}
	fuzzFile(f, root, "_delta_log/00000000000000000001.checkpoint.parquet")
}

func icebergTable(f *testing.F) string {
	c := &tabletest.Iceberg{T: f, Root: tempRoot(f), Columns: "day:date a:long", Transform: "month"}
	c.Commit(c.Data("1", "a\n1", 1), c.Data("2", "a\n1", 2), c.Positions("d", 1, "1 0"), c.Vector("v", "2", 2, 0))
	return c.Root
}

func FuzzIcebergMetadata(f *testing.F) { fuzzFile(f, icebergTable(f), "metadata/v1.metadata.json") }

func FuzzIcebergManifest(f *testing.F) { fuzzFile(f, icebergTable(f), "metadata/1-m0.avro") }

func FuzzSparkBatch(f *testing.F) {
	f.Add([]byte("v1\n" + `{"path":"file:///log/a=1/b=%2F/part-0","action":"add"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		committed := map[string]bool{}
		if addSparkBatch(committed, data) == nil && len(committed) > len(data) {
			t.Errorf("%d bytes name %d files", len(data), len(committed))
		}
	})
}

// FuzzDeletionVector goes behind the checksum, which would stop nearly every mutation.
func FuzzDeletionVector(f *testing.F) {
	d := &tabletest.Delta{T: f}
	for _, rows := range [][]uint64{{}, {1, 5, 70_000}, {1 << 33}} {
		f.Add(decodeZ85(d.Without(nil, "i", rows...)["deletionVector"].(tabletest.Object)["pathOrInlineDv"].(string)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := decodeDeletionVector(data)
		if err == nil && !rows.IsEmpty() && rows.Rank(rows.Maximum()) != rows.GetCardinality() {
			t.Error("the rows are not in order")
		}
	})
}

// FuzzConstant wants each value that it accepts to be read again from how it prints.
func FuzzConstant(f *testing.F) {
	for _, seed := range []string{"-12.50", "1E+2", "true", "2026-01-02", "1969-12-31 23:59:59.5", "2026-01-02T03:04:05+02:00", "03:04:05", "Infinity"} {
		f.Add(seed)
	}
	types := append(slices.Collect(maps.Values(primitives)), column.Type{Kind: column.Decimal, Digits: 38, Scale: 2})
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range types {
			value, err := constant(typ, text)
			if err != nil || typ.Is(column.Binary) || typ.IsInstant() && (value.Instant(0).Year() < 0 || value.Instant(0).Year() > 9999) {
				continue
			}
			again, err := constant(typ, value.Text(0))
			if err != nil || again.Text(0) != value.Text(0) {
				t.Errorf("%q as %v prints as %s, which is not read back: %v", text, typ, value.Text(0), err)
			}
		}
	})
}

func TestConstants(t *testing.T) {
	money := column.Type{Kind: column.Decimal, Digits: 38, Scale: 2}
	for _, c := range []struct {
		typ   column.Type
		value any
		want  string
	}{
		{money, "-12345678901234567890123.5", "-12345678901234567890123.50"},
		{money, "1E+2", "100.00"},
		{money, big.NewRat(-1, 4), "-0.25"},
		{money, "0.001", ""},
		{column.Days, "1969-12-31", "1969-12-31"},
		{column.Days, int32(-1), "1969-12-31"},
		{column.Int32, "2147483648", ""},
		{column.Float64, float32(0.1), "0.10000000149011612"},
		{primitives["timestamptz"], "2026-01-02T03:04:05.000006+02:00", "2026-01-02T01:04:05.000006Z"},
		{primitives["timestamp_ns"], "9999-01-01 00:00:00", ""},
		{primitives["time"], time.Hour, "01:00:00"},
		{primitives["uuid"], make([]byte, 16), "00000000-0000-0000-0000-000000000000"},
	} {
		got := ""
		if value, err := constant(c.typ, c.value); err == nil {
			got = value.Text(0)
		}
		if got != c.want {
			t.Errorf("%v as %v is %q, want %q", c.value, c.typ, got, c.want)
		}
	}
}
