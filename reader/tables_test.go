package reader

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/internal/tabletest"
)

type action = tabletest.Object

func (q listQuery) wantFiles(t *testing.T, want string) {
	t.Helper()
	listing, _, err := q.list(t)
	noError(t, err)
	if got := listedNames(listing, storage.WithSlash(q.input)); got != want {
		t.Errorf("%+v lists %q, want %q", q, got, want)
	}
}

// changedFiles names the files of two snapshots whose versions differ.
func changedFiles(t *testing.T, root, before, after string) string {
	t.Helper()
	versions := map[string]string{}
	var changed []string
	for _, snapshot := range []string{before, after} {
		listing, _, err := listQuery{input: root, snapshot: snapshot}.list(t)
		noError(t, err)
		if len(listing.Tables) != 1 || listing.Tables[0].Snapshot != snapshot {
			t.Errorf("the listing of snapshot %s has the tables %+v", snapshot, listing.Tables)
		}
		for _, e := range listing.Entries {
			if version, known := versions[e.URL]; known && version != e.Version || !storage.IsImmutable(e.Version) {
				changed = append(changed, strings.TrimPrefix(e.Name, root))
			}
			versions[e.URL] = e.Version
		}
	}
	return strings.Join(changed, " ")
}

func wantChanged(t *testing.T, root, before, after, want string) {
	t.Helper()
	if got := changedFiles(t, root, before, after); got != want {
		t.Errorf("from snapshot %s to %s, %q changed, want %q", before, after, got, want)
	}
}

func TestDeltaSnapshots(t *testing.T) {
	folder := tree{"stray.table": "a\n99"}.write(t)
	d := &tabletest.Delta{T: t, Root: folder}
	one := d.File("day=wrong/1%20.parquet", "a:int32 b:text\n1 x\n2 y\n3 z", action{"d": "2026-01-01"})
	two := d.File("2.parquet", "a b:text c:float\n4 w 0.5", action{"d": ""})
	gone := d.File("3.parquet", "a\n5", action{"d": "2026-01-03"})
	d.Commit(tabletest.Protocol("columnMapping", "deletionVectors"), d.Metadata("id:integer:a name:string:b day:date:d", "name", "day"),
		action{"add": one}, action{"add": gone})
	d.Commit(d.Metadata("id:long:a label:string:b name:double:c day:date:d", "name", "day"), action{"add": two}, action{"remove": gone})
	d.Commit(action{"add": d.Without(one, "i", 1)}, action{"remove": one})
	onDiskAndInS3(t, folder, func(t *testing.T, root string) {
		listQuery{input: root, snapshot: "0"}.wantRows(t, "id name day", "1 x 2026-01-01; 2 y 2026-01-01; 3 z 2026-01-01; 5 null 2026-01-03")
		listQuery{input: root}.wantRows(t, "id label name day", "1 x null 2026-01-01; 3 z null 2026-01-01; 4 w 0.5 null")
		listQuery{input: root, where: "day >= '2026-01-01' and id > 0"}.wantFiles(t, "day=wrong/1%20.parquet")
		listQuery{input: root, where: "day == nil"}.wantFiles(t, "2.parquet")
		listQuery{input: root, where: "day == nil or id > 0"}.wantFiles(t, "2.parquet day=wrong/1%20.parquet")
		wantChanged(t, root, "0", "1", "day=wrong/1%20.parquet")
		wantChanged(t, root, "1", "2", "day=wrong/1%20.parquet")
		wantChanged(t, root, "2", "2", "")
		for snapshot, cause := range map[string]string{"3": "has no version 3; the latest is 2", "main": "must be a version"} {
			_, err := listQuery{input: root, snapshot: snapshot}.rows(t)
			wantFault(t, err, fault.ErrUsage, cause)
		}
		_, err := List(t.Context(), storage.New(storage.Config{}), []string{root, root + "2.parquet"}, nil)
		wantFault(t, err, fault.ErrData, "listed twice")
	})
}

