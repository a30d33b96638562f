package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/pipeline"
)

// BenchmarkFeatures runs the cases of bench/features.py through the Go API, in the folder of its logs that MCBATCH_BENCH_FEATURES names.
func BenchmarkFeatures(b *testing.B) {
	dir := os.Getenv("MCBATCH_BENCH_FEATURES")
	if dir == "" {
		b.Skip("MCBATCH_BENCH_FEATURES is not set")
	}
	b.Chdir(dir)
	var cases [][2]string
	data, err := os.ReadFile("cases.json")
	check(b, err)
	check(b, json.Unmarshal(data, &cases))
	for _, named := range cases {
		b.Run(named[0], func(b *testing.B) {
			for b.Loop() {
				args := strings.ReplaceAll(named[1], "OUT", filepath.Join(b.TempDir(), "out"))
				callLibrary(b, strings.Split(args, "\n"))
			}
		})
	}
}

// callLibrary uses the command line only to fill in the options.
func callLibrary(b *testing.B, args []string) {
	a := new(app)
	command, flags, err := a.root().Find(args)
	check(b, err)
	check(b, command.ParseFlags(flags))
	a.opts.Inputs = command.Flags().Args()
	entries := map[string]func(context.Context, pipeline.Options) (*pipeline.Result, error){"run": pipeline.Run, "merge": pipeline.Merge, "update": pipeline.Update}
	var result *pipeline.Result
	switch ctx, name := b.Context(), command.Name(); {
	case entries[name] != nil:
		result, err = entries[name](ctx, a.opts)
	case name == "improve":
		result, err = pipeline.Improve(ctx, pipeline.Improvement{Q: a.opts.Inputs[0], Output: a.opts.Output})
	case name == "evaluate":
		_, err = pipeline.Evaluate(ctx, a.opts, command.Flag("q").Value.String())
	case name == "inspect":
		_, err = pipeline.Inspect(ctx, a.opts)
	case name == "show" && command.Flags().NFlag() == 0:
		result, err = pipeline.Open(ctx, a.opts.Inputs[0], a.opts.Resources)
		check(b, err)
		records := result.Records(ctx)
		for records.Next() {
		}
		err = records.Err()
		records.Release()
	default:
		b.Skip("the library has no such call")
	}
	if check(b, err); result != nil {
		result.Close()
	}
}
