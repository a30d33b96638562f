package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcbatch/mcbatch/pipeline"
)

// BenchmarkRun times the library on each log in the folder that MCBATCH_BENCH_DATA names, as make bench leaves it.
func BenchmarkRun(b *testing.B) {
	dir := os.Getenv("MCBATCH_BENCH_DATA")
	logs, err := os.ReadDir(dir)
	if err != nil {
		b.Skip("MCBATCH_BENCH_DATA names no folder")
	}
	for _, log := range logs {
		b.Run(log.Name(), func(b *testing.B) {
			opts := pipeline.Options{Inputs: []string{filepath.Join(dir, log.Name())}, Output: filepath.Join(b.TempDir(), "values.parquet")}
			opts.Gamma = new(0.99)
			for b.Loop() {
				result, err := pipeline.Run(b.Context(), opts)
				check(b, err)
				result.Close()
			}
		})
	}
}
