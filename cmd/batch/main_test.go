package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/s3test"
)

// TestMain puts this program on the PATH as batch. No test sees the user's AWS settings.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") && filepath.Base(os.Args[0]) != "batch" {
			_ = os.Unsetenv(name)
		}
	}
	// The race detector otherwise waits a second at each exit.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){"batch": main})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var freeze = flag.Bool("freeze", false, "write the frozen results that testdata/script/frozen_v2.txtar names")

// TestScripts runs the transcripts in testdata/script. In each, a file NAME.table becomes the log NAME.parquet.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("TESTDATA", logtest.Path("testdata"))
			env.Setenv("GORACE", os.Getenv("GORACE"))
			env.Setenv("MCBATCH_PYTHON", os.Getenv("MCBATCH_PYTHON"))
			return filepath.WalkDir(env.WorkDir, func(path string, _ os.DirEntry, err error) error {
				if err != nil || filepath.Ext(path) != ".table" {
					return err
				}
				table, readErr := os.ReadFile(path)
				data, err := logtest.Parquet(string(table))
				log := strings.TrimSuffix(path, ".table") + ".parquet"
				return errors.Join(readErr, err, os.Remove(path), os.WriteFile(log, data, 0o644))
			})
		},
		Condition: func(name string) (bool, error) {
			return name == "freeze" && *freeze || name == "python" && os.Getenv("MCBATCH_PYTHON") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			// s3 starts a server with the bucket logs, and sets AWS's variables.
			"s3": func(ts *testscript.TestScript, _ bool, _ []string) {
				server := s3test.Start(t)
				for _, variable := range server.Env() {
					name, value, _ := strings.Cut(variable, "=")
					ts.Setenv(name, value)
				}
				if _, err := os.Stat(ts.MkAbs("bucket")); err == nil {
					server.Upload(t, ts.MkAbs("bucket"), "")
				}
			},
		},
	})
}

// exits CODE ARG... runs batch, and wants that exit code with one message and no stack trace.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	failure, failed := errors.AsType[*exec.ExitError](ts.Exec("batch", args[1:]...))
	if !failed || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want the exit code %s", failure, args[0])
	}
	if message := ts.ReadFile("stderr"); !strings.HasPrefix(message, "batch: ") || strings.Contains(message, "goroutine") {
		ts.Fatalf("the message is not batch's own")
	}
}
