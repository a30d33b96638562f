package reader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/klauspost/compress/gzip"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// countedRows is enough for text to fill several blocks. Row i of a counted log has n = i, a label that spells i, and an unread column.
const countedRows = 120_000

var countedFields = []column.Field{{Name: "unread", Type: column.String}, {Name: "n", Type: column.Int64}, {Name: "label", Type: column.String}}

func countedLabel(i int64) string { return fmt.Sprint("row,\n", i) }

func countedBatches(use func([]*column.Vector) error) error {
	const batchRows = 10_000
	for from := int64(0); from < countedRows; from += batchRows {
		columns := column.New(column.Types(countedFields)...)
		for i := from; i < from+batchRows; i++ {
			columns[0].AppendBytes([]byte("padding padding padding"))
			columns[1].AppendWord(uint64(i))
			columns[2].AppendBytes([]byte(countedLabel(i)))
		}
		if err := use(columns); err != nil {
			return err
		}
	}
	return nil
}

func countedRecords() array.RecordReader { return arrowio.NewReader(countedFields, countedBatches) }

func writeRecords(w interface {
	io.Closer
	Write(arrow.Record) error
}) error {
	records := countedRecords()
	defer records.Release()
	for records.Next() {
		if err := w.Write(records.Record()); err != nil {
			return err
		}
	}
	return w.Close()
}

func writeLines(out io.Writer, header, format string) error {
	text := bytes.NewBufferString(header)
	for i := range countedRows {
		fmt.Fprintf(text, format, i)
	}
	_, err := text.WriteTo(out)
	return err
}

// countedWriters write the counted log in each format, by the name of its file.
var countedWriters = map[string]func(*os.File) error{
	"log.parquet": func(f *os.File) error {
		w := parquetio.NewWriter(f, countedFields)
		err := countedBatches(func(columns []*column.Vector) error { return errors.Join(w.Write(columns), w.EndGroup()) })
		return errors.Join(err, w.Close(nil, nil))
	},
	"log.arrow": func(f *os.File) error {
		w, err := ipc.NewFileWriter(f, ipc.WithSchema(countedRecords().Schema()))
		return errors.Join(err, writeRecords(w))
	},
	"log.arrows": func(f *os.File) error {
		return writeRecords(ipc.NewWriter(f, ipc.WithSchema(countedRecords().Schema())))
	},
	"log.csv": func(f *os.File) error {
		return writeLines(f, "unread,n,label\n", "padding padding padding,%d,\"row,\n%[1]d\"\n")
	},
	"log.jsonl.gz": func(f *os.File) error {
		w := gzip.NewWriter(f)
		return errors.Join(writeLines(w, "", `{"unread":"padding","n":%d,"label":"row,\n%[1]d"}`+"\n"), w.Close())
	},
}