func TestDeltaHeedsColumnMappingOnlyWhereTheProtocolAllowsIt(t *testing.T) {
	d := &tabletest.Delta{T: t, Root: t.TempDir()}
	d.Commit(tabletest.Protocol(), d.Metadata("A:long:b v:variant", "name"), action{"add": d.File("1", "a b\n1 2", nil)})
	listQuery{input: d.Root}.wantRows(t, "", "1")
	listQuery{input: d.Root}.wantRows(t, "A", "1")
}

func TestDeltaPassesByABrokenCheckpoint(t *testing.T) {
	root := tree{
		"_delta_log/_last_checkpoint": `{"version": 1}`,
		"_delta_log/00000000000000000001.checkpoint.0000000001.0000000002.parquet": "the first of two parts",
	}.write(t)
	d := &tabletest.Delta{T: t, Root: root}
	d.Commit(tabletest.Protocol(), d.Metadata("a:long", ""), action{"add": d.File("1", "a\n1", nil)})
	d.Commit(action{"add": d.File("2", "a\n2", nil)})
	listQuery{input: root}.wantRows(t, "a", "1; 2")
}

func TestDeltaRefusals(t *testing.T) {
	for cause, spoil := range map[string]func(d *tabletest.Delta, file action){
		"reader feature catalogManaged":  func(d *tabletest.Delta, _ action) { d.Commit(tabletest.Protocol("catalogManaged")) },
		"unknown mode":                   func(d *tabletest.Delta, _ action) { d.Commit(d.Metadata("a:long", "hash")) },
		"it has no field ids":            func(d *tabletest.Delta, _ action) { d.Commit(d.Metadata("a:long", "id")) },
		`"x" is not of the type int64`:   func(d *tabletest.Delta, _ action) { d.Commit(d.Metadata("a:long p:long", "", "p")) },
		"1.json is damaged (it is empty": func(d *tabletest.Delta, _ action) { d.Commit() },
		"without a size":                 func(d *tabletest.Delta, _ action) { d.Commit(action{"add": action{"path": "2"}}) },
		"listed twice":                   func(d *tabletest.Delta, file action) { d.Commit(action{"add": d.Without(file, "i", 0)}) },
		"deletes row 3, and it has only 2": func(d *tabletest.Delta, file action) {
			d.Commit(action{"remove": file}, action{"add": d.Without(file, "i", 2)})
		},
		"vector1.bin is damaged": func(d *tabletest.Delta, file action) {
			d.Commit(action{"remove": file}, action{"add": d.Without(file, "p", 0)})
			data, err := os.ReadFile(d.Root + "/vector1.bin")
			noError(t, err)
			data[len(data)-6] ^= 1
			noError(t, os.WriteFile(d.Root+"/vector1.bin", data, 0o666))
		},
		"vector1.bin: no such file": func(d *tabletest.Delta, file action) {
			d.Commit(action{"remove": file}, action{"add": d.Without(file, "p", 0)})
			noError(t, os.Remove(d.Root+"/vector1.bin"))
		},
		"has not been vacuumed": func(d *tabletest.Delta, _ action) { noError(t, os.Remove(d.Root+"/1")) },
		"lists it as Parquet, and it is not": func(d *tabletest.Delta, file action) {
			noError(t, os.WriteFile(d.Root+"/1", bytes.Repeat([]byte("x"), file["size"].(int)), 0o666))
		},
	} {
		d := &tabletest.Delta{T: t, Root: t.TempDir()}
		file := d.File("1", "a\n1\n2", action{"p": "x"})
		d.Commit(tabletest.Protocol("columnMapping"), d.Metadata("a:long", ""), action{"add": file})
		spoil(d, file)
		_, err := listQuery{input: d.Root}.rows(t)
		wantFault(t, err, fault.ErrData, cause)
	}
}

func TestTableInS3MayNotNameLocalFiles(t *testing.T) {
	d := &tabletest.Delta{T: t, Root: tree{}.write(t)}
	file := d.File("1", "a\n1", nil)
	file["path"] = "file://" + d.Root + "1"
	d.Commit(tabletest.Protocol(), d.Metadata("a:long", ""), action{"add": file})
	onDiskAndInS3(t, d.Root, func(t *testing.T, root string) {
		if root == d.Root {
			listQuery{input: root}.wantRows(t, "a", "1")
			return
		}
		_, err := listQuery{input: root}.rows(t)
		wantFault(t, err, fault.ErrData, "which is not in S3")
	})
}

