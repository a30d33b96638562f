// Command library makes one call of the Go API for bench/features.py, and prints the seconds that it took.
//
//	library COMMAND JSON [CPU_PROFILE]
//
// The JSON has the inputs, and options by the names of their flags.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/pipeline"
)

type job struct {
	pipeline.Options
	Q           string
	Epsilon     float64
	MinEpisodes int64 `json:"min-episodes"`
}

func main() {
	var j job
	decoder := json.NewDecoder(strings.NewReader(os.Args[2]))
	decoder.DisallowUnknownFields()
	check(decoder.Decode(&j))
	if len(os.Args) > 3 {
		profile, err := os.Create(os.Args[3])
		check(err)
		check(pprof.StartCPUProfile(profile))
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	result, err := call(context.Background(), os.Args[1], &j)
	check(err)
	if result != nil {
		result.Close()
	}
	fmt.Println(time.Since(start).Seconds())
}

func call(ctx context.Context, command string, j *job) (*pipeline.Result, error) {
	switch command {
	case "run":
		return pipeline.Run(ctx, j.Options)
	case "merge":
		return pipeline.Merge(ctx, j.Options)
	case "update":
		return pipeline.Update(ctx, j.Options)
	case "annotate":
		return pipeline.Annotate(ctx, j.Options)
	case "improve":
		return pipeline.Improve(ctx, pipeline.Improvement{Q: j.Inputs[0], Output: j.Output, Epsilon: j.Epsilon, MinEpisodes: j.MinEpisodes})
	case "evaluate":
		_, err := pipeline.Evaluate(ctx, j.Options, j.Q)
		return nil, err
	case "inspect":
		_, err := pipeline.Inspect(ctx, j.Options)
		return nil, err
	}
	return nil, fmt.Errorf("the library has no %s", command)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
