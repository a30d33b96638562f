package main

import (
	"bytes"
	"encoding/csv"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/logtest"
)

// batch runs the program, and returns its stdout.
func batch(t testing.TB, args ...string) []byte {
	t.Helper()
	return output(t, exec.Command("batch", args...))
}

func output(t testing.TB, command *exec.Cmd) []byte {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return out
}

// table holds figures by key, with the parts of a key joined by commas, and then by column. A null is NaN.
type table map[string]map[string]float64

func parseTable(t testing.TB, data []byte, keyParts int) table {
	t.Helper()
	records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	check(t, err)
	rows := table{}
	for _, record := range records[1:] {
		row := map[string]float64{}
		for c, name := range records[0] {
			if row[name], err = strconv.ParseFloat(record[c], 64); err != nil {
				row[name] = math.NaN()
			}
		}
		rows[strings.Join(record[:keyParts], ",")] = row
	}
	return rows
}

// values runs a command that prints a table of values.
func values(t testing.TB, args ...string) table {
	t.Helper()
	data := batch(t, append(slices.Clone(args), "--format", "csv")...)
	heading, _, _ := strings.Cut(string(data), "\n")
	return parseTable(t, data, slices.Index(strings.Split(heading, ","), "value"))
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func writeLog(t testing.TB, path, text string) string {
	t.Helper()
	data, err := logtest.Parquet(text)
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
	return path
}

// simulated writes a log to a new folder, and returns that.
func simulated(t testing.TB, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	batch(t, append([]string{"simulate", "-o", dir}, args...)...)
	return dir
}

func near(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v within %.2g", what, got, want, tolerance)
	}
}

// sameValues compares values and counts with a table whose column of values has that name.
func sameValues(t testing.TB, got, want table, name string, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%d keys, want %d", len(got), len(want))
	}
	for key, row := range want {
		near(t, key, got[key]["value"], row[name], tolerance)
		if count, ok := row["count"]; ok {
			near(t, "the count of "+key, got[key]["count"], count, 0)
		}
	}
}
