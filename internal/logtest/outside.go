package logtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Path returns a path in the repository.
func Path(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", filepath.Join(elements...))
}

func variable(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Skip(name + " is not set")
	}
	return value
}

// Public returns a path in the folder of other people's data that MCBATCH_PUBLIC_DATA names. Without that, it skips the test.
func Public(t testing.TB, elements ...string) string {
	t.Helper()
	return filepath.Join(variable(t, "MCBATCH_PUBLIC_DATA"), filepath.Join(elements...))
}

// Python runs a script of testdata/python, and returns its output. It skips
// the test unless MCBATCH_PYTHON names an interpreter with pyarrow, DuckDB and Polars.
func Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), variable(t, "MCBATCH_PYTHON"), append([]string{Path("testdata", "python", script)}, args...)...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return string(out)
}