func TestDeletionVectorsLeaveExactlyTheOtherRows(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		share := []float64{0.001, 0.5, 0.999, 1}[seed%4]
		table := []string{"n word:text list:[int]"}
		var deleted []uint64
		var want []string
		for row := range 1 + random.IntN(10_000) {
			word := []string{"a", "b", "null"}[random.IntN(3)]
			list := []string{"[]", "null", fmt.Sprintf("[%d,1]", row)}[random.IntN(3)]
			table = append(table, fmt.Sprint(row, " ", word, " ", list))
			if random.IntN(4000) == 0 {
				table = append(table, "---")
			}
			if random.Float64() < share {
				deleted = append(deleted, uint64(row))
			} else {
				want = append(want, fmt.Sprint(row, " ", word, " 7 ", strings.ReplaceAll(list, ",", ", ")))
			}
		}
		slices.Sort(want)
		d := &tabletest.Delta{T: t, Root: t.TempDir()}
		file := d.Without(d.File("1", strings.Join(table, "\n"), action{"p": "7"}), []string{"p", "i"}[seed/4%2], deleted...)
		d.Commit(tabletest.Protocol("deletionVectors"), d.Metadata("n:long word:string list:[long] p:long", "", "p"), action{"add": file})
		// Without a list, row groups are cut into pieces.
		for _, columns := range [][]string{{"n", "word", "p", "list"}, {"n", "word", "p"}} {
			got, err := listQuery{input: d.Root}.rows(t, columns...)
			noError(t, err)
			if !slices.EqualFunc(want, got, strings.HasPrefix) {
				t.Errorf("seed %d: the %d rows of %v are not the %d that are left", seed, len(got), columns, len(want))
			}
		}
	}
}

func TestIcebergDeletes(t *testing.T) {
	c := &tabletest.Iceberg{T: t, Root: tree{}.write(t), Columns: "p:int a:long", Transform: "identity"}
	// The first deletes also name a file that is added later, and one of another partition.
	c.Commit(c.Data("data/1", "a\n10\n11\n12", 1), c.Data("data/2", "a\n20\n21", 2), c.Positions("data/d1", 1, "data/1 0", "data/2 0", "data/3 0"))
	c.Commit(c.Data("data/3", "a\n30\n31", 1))
	c.Commit(tabletest.Set(c.Positions("data/d2", 1, "data/1 2"), "referenced_data_file", tabletest.Location+"data/1"))
	c.Commit(c.Vector("data/v", "data/1", 1, 0, 1))
	replaced := c.Data("data/4", "a\n40", 1)
	replaced["status"] = 2
	old := c.Positions("data/d3", 1, "data/3 1")
	old["sequence_number"] = int64(1)
	c.Commit(replaced, old, tabletest.Set(c.Data("data/e1", "a\n1", 3), "content", 2))
	c.Commit(tabletest.Set(c.Data("data/e2", "a\n20", 2), "content", 2))
	onDiskAndInS3(t, c.Root, func(t *testing.T, root string) {
		for snapshot, want := range map[string]string{
			"first": "1 11; 1 12; 2 20; 2 21",
			"2":     "1 11; 1 12; 1 30; 1 31; 2 20; 2 21",
			"3":     "1 11; 1 30; 1 31; 2 20; 2 21",
			"4":     "1 12; 1 30; 1 31; 2 20; 2 21",
			"5":     "1 12; 1 30; 1 31; 2 20; 2 21",
		} {
			listQuery{input: root, snapshot: snapshot}.wantRows(t, "p a", want)
		}
		listQuery{input: root + "metadata/v1.metadata.json", where: "p == 2"}.wantRows(t, "a _file", "20 "+root+"data/2; 21 "+root+"data/2")
		wantChanged(t, root, "1", "2", "")
		wantChanged(t, root, "2", "3", "data/1")
		wantChanged(t, root, "3", "4", "data/1")
		_, err := listQuery{input: root}.rows(t)
		wantFault(t, err, fault.ErrData, "data/e2 holds equality deletes")
		_, err = listQuery{input: root, snapshot: "9"}.rows(t)
		wantFault(t, err, fault.ErrUsage, "has no snapshot, branch or tag 9")
	})
}

