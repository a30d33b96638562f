package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/tabletest"
)

// sameByEveryRoute wants a table, whole and in shards, to give the values of a plain file with its rows.
func sameByEveryRoute(t *testing.T, root, twin string, flags ...string) {
	t.Helper()
	want := values(t, append([]string{"run", twin}, flags...)...)
	sameValues(t, values(t, append([]string{"run", root}, flags...)...), want, "value", 1e-9)
	parts := t.TempDir()
	for i := range 3 {
		batch(t, append([]string{"run", root, "--shard", fmt.Sprint(i, "/3"), "-o", fmt.Sprint(parts, "/", i, ".parquet")}, flags...)...)
	}
	sameValues(t, values(t, "merge", parts), want, "value", 1e-9)
}

// sameAfterUpdate wants a result that has followed a table to give, once its open episodes are finished, the values of a plain file with its rows.
func sameAfterUpdate(t *testing.T, root, twin, result string, flags ...string) {
	t.Helper()
	batch(t, append([]string{"update", root, "-o", result}, flags...)...)
	sameValues(t, values(t, "merge", result), values(t, append([]string{"run", twin}, flags...)...), "value", 1e-9)
}

// TestTablesOfRealWriters follows a table while deltalake or pyiceberg changes it, and holds it against what that library reads.
func TestTablesOfRealWriters(t *testing.T) {
	for writer, variable := range map[string]string{"delta": "MCBATCH_DELTA_PYTHON", "iceberg": "MCBATCH_ICEBERG_PYTHON"} {
		t.Run(writer, func(t *testing.T) {
			if os.Getenv(variable) == "" {
				t.Skip(variable + " is not set; make test-tables sets it")
			}
			folder := t.TempDir()
			root, twin := filepath.Join(folder, "db", "log"), filepath.Join(folder, "twin.parquet")
			python := exec.CommandContext(t.Context(), os.Getenv(variable), logtest.Path("testdata", "python", "tables.py"), writer, folder, twin)
			python.Stderr = os.Stderr
			proceed, err := python.StdinPipe()
			check(t, err)
			printed, err := python.StdoutPipe()
			check(t, err)
			check(t, python.Start())
			flags := []string{"--state", "page.name,region ?? 'none'", "--reward", "reward"}
			for steps := bufio.NewScanner(printed); steps.Scan(); {
				t.Run(steps.Text(), func(t *testing.T) {
					sameByEveryRoute(t, root, twin, flags...)
					sameAfterUpdate(t, root, twin, filepath.Join(folder, "values.parquet"), flags...)
					if strings.Contains(steps.Text(), "new column") {
						sameByEveryRoute(t, root, twin, "--state", "page.name", "--reward", "bonus ?? 1", "--where", "region != 'north east'")
					}
				})
				_, err := fmt.Fprintln(proceed)
				check(t, err)
			}
			check(t, python.Wait())
		})
	}
}

// deletingTable is a Delta table whose episodes cross files and row groups, and lose rows to deletion vectors.
type deletingTable struct {
	tabletest.Delta
	random  *rand.Rand
	rows    [][]string
	files   []tabletest.Object
	deleted [][]uint64
}

const deletingHeading = "episode_id ts:time state reward terminated:bool"

func newDeletingTable(t *testing.T, seed uint64) *deletingTable {
	d := &deletingTable{Delta: tabletest.Delta{T: t, Root: t.TempDir()}, random: rand.New(rand.NewPCG(seed, 0))}
	d.Commit(tabletest.Protocol("deletionVectors"), d.Metadata("episode_id:long ts:timestamp state:long reward:long terminated:boolean", ""))
	const files, fileRows, episodeRows = 4, 50, 8
	for f := range files {
		text := deletingHeading
		var rows []string
		for i := f * fileRows; i < (f+1)*fileRows; i++ {
			when := fmt.Sprintf("%02dT10:%02d", 1+i/60, i%60)
			rows = append(rows, fmt.Sprint(i/episodeRows, " ", when, " ", d.random.IntN(5), d.random.IntN(9), i%episodeRows == episodeRows-1))
			text += "\n" + rows[len(rows)-1]
			if i%20 == 10 {
				text += "\n---"
			}
		}
		d.rows = append(d.rows, rows)
		d.files = append(d.files, d.File(fmt.Sprint(f, ".parquet"), text, nil))
		d.deleted = append(d.deleted, nil)
		d.Commit(tabletest.Object{"add": d.files[f]})
	}
	return d
}

