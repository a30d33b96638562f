package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/s3test"
)

func expected(t *testing.T, log, name string, keyParts int) table {
	return parseTable(t, readFile(t, logtest.Public(t, "logs", log, name)), keyParts)
}

func TestPublicLogsFromS3(t *testing.T) {
	logs, server := logtest.Public(t, "logs"), s3test.Start(t)
	server.Setenv(t)
	server.Upload(t, logs, "")
	baseball := strings.Fields("run s3://logs/retrosheet2016 --episode game_id,inning,half --order event_id --state bases,outs --reward runs --where changed --on-unfinished drop --visit")
	sameValues(t, values(t, append(baseball, "every")...), expected(t, "retrosheet2016", "published_re24_2016.csv", 2), "v", 1e-6)
	sameValues(t, values(t, "run", "s3://logs/duckdb_v2", "--visit", "every"), expected(t, "duckdb_v2", "expected_every_g1.csv", 1), "value", 1e-12)
	for _, visit := range []string{"first", "every"} {
		name := "expected_" + visit + "_g1.csv"
		sameValues(t, values(t, append(baseball, visit)...), expected(t, "retrosheet2016", name, 2), "v", 1e-12)
		sameValues(t, values(t, "run", "s3://logs/icu_sepsis", "--visit", visit), expected(t, "icu_sepsis", name, 1), "v", 1e-12)
	}
}

func TestReAgent(t *testing.T) {
	folder := logtest.Public(t, "logs", "reagent")
	files, err := filepath.Glob(filepath.Join(folder, "dqn_workflow", "part-*"))
	check(t, err)
	for _, visit := range []string{"first", "every"} {
		run := func(args ...string) []string {
			return append([]string{"run", "--step", "sequence_number", "--terminated", "not not_terminal", "--gamma", "0.99", "--visit", visit,
				"--state", "a=floor(state_features[2] / 0.05)", "--state", "b=floor(state_features[3] / 0.5)"}, args...)
		}
		want, shards := expected(t, "reagent", "expected_"+visit+"_g0.99.csv", 2), t.TempDir()
		sameValues(t, values(t, run(folder)...), want, "v", 1e-12)
		for i, file := range files {
			batch(t, run(file, "--partial", "-o", filepath.Join(shards, fmt.Sprint(i, ".parquet")))...)
		}
		sameValues(t, values(t, "merge", shards), want, "v", 1e-12)
	}
}

func TestIntervalsCoverTheExactValues(t *testing.T) {
	exact := expected(t, "icu_sepsis", "exact_v.csv", 1)
	for _, visit := range []string{"first", "every"} {
		got, covered := values(t, "run", logtest.Public(t, "logs", "icu_sepsis"), "--visit", visit), 0.0
		for state, row := range got {
			if v := exact[state]["v_g1"]; row["low"] <= v && v <= row["high"] {
				covered++
			}
		}
		t.Logf("%s-visit: %.0f of %d", visit, covered, len(got))
		near(t, visit+"-visit coverage", covered/float64(len(got)), 0.95, 0.03)
	}
}

// TestOtherTools has pyarrow, DuckDB and Polars write one log, and read results with every type of key.
func TestOtherTools(t *testing.T) {
	logs, results := t.TempDir(), t.TempDir()
	logtest.Python(t, "writers.py", "write", logs)
	files, err := os.ReadDir(logs)
	check(t, err)
	const allTypes = "hashed,unsigned,tiny,single,text,binary,money,day,clock,instant,vector,nested"
	first := filepath.Join(logs, "pyarrow-snappy-1.parquet")
	want := values(t, "run", first, "--state", allTypes, "--visit", "every")
	known := "-2147483648,18446744073709551566,200,0,000,0x000000,-625000000000000000000.00,1969-12-01,01:00:00,1970-01-01T00:00:00Z,[0, 0],0,0"
	if len(files) < 30 || len(want) != 50 || want[known] == nil {
		t.Fatalf("%d files gave %v", len(files), want)
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			sameValues(t, values(t, "run", filepath.Join(logs, file.Name()), "--state", allTypes, "--visit", "every"), want, "value", 1e-12)
		})
	}
	written := []string{"read"}
	for state := range strings.SplitSeq(allTypes+",uuid,terminated", ",") {
		written = append(written, filepath.Join(results, state+".parquet"))
		batch(t, "run", first, "--state", state, "--visit", "every", "-o", written[len(written)-1])
	}
	if got := logtest.Python(t, "writers.py", written...); got != strings.Repeat("50 20000\n", len(written)-2)+"2 20000\n" {
		t.Errorf("the rows and counts of the results are\n%s", got)
	}
}