// Writers disagree on whether a day in a manifest is a date or a plain int.
func TestIcebergDeletesFindAPartitionThatAnotherWriterSpelled(t *testing.T) {
	const day = 20454
	for _, transform := range []string{"day", "identity"} {
		c := &tabletest.Iceberg{T: t, Root: tree{}.write(t), Columns: "d:date a:long", Transform: transform}
		c.Commit(c.Data("data/1", "a\n10\n11", day), c.Data("data/2", "a\n20\n21", day+1))
		c.WritesDates = true
		c.Commit(c.Positions("data/d", day, "data/1 0", "data/2 0"))
		listQuery{input: c.Root}.wantRows(t, "a", "11; 20; 21")
		c.Commit(tabletest.Set(c.Data("data/e", "a\n20", day+1), "content", 2))
		_, err := listQuery{input: c.Root}.rows(t)
		wantFault(t, err, fault.ErrData, "data/e holds equality deletes")
	}
}

func TestIcebergRefusesFilesThatAreNotParquet(t *testing.T) {
	c := &tabletest.Iceberg{T: t, Root: t.TempDir(), Columns: "a:long", Transform: "bucket[4]"}
	c.Commit(tabletest.Set(c.Data("data/1", "a\n1", 1), "file_format", "ORC"))
	_, err := listQuery{input: c.Root}.rows(t)
	wantFault(t, err, fault.ErrData, "ORC and not Parquet")
}

func TestIcebergIsKnownAmongManyOtherFiles(t *testing.T) {
	files := tree{}
	for i := range 200 {
		files[fmt.Sprintf("metadata/.%d.avro.crc", i)] = "x"
	}
	c := &tabletest.Iceberg{T: t, Root: files.write(t), Columns: "a:long", Transform: "void"}
	c.Data("data/uncommitted", "a\n2", 0)
	c.Commit(c.Data("data/1", "a\n1", 0))
	listQuery{input: c.Root}.wantRows(t, "a", "1")
	_, err := listQuery{input: c.Root + "data"}.rows(t)
	wantFault(t, err, fault.ErrData, "in the Iceberg format")
}

func TestWhereSkipsIcebergsHiddenPartitions(t *testing.T) {
	const firstOf2026 = 20454
	for transform, partitions := range map[string][3]int{
		"day": {firstOf2026, firstOf2026 + 1, firstOf2026 + 2}, "hour": {24*firstOf2026 + 23, 24 * (firstOf2026 + 1), 24 * (firstOf2026 + 2)},
	} {
		c := &tabletest.Iceberg{T: t, Root: tree{}.write(t), Columns: "ts:timestamptz", Transform: transform}
		c.Commit(c.Data("1", "ts:time\n01T23:59", partitions[0]), c.Data("2", "ts:time\n02T00:30", partitions[1]), c.Data("3", "ts:time\n03T00:00", partitions[2]))
		for where, want := range map[string]string{
			"ts >= '2026-01-02'": "2 3",
			"ts > date('2026-01-02T00:10:00Z') and ts < '2026-01-03'": "2",
			"'2026-01-03' <= ts":           "3",
			"ts == '2026-01-02T00:30:00Z'": "1 2 3",
			"ts.Minute() > 59":             "1 2 3",
		} {
			listQuery{input: c.Root, where: where}.wantFiles(t, want)
		}
	}
	for transform, partition := range map[string]int{"year": 56, "month": 56 * 12} {
		c := &tabletest.Iceberg{T: t, Root: tree{}.write(t), Columns: "ts:timestamptz", Transform: transform}
		c.Commit(c.Data("1", "ts:time\n31T12:00", partition))
		for where, want := range map[string]string{"ts < '2026-01-01'": "", "ts <= '2026-01-01'": "1", "ts > '2026-01-31'": "1", "ts >= '2027-01-01'": ""} {
			listQuery{input: c.Root, where: where}.wantFiles(t, want)
		}
	}
}