// delete commits a larger deletion vector for one file.
func (d *deletingTable) delete(file int, share float64) {
	for row, text := range d.rows[file] {
		if text != "" && d.random.Float64() < share {
			d.rows[file][row] = ""
			d.deleted[file] = append(d.deleted[file], uint64(row))
		}
	}
	before := d.files[file]
	d.files[file] = d.Without(before, "p", d.deleted[file]...)
	d.Commit(tabletest.Object{"remove": before}, tabletest.Object{"add": d.files[file]})
}

func (d *deletingTable) twin() string {
	lines := slices.DeleteFunc(slices.Concat(d.rows...), func(row string) bool { return row == "" })
	return writeLog(d.T, filepath.Join(d.T.TempDir(), "twin.parquet"), deletingHeading+"\n"+strings.Join(lines, "\n"))
}

func TestDeletedRowsAreInNoEpisode(t *testing.T) {
	t.Parallel()
	d := newDeletingTable(t, 1)
	for _, step := range []struct {
		file  int
		share float64
	}{{1, 0.3}, {1, 0.9}, {2, 1}, {0, 1}} {
		d.delete(step.file, step.share)
		sameByEveryRoute(t, d.Root, d.twin(), "--on-unfinished", "end", "--gamma", "0.9")
	}
}

func TestUpdateFollowsDeletionVectors(t *testing.T) {
	t.Parallel()
	d := newDeletingTable(t, 3)
	result := filepath.Join(t.TempDir(), "values.parquet")
	flags := []string{"--on-unfinished", "end", "--gamma", "0.9"}
	sameAfterUpdate(t, d.Root, d.twin(), result, flags...)
	for _, step := range []struct {
		file  int
		share float64
	}{{1, 0.3}, {1, 0.5}, {2, 1}, {3, 0.2}} {
		d.delete(step.file, step.share)
		sameAfterUpdate(t, d.Root, d.twin(), result, flags...)
	}
	d.rows[0] = nil
	d.Commit(tabletest.Object{"remove": d.files[0]})
	sameAfterUpdate(t, d.Root, d.twin(), result, flags...)
}

// A partition's value is in the log alone, so a file with the same bytes can hold other rows.
func TestUpdateFollowsRowsIntoAnotherPartition(t *testing.T) {
	t.Parallel()
	const rows = "episode_id reward terminated:bool\n1 5 true"
	d := &tabletest.Delta{T: t, Root: t.TempDir()}
	before := d.File("state=a/part.parquet", rows, tabletest.Object{"state": "a"})
	d.Commit(tabletest.Protocol(), d.Metadata("episode_id:long reward:long terminated:boolean state:string", "", "state"), tabletest.Object{"add": before})
	result := filepath.Join(t.TempDir(), "values.parquet")
	batch(t, "update", d.Root, "-o", result)
	d.Commit(tabletest.Object{"remove": before}, tabletest.Object{"add": d.File("state=b/part.parquet", rows, tabletest.Object{"state": "b"})})
	batch(t, "update", d.Root, "-o", result)
	sameValues(t, values(t, "merge", result), table{"b": {"value": 5, "count": 1}}, "value", 0)
}

