package pipeline_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/s3test"
	"github.com/mcbatch/mcbatch/pipeline"
)

// valuesOf spells each state of a result with its value.
func valuesOf(t *testing.T, result *pipeline.Result, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	var rows []string
	err = result.Table.Scan(t.Context(), func(columns []*column.Vector) error {
		for i := range columns[0].Len() {
			rows = append(rows, column.RowText(columns[:2], i))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(rows, " ")
}

// writeLongText writes more one-step episodes than any sample takes, and then a last line.
func writeLongText(t *testing.T, name, last string) string {
	text := bytes.NewBufferString("episode_id,step,state,reward,done\n")
	format := "%d,0,7,1,true\n"
	if strings.HasSuffix(name, ".jsonl") {
		text.Reset()
		format = `{"episode_id":%d,"step":0,"state":7,"reward":1,"done":true}` + "\n"
	}
	for i := range 150_000 {
		fmt.Fprintf(text, format, i)
	}
	text.WriteString(last)
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, text.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTypesHoldRowsPastTheSample(t *testing.T) {
	for _, c := range []struct{ name, last, state, want string }{
		{"float.csv", "-1,0,8,0.5,true", "state", "(7, 1) (8, 0.5)"},
		{"zeros.csv", "-1,0,007,2,true", "state", "(007, 2) (7, 1)"},
		{"word.csv", "-1,0,x,2,true", "state == 'x'", "(false, 1) (true, 2)"},
		{"member.jsonl", `{"episode_id":-1,"step":0,"state":7,"reward":2,"done":true,"arm":"b"}`, "arm ?? 'a'", "(a, 1) (b, 2)"},
	} {
		opts := pipeline.Options{Inputs: []string{writeLongText(t, c.name, c.last)}, Resources: pipeline.Resources{Workers: 2}}
		opts.State = []string{c.state}
		result, err := pipeline.Run(t.Context(), opts)
		if got := valuesOf(t, result, err); got != c.want {
			t.Errorf("run of %s: got %s, want %s", c.name, got, c.want)
		}
		if notes := strings.Join(result.Summary.Notes, "; "); !strings.Contains(notes, "read again") {
			t.Errorf("run of %s does not say that it read the text again: %s", c.name, notes)
		}
		opts.Output = filepath.Join(t.TempDir(), "values.parquet")
		result, err = pipeline.Update(t.Context(), opts)
		if got := valuesOf(t, result, err); got != c.want {
			t.Errorf("update of %s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestFaultsPastTheSampleAreReported(t *testing.T) {
	for _, c := range []struct{ name, last, want string }{
		{"cut.csv", "-1,0,7", "cut.csv: line 150002: it has only 3"},
		{"junk.csv", "-1,0,7,oops,true", `junk.csv line 150002 has "oops"`},
		{"null.csv", "-1,0,7,,true", "null.csv row 150001"},
		// A flag that is found by its name must not be missed for coming late.
		{"flag.jsonl", `{"episode_id":-1,"step":0,"state":7,"reward":2,"truncated":true}`, "--on-truncated"},
	} {
		_, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{writeLongText(t, c.name, c.last)}, Resources: pipeline.Resources{Workers: 2}})
		if !errors.Is(err, pipeline.ErrData) && !errors.Is(err, pipeline.ErrUsage) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}

// Each shard samples the same files, and so has the types of the whole log without a second pass.
func TestShardsOfJSONShareTheSample(t *testing.T) {
	const files = 40
	folder, shards := t.TempDir(), t.TempDir()
	for i := range files {
		line := fmt.Sprintf(`{"episode_id":%d,"step":0,"state":%d,"state_name":"x","reward":%d,"done":true}`, 10+i, 7, 10+i%2)
		if i == files-1 {
			line = strings.Replace(line, `"state":7`, `"state":"07"`, 1)
		}
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".jsonl")), []byte(line), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for i := range files {
		result, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{folder}, Shard: pipeline.Shard{Index: i, Count: files}, Output: filepath.Join(shards, fmt.Sprint(i, ".parquet"))})
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Join(result.Summary.Notes, "; "); strings.Contains(notes, "read again") {
			t.Errorf("shard %d: %s", i, notes)
		}
		result.Close()
	}
	result, err := pipeline.Merge(t.Context(), pipeline.Options{Inputs: []string{shards}})
	if got := valuesOf(t, result, err); !strings.HasPrefix(got, "(07, 11) (7, 10.487") {
		t.Errorf("got %s", got)
	}
}

func TestLargeTextInS3IsStreamed(t *testing.T) {
	server := s3test.Start(t)
	server.Setenv(t)
	server.Upload(t, filepath.Dir(writeLongText(t, "log.jsonl", `{"episode_id":-1,"step":0,"state":8,"reward":2,"done":true}`)), "")
	result, err := pipeline.Run(t.Context(), pipeline.Options{Inputs: []string{"s3://logs/log.jsonl"}, Resources: pipeline.Resources{Workers: 2}})
	if got, want := valuesOf(t, result, err), "(7, 1) (8, 2)"; got != want || result.Summary.Rows.Counted != 150_001 {
		t.Errorf("got %s from %d rows, want %s", got, result.Summary.Rows.Counted, want)
	}
}