func TestIcebergsCurrentMetadata(t *testing.T) {
	const uuid = "-00000000-0000-0000-0000-00000000000"
	for _, c := range []struct {
		// names has the name for each of two metadata files, and then those of copies of the first that belong to another table.
		names, hint, cause string
		guessed            bool
	}{
		{names: "v1 v2", hint: "1"},
		{names: "v9 v10.gz"},
		{names: "00001" + uuid + "a 00002" + uuid + "b", guessed: true},
		{names: "00001" + uuid + "a 00002" + uuid + "b", hint: "00001" + uuid + "a", cause: "version-hint.text does not name the newest"},
		{names: "00002" + uuid + "a 00002" + uuid + "b", cause: "have the same number"},
		{names: "v1 00002" + uuid + "b", cause: "some are named vN"},
		{names: "00001" + uuid + "a 00002" + uuid + "b 00000" + uuid + "c", cause: "belong to different tables"},
	} {
		table := &tabletest.Iceberg{T: t, Root: tree{"metadata/version-hint.text": c.hint}.write(t), Columns: "a:long", Transform: "void"}
		table.Commit(table.Data("1", "a\n1", 0))
		table.Commit(table.Data("2", "a\n2", 0))
		var contents [3][]byte
		for i := range 2 {
			path := fmt.Sprintf("%smetadata/v%d.metadata.json", table.Root, i+1)
			data, err := os.ReadFile(path)
			noError(t, err)
			noError(t, os.Remove(path))
			contents[i] = data
		}
		contents[2] = bytes.Replace(contents[0], []byte(`"one"`), []byte(`"other"`), 1)
		for i, name := range strings.Fields(c.names) {
			if strings.HasSuffix(name, ".gz") {
				var zipped bytes.Buffer
				w := gzip.NewWriter(&zipped)
				_, _ = w.Write(contents[i])
				noError(t, w.Close())
				contents[i] = zipped.Bytes()
			}
			noError(t, os.WriteFile(table.Root+"metadata/"+name+".metadata.json", contents[i], 0o666))
		}
		listing, _, err := listQuery{input: table.Root}.list(t)
		if c.cause != "" {
			wantFault(t, err, fault.ErrData, c.cause)
			continue
		}
		noError(t, err)
		if got := listing.Tables[0]; got.Snapshot != "2" || (got.Guessed != "") != c.guessed {
			t.Errorf("of %s, it reads snapshot %s, and guesses %q", c.names, got.Snapshot, got.Guessed)
		}
	}
}

// BenchmarkListDelta300k lists a log of 300,000 files with statistics in 300 commits, and keeps one day of 100.
func BenchmarkListDelta300k(b *testing.B) {
	d := &tabletest.Delta{T: b, Root: b.TempDir()}
	d.Commit(tabletest.Protocol(), d.Metadata("id:long day:long", "", "day"))
	for commit := range 300 {
		adds := make([]action, 1000)
		for i := range adds {
			adds[i] = action{"add": action{
				"path": fmt.Sprintf("day=%d/part-%05d-%032x-c000.snappy.parquet", commit/3, i, commit), "size": 1 << 20, "modificationTime": commit,
				"partitionValues": action{"day": fmt.Sprint(commit / 3)}, "dataChange": true,
				"stats": `{"numRecords":1000,"minValues":{"id":0},"maxValues":{"id":999},"nullCount":{"id":0}}`,
			}}
		}
		d.Commit(adds...)
	}
	for b.Loop() {
		listing, _, err := listQuery{input: d.Root, where: "day == 7"}.list(b)
		noError(b, err)
		if len(listing.Entries) != 3000 || listing.Excluded != 297_000 {
			b.Fatalf("it keeps %d files and leaves out %d", len(listing.Entries), listing.Excluded)
		}
	}
}
