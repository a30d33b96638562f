package reader

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/s3test"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// tree maps paths to contents. NAME.table becomes the log NAME.parquet, and a content of "-> TARGET" makes a link.
type tree map[string]string

// write returns the folder, with a final slash.
func (files tree) write(t testing.TB) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	noError(t, err)
	for name, content := range files {
		path := filepath.Join(root, name)
		noError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		stem, isTable := strings.CutSuffix(path, ".table")
		target, isLink := strings.CutPrefix(content, "-> ")
		switch {
		case isLink:
			noError(t, os.Symlink(target, path))
		case isTable:
			data, err := logtest.Parquet(content)
			noError(t, err)
			noError(t, os.WriteFile(stem+".parquet", data, 0o666))
		default:
			noError(t, os.WriteFile(path, []byte(content), 0o666))
		}
	}
	return root + "/"
}

// onDiskAndInS3 gives test a local folder, and then a copy of it in S3.
func onDiskAndInS3(t *testing.T, folder string, test func(t *testing.T, root string)) {
	t.Run("disk", func(t *testing.T) { test(t, folder) })
	t.Run("s3", func(t *testing.T) {
		server := s3test.Start(t)
		server.Setenv(t)
		server.Upload(t, folder, "copy")
		test(t, "s3://"+s3test.Bucket+"/copy/")
	})
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t testing.TB, err, class error, cause string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one of the class %q that says %q", err, class, cause)
	}
}

// listQuery is an input, with the options that decide which of its rows are read.
type listQuery struct {
	input, snapshot, where string
	types                  map[string]string
}

func (q listQuery) list(t testing.TB) (*Listing, storage.Store, error) {
	store := storage.New(storage.Config{})
	listing, err := ListAt(t.Context(), store, []string{q.input}, nil, q.snapshot)
	if err != nil {
		return nil, nil, err
	}
	return listing, store, listing.Select(t.Context(), store, q.where)
}

