package pipeline_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/s3test"
	"github.com/mcbatch/mcbatch/pipeline"
)

// eachLog runs a benchmark on each log in the folder that MCBATCH_BENCH_DATA names, as make bench leaves it.
func eachLog(b *testing.B, run func(b *testing.B, dir string)) {
	dir := os.Getenv("MCBATCH_BENCH_DATA")
	logs, err := os.ReadDir(dir)
	if err != nil {
		b.Skip("MCBATCH_BENCH_DATA names no folder")
	}
	for _, log := range logs {
		b.Run(log.Name(), func(b *testing.B) { run(b, filepath.Join(dir, log.Name())) })
	}
}

func timeRun(b *testing.B, options func() pipeline.Options) {
	output := filepath.Join(b.TempDir(), "values.parquet")
	for b.Loop() {
		opts := options()
		opts.Gamma, opts.Output = new(0.99), output
		result, err := pipeline.Run(b.Context(), opts)
		check(b, err)
		result.Close()
	}
}

func BenchmarkRun(b *testing.B) {
	eachLog(b, func(b *testing.B, dir string) {
		timeRun(b, func() pipeline.Options { return pipeline.Options{Inputs: []string{dir}} })
	})
}

// eachFile scans, on every processor, the columns that a run needs.
func eachFile(b *testing.B, dir string, use func(number int, fields []column.Field, scan func(func([]*column.Vector) error) error) error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	check(b, err)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	store := new(pipeline.Resources).Store()
	for number, path := range paths {
		group.Go(func() error {
			file, err := parquetio.Locate(b.Context(), store, path)
			if err != nil {
				return err
			}
			needed := slices.DeleteFunc(file.All(), func(c int) bool { return file.Fields[c].Name == "action" })
			fields := slices.DeleteFunc(slices.Clone(file.Fields), func(f column.Field) bool { return f.Name == "action" })
			return use(number, fields, func(each func([]*column.Vector) error) error {
				return file.Scan(b.Context(), needed, func(_ int, columns []*column.Vector) error { return each(columns) })
			})
		})
	}
	check(b, group.Wait())
}

// BenchmarkDecode is the floor: the needed columns are decoded, with dictionaries left as they are, and thrown away.
func BenchmarkDecode(b *testing.B) {
	eachLog(b, func(b *testing.B, dir string) {
		for b.Loop() {
			eachFile(b, dir, func(_ int, _ []column.Field, scan func(func([]*column.Vector) error) error) error {
				return scan(func([]*column.Vector) error { return nil })
			})
		}
	})
}

// BenchmarkRecords runs on Arrow records that are already in memory.
func BenchmarkRecords(b *testing.B) {
	eachLog(b, func(b *testing.B, dir string) {
		files, err := os.ReadDir(dir)
		check(b, err)
		byFile := make([][]arrow.Record, len(files))
		eachFile(b, dir, func(number int, fields []column.Field, scan func(func([]*column.Vector) error) error) error {
			reader := arrowio.NewReader(fields, scan)
			defer reader.Release()
			for reader.Next() {
				reader.Record().Retain()
				byFile[number] = append(byFile[number], reader.Record())
			}
			return reader.Err()
		})
		records := slices.Concat(byFile...)
		timeRun(b, func() pipeline.Options {
			reader, err := array.NewRecordReader(records[0].Schema(), records)
			check(b, err)
			return pipeline.Options{Records: reader}
		})
	})
}

// BenchmarkS3 reads from the MinIO that MCBATCH_TEST_MINIO names, directly and with 30 ms added to each request.
func BenchmarkS3(b *testing.B) {
	eachLog(b, func(b *testing.B, dir string) {
		server := s3test.Start(b)
		if !server.Real || runtime.GOOS != "linux" {
			b.Skip("this needs MCBATCH_TEST_MINIO, and Linux")
		}
		server.Setenv(b)
		server.Upload(b, dir, "log")
		delayed := s3test.NewProxy(b, server, func(int, *http.Request) s3test.Fault { return s3test.Delay(30 * time.Millisecond) })
		for _, via := range [][2]string{{"direct", server.URL}, {"delayed", delayed.URL}} {
			b.Run(via[0], func(b *testing.B) {
				before := processorSeconds(b, server.PID)
				timeRun(b, func() pipeline.Options {
					return pipeline.Options{Inputs: []string{"s3://logs/log"}, Resources: pipeline.Resources{S3Endpoint: via[1]}}
				})
				b.ReportMetric((processorSeconds(b, server.PID)-before)/float64(b.N), "server-cpu-s/op")
			})
		}
	})
}

func processorSeconds(b *testing.B, pid int) (seconds float64) {
	// The 14th and 15th fields are user and system time, in hundredths of a second.
	for _, field := range strings.Fields(string(readFile(b, fmt.Sprintf("/proc/%d/stat", pid))))[13:15] {
		ticks, err := strconv.ParseFloat(field, 64)
		check(b, err)
		seconds += ticks / 100
	}
	return seconds
}