func openWritten(t *testing.T, opener Opener, name string, write func(*os.File) error) (*Log, error) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	if err == nil {
		err = errors.Join(write(file), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	store := storage.New(storage.Config{})
	listing, err := List(t.Context(), store, []string{file.Name()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return opener.Open(t.Context(), store, listing, listing.Entries)
}

// scanCounted scans each task in a goroutine of its own. It returns the first row and the row count of each, and the first error.
func scanCounted(t *testing.T, log *Log, workers int, use BatchFunc) (spans [][2]int64, err error) {
	y := &Layout{log: log, columns: []int{1, 2}}
	plan := y.Plan(workers, 500, math.MaxInt32)
	var group sync.WaitGroup
	var lock sync.Mutex
	for task := range plan.Tasks(t.Context()) {
		lock.Lock()
		i := len(spans)
		spans = append(spans, [2]int64{-1, 0})
		lock.Unlock()
		group.Go(func() {
			scanErr := newColumnReader(y).scanTask(t.Context(), task, func(c chunk) error {
				lock.Lock()
				defer lock.Unlock()
				if spans[i][0] < 0 {
					spans[i][0] = c.first
				}
				spans[i][1] += int64(c.rows)
				return use(c.first, c.rows, c.columns)
			})
			lock.Lock()
			defer lock.Unlock()
			if err == nil {
				err = scanErr
			}
		})
	}
	group.Wait()
	return spans, err
}

func checkCounted(firstRow int64, rows int, columns []*column.Vector) error {
	for i := range rows {
		row := firstRow + int64(i)
		if got, want := column.RowText(columns[1:3], i), fmt.Sprintf("(%d, %s)", row, countedLabel(row)); got != want {
			return fmt.Errorf("row %d is %q", row, got)
		}
	}
	return nil
}

// checkSource requires that tasks hold every row once, in order and under its own number, and that an error of the caller comes back as it is.
func checkSource(t *testing.T, open func() *Log, shared bool) {
	for _, workers := range []int{1, 3} {
		log := open()
		if got := log.Fields[:len(countedFields)]; !slices.Equal(column.Names(got), column.Names(countedFields)) || !slices.Equal(column.Types(got), column.Types(countedFields)) {
			t.Fatalf("the fields are %v", got)
		}
		spans, err := scanCounted(t, log, workers, checkCounted)
		if err != nil {
			t.Fatal(err)
		}
		var next int64
		for _, span := range spans {
			if span[1] > 0 && span[0] != next {
				t.Fatalf("with %d workers, a task starts at row %d, not %d", workers, span[0], next)
			}
			next += span[1]
		}
		if next != countedRows || workers > 1 && shared != (len(spans) > 1) {
			t.Errorf("with %d workers, %d tasks have %d rows", workers, len(spans), next)
		}
	}
	stop := fault.Data("stop")
	if _, err := scanCounted(t, open(), 3, func(int64, int, []*column.Vector) error { return stop }); err == nil || err.Error() != stop.Error() {
		t.Errorf("an error of the caller came back as %v", err)
	}
}

func TestSourceContract(t *testing.T) {
	for name, write := range countedWriters {
		t.Run(name, func(t *testing.T) {
			// With so little memory, every Arrow batch and Parquet page counts as large.
			log, err := openWritten(t, Opener{Workers: 3, Cache: 1, PageMemory: 3}, name, write)
			if err != nil {
				t.Fatal(err)
			}
			checkSource(t, func() *Log { return log }, name != "log.arrows")
		})
	}
	for name, held := range map[string]int64{"records that are held": math.MaxInt64, "records that are streamed": 1} {
		t.Run(name, func(t *testing.T) {
			checkSource(t, func() *Log {
				records := countedRecords()
				t.Cleanup(records.Release)
				log, err := FromRecords(records, held)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(log.Close)
				return log
			}, true)
		})
	}
}

func TestObjectBounds(t *testing.T) {
	log, err := openWritten(t, Opener{Workers: 1}, "log.parquet", countedWriters["log.parquet"])
	if err != nil {
		t.Fatal(err)
	}
	want := column.Range{Type: column.Int64, Min: 20_000, Max: 29_999}
	if got, ok := log.Objects[0].Bounds(2, "n"); !ok || got != want {
		t.Errorf("got %+v, %v; want %+v", got, ok, want)
	}
}

func TestPrefetcherReadsInOrder(t *testing.T) {
	want := strings.Repeat("0123456789", 100)
	for _, partSize := range []int64{1, 64, 5000} {
		got, err := io.ReadAll(&prefetcher{file: strings.NewReader(want), size: int64(len(want)), partSize: partSize})
		if err != nil || string(got) != want {
			t.Errorf("in parts of %d: got %.20q, %v", partSize, got, err)
		}
	}
}

func TestVariantsAreKnownByTheirMembers(t *testing.T) {
	binary := column.Type{Kind: column.Binary}
	member := func(name string, typ column.Type) column.Field {
		return column.Field{Name: "v." + name, Struct: "v", Type: typ}
	}
	for _, c := range []struct {
		fields  []column.Field
		refused bool
	}{
		{[]column.Field{member("metadata", binary), member("value", binary)}, true},
		{[]column.Field{member("metadata", binary), member("typed_value", column.Int64)}, true},
		{[]column.Field{member("metadata", binary), member("value", column.Float64)}, false},
		{[]column.Field{member("metadata", binary), member("value", binary), member("id", binary)}, false},
	} {
		log, err := openWritten(t, Opener{Workers: 1}, "log.parquet", func(f *os.File) error {
			columns := column.New(column.Types(c.fields)...)
			for _, v := range columns {
				v.AppendWord(0)
			}
			w := parquetio.NewWriter(f, c.fields)
			return errors.Join(w.Write(columns), w.Close(nil, nil))
		})
		if err != nil {
			t.Fatal(err)
		}
		_, err = log.Resolve(t.Context(), Roles{Episode: []string{None}, State: []string{"v"}, Reward: "1"}, Needs{})
		if refused := err != nil && strings.Contains(err.Error(), "is a Variant"); refused != c.refused || !refused && err != nil {
			t.Errorf("%v gave %v", column.Names(c.fields), err)
		}
	}
}