// rows spells each row as the values of the named columns, or of all that the files have, and sorts them.
func (q listQuery) rows(t testing.TB, names ...string) ([]string, error) {
	listing, store, err := q.list(t)
	if err != nil {
		return nil, err
	}
	log, err := Opener{Workers: 2, Cache: 1 << 20, Types: q.types}.Open(t.Context(), store, listing, listing.Entries)
	if err != nil || len(log.Objects) == 0 {
		return nil, err
	}
	if len(names) == 0 {
		names = slices.Sorted(slices.Values(column.Names(log.Fields[:log.fromPaths])))
	}
	var columns []int
	for _, name := range names {
		c := slices.Index(column.Names(log.Fields), name)
		if c < 0 {
			return nil, fault.Usage("there is no column %s", name)
		}
		if err := log.check(c, false); err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	layout := &Layout{log: log, columns: slices.Sorted(slices.Values(columns))}
	source := newColumnReader(layout)
	var rows []string
	next := map[*Object]int64{}
	// Small tasks cut a large row group into pieces.
	for _, task := range layout.Plan(2, 16, math.MaxInt64).tasks {
		for i := range task.splits {
			s := &task.splits[i]
			err := source.scan(t.Context(), s, func(read chunk) error {
				if read.first != next[s.object] {
					t.Errorf("%s goes on at row %d, after %d rows", s.object.Path, read.first, next[s.object])
				}
				next[s.object] += int64(read.rows)
				for row := range read.rows {
					cells := make([]string, len(columns))
					for i, c := range columns {
						cells[i] = read.columns[c].Text(row)
					}
					rows = append(rows, strings.Join(cells, " "))
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(rows)
	return rows, nil
}

// wantRows takes the names of the columns, and then the rows, set apart by semicolons.
func (q listQuery) wantRows(t testing.TB, names, want string) {
	t.Helper()
	rows, err := q.rows(t, strings.Fields(names)...)
	noError(t, err)
	if got := strings.Join(rows, "; "); got != want {
		t.Errorf("%+v:\n got %s\nwant %s", q, got, want)
	}
}

func listedNames(listing *Listing, root string) string {
	var names []string
	for _, e := range listing.Entries {
		names = append(names, strings.TrimPrefix(e.Name, root))
	}
	return strings.Join(names, " ")
}

func sparkBatch(paths ...string) string {
	batch := "v1"
	for _, path := range paths {
		batch += "\n" + `{"path":"s3a://elsewhere/env=prod/` + path + `","size":1,"isDir":false,"action":"add"}`
	}
	return batch
}

func TestWhichFilesAreTheLog(t *testing.T) {
	files := tree{
		"spark/_spark_metadata/0":         "expired, and never read",
		"spark/_spark_metadata/9.compact": sparkBatch("d=a%2520b/p0", "d=2/p0"),
		"spark/_spark_metadata/10":        sparkBatch("d=2/p1"),
		"spark/_spark_metadata/.11.tmp":   sparkBatch("d=2/p2"),
		"gap/_spark_metadata/1":           sparkBatch("p"),
		"cut/_spark_metadata/0":           sparkBatch("p")[:20],
		"hf/train/state.json":             `{"_data_files": [{"filename": "data-0.arrow"}]}`,
		"hf-cut/state.json":               `{"_data_files": [{"filename": "data-0.arrow"}, {"filename": "data-1.arrow"}]}`,
		"hf-indices/state.json":           `{"_data_files": [], "_indices_data_files": [{"filename": "indices.arrow"}]}`,
		"other/state.json":                `{"epoch": 3}`,
		"dbio/d=1/_committed_1":           `{"added": ["part-0-tid-1-a"], "removed": []}`,
		"dbio/d=1/_committed_2":           `{"added": ["part-0-tid-2-a"], "removed": ["part-0-tid-1-a"]}`,
	}
	for name := range strings.FieldsSeq(`
		plain/part-10 plain/part-2.parquet plain/part-2.parquet.20260301 plain/notes.txt plain/_SUCCESS plain/.git/a plain/_k=1/a plain/base_1/a
		plain/b.parquet._COPYING_ plain/c._COPYING_/a plain/b.parquet.crdownload plain/b.parquet.6eF5b5da plain/metadata/a
		spark/d=a%20b/p0 spark/d=2/p0 spark/d=2/p1 spark/d=2/p2 spark/d=3/p0 gap/p cut/p
		hf/train/data-0.arrow hf/train/cache-1.arrow hf-cut/data-0.arrow hf-indices/indices.arrow other/a.arrow
		hf-cache/dataset_info.json hf-cache/log-train.arrow hf-cache/cache-0123456789abcdef.arrow
		dbio/d=1/part-0-tid-1-a dbio/d=1/part-0-tid-2-a dbio/d=1/part-0-tid-2-retry dbio/d=1/_started_3 dbio/d=1/part-0-tid-3-a dbio/d=1/part-0-tid-4-a
		robot/meta/info.json robot/meta/tasks.parquet robot/data/a
		hive/d=1/base_0000002/000000_0 acid/delta_0000001_0000001_0000/bucket_0 hudi/.hoodie/hoodie.properties hudi/d=1/a
		lake/delta/_delta_log/0.json lake/delta/d=1/a ice/t/metadata/v1.metadata.json ice/t/data/d=1/a`) {
		files[name] = "x"
	}
	onDiskAndInS3(t, files.write(t), func(t *testing.T, root string) {
		for input, want := range map[string]string{
			"plain":            "plain/_k=1/a plain/base_1/a plain/metadata/a plain/part-2.parquet plain/part-2.parquet.20260301 plain/part-10",
			"plain/notes.txt":  "plain/notes.txt",
			"spark":            "spark/d=2/p0 spark/d=2/p1 spark/d=a%20b/p0",
			"spark/d=2":        "spark/d=2/p0 spark/d=2/p1",
			"spark/d=[23]/p*":  "spark/d=2/p0 spark/d=2/p1",
			"spar?/*/*":        "spark/d=2/p0 spark/d=2/p1 spark/d=a%20b/p0",
			"spark/d=2/p2":     "spark/d=2/p2",
			"hf":               "hf/train/data-0.arrow",
			"hf/*/*.arrow":     "hf/train/data-0.arrow",
			"hf-cache":         "hf-cache/log-train.arrow",
			"other":            "other/a.arrow",
			"dbio":             "dbio/d=1/part-0-tid-2-a dbio/d=1/part-0-tid-4-a",
			"dbio/d=1/part-*":  "dbio/d=1/part-0-tid-2-a dbio/d=1/part-0-tid-4-a",
			"robot":            "robot/data/a",
			"lake/delta/d=1/a": "lake/delta/d=1/a",
		} {
			listing, _, err := listQuery{input: root + input}.list(t)
			noError(t, err)
			if got := listedNames(listing, root); got != want {
				t.Errorf("%s lists %s, want %s", input, got, want)
			}
		}
		for input, cause := range map[string]string{
			"gap": "lacks batch 0", "cut": "_spark_metadata/0 is damaged", "hf-cut": "data-1.arrow, which is not there", "hf-indices": "flatten_indices",
			"hive": "Hive", "acid/*/*": "Hive", "hudi": "Hudi", "hudi/d=1": "Hudi",
			"lake": "give its root, " + root + "lake/delta,", "lake/delta/d=1": "Delta", "lake/delta/d=*/a": "Delta", "la*/*/d=1/a": "Delta",
			"ice": "Iceberg", "ice/t/data/d=1": "Iceberg", "ice/*/data": "Iceberg",
		} {
			_, _, err := listQuery{input: root + input}.list(t)
			wantFault(t, err, fault.ErrData, cause)
		}
	})
}

func TestSparkStreamThatHasCommittedNothing(t *testing.T) {
	root := tree{"part-0": "x"}.write(t)
	noError(t, os.Mkdir(root+"_spark_metadata", 0o777))
	listing, _, err := listQuery{input: root}.list(t)
	noError(t, err)
	if len(listing.Entries) != 0 || !slices.Equal(listing.Passed, []string{root + "part-0"}) {
		t.Errorf("it lists %v, and passes by %v", listing.Entries, listing.Passed)
	}
}

func TestLinksKeepPartitionValues(t *testing.T) {
	root := tree{
		"log/day=1/a.table": "x\n1", "log/day=2/a.table": "x\n2", "log/current": "-> day=2", "log/best.parquet": "-> day=1/a.parquet",
		"blobs/b.table": "x\n3", "blobs/day=3": "-> raw", "blobs/raw/c.table": "x\n4",
		"view/arm=a": "-> ../log/day=1",
	}.write(t)
	listQuery{input: root + "log"}.wantRows(t, "day x _file", "1 1 "+root+"log/day=1/a.parquet; 2 2 "+root+"log/day=2/a.parquet")
	listQuery{input: root + "log", where: "day >= 2"}.wantRows(t, "x", "2")
	listQuery{input: root + "log/current"}.wantRows(t, "day x", "2 2")
	listQuery{input: root + "blobs"}.wantRows(t, "day x", "3 4; null 3")
	listQuery{input: root + "view"}.wantRows(t, "arm day x", "a 1 1")
	listQuery{input: "file://" + root + "log/day%3D1"}.wantRows(t, "day x", "1 1")
}

func TestListingHoldsEachFileOnceInInputOrder(t *testing.T) {
	root := tree{"a/2": "x", "a/10": "x", "a/out": "x", "b/1": "x"}.write(t)
	t.Chdir(root)
	store := storage.New(storage.Config{})
	listing, err := List(t.Context(), store, []string{"b", "a/1*", root + "a", "a/2"}, []string{root + "a/out"})
	noError(t, err)
	if got := listedNames(listing, root); got != "a/2 a/10 b/1" || listing.Tables != nil {
		t.Errorf("it lists %s, and the tables %v", got, listing.Tables)
	}
	_, err = List(t.Context(), store, []string{"a", "first", "second"}, nil)
	wantFault(t, err, fault.ErrUsage, "first: no such file")
	_, err = ListAt(t.Context(), store, []string{"a"}, nil, "3")
	wantFault(t, err, fault.ErrUsage, "--snapshot needs exactly one input")
}