func TestUpdateKeepsATablesDeletedFilesIfAsked(t *testing.T) {
	t.Parallel()
	d := newDeletingTable(t, 4)
	result := filepath.Join(t.TempDir(), "values.parquet")
	sameAfterUpdate(t, d.Root, d.twin(), result)
	d.Commit(tabletest.Object{"remove": d.files[0]})
	batch(t, "update", d.Root, "-o", result, "--on-gone", "keep")
	sameValues(t, values(t, "merge", result), values(t, "run", d.twin()), "value", 1e-9)
}

func TestUpdateKeepsATableThatIsNoLongerAnInput(t *testing.T) {
	t.Parallel()
	d := newDeletingTable(t, 4)
	result := filepath.Join(t.TempDir(), "values.parquet")
	sameAfterUpdate(t, d.Root, d.twin(), result)
	empty := t.TempDir()
	check(t, os.WriteFile(filepath.Join(empty, "notes.txt"), nil, 0o644))
	batch(t, "update", empty, "-o", result)
	sameValues(t, values(t, "merge", result), values(t, "run", d.twin()), "value", 1e-9)
}

func TestShardsMustReadOneSnapshot(t *testing.T) {
	t.Parallel()
	d := newDeletingTable(t, 2)
	want := values(t, "run", d.twin())
	parts := t.TempDir()
	summary := batch(t, "run", d.Root, "--shard", "0/2", "-o", parts+"/0.parquet", "--json")
	if !strings.Contains(string(summary), "read snapshot 4 of the Delta table") {
		t.Errorf("the summary does not name the snapshot: %s", summary)
	}
	d.delete(3, 0.5)
	batch(t, "run", d.Root, "--shard", "1/2", "-o", parts+"/1.parquet")
	if message, err := exec.Command("batch", "merge", parts).CombinedOutput(); err == nil || !strings.Contains(string(message), "one --snapshot") {
		t.Errorf("shards of two snapshots merge with %v: %s", err, message)
	}
	batch(t, "run", d.Root, "--shard", "1/2", "-o", parts+"/1.parquet", "--snapshot", "4")
	sameValues(t, values(t, "merge", parts), want, "value", 1e-9)
}

// BenchmarkTables reads the same 200 files of about 87,000 rows as a folder, and as each kind of table.
func BenchmarkTables(b *testing.B) {
	const files = 200
	folder := b.TempDir()
	delta, vectors := &tabletest.Delta{T: b, Root: b.TempDir()}, &tabletest.Delta{T: b, Root: b.TempDir()}
	iceberg := &tabletest.Iceberg{T: b, Root: b.TempDir(), Columns: "episode_id:long step:int action:string reward:double terminated:boolean", Transform: "void"}
	for _, d := range []*tabletest.Delta{delta, vectors} {
		d.Commit(tabletest.Protocol("deletionVectors"), d.Metadata("episode_id:long step:integer action:string reward:double terminated:boolean", ""))
	}
	var entries []tabletest.Object
	for seed := range files {
		batch(b, "simulate", "gridworld", "--episodes", "5000", "--seed", fmt.Sprint(seed), "-o", folder)
		path := fmt.Sprintf("%s/gridworld-seed-%d.parquet", folder, seed)
		size := len(readFile(b, path))
		file := tabletest.Object{"path": path, "size": size}
		delta.Commit(tabletest.Object{"add": file})
		var rows []uint64
		for row := uint64(0); row < 80_000; row += 100 {
			rows = append(rows, row)
		}
		vectors.Commit(tabletest.Object{"add": vectors.Without(file, "p", rows...)})
		entries = append(entries, tabletest.Object{"data_file": tabletest.Object{"file_path": path, "file_size_in_bytes": size, "partition": tabletest.Object{"part": nil}}})
	}
	iceberg.Commit(entries...)
	for _, c := range [][2]string{{"folder", folder}, {"Delta", delta.Root}, {"Iceberg", iceberg.Root}, {"Delta with 1% deleted", vectors.Root}} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				batch(b, "run", c[1], "--state", "action", "--step", "none", "--order", "none", "--truncated", "none", "--on-unfinished", "end")
			}
		})
	}
}
