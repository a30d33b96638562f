package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mcbatch/mcbatch/pipeline"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Arrow records go in and come out, with no file between.
func ExampleRun() {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "episode_id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "state", Type: arrow.BinaryTypes.String},
		{Name: "reward", Type: arrow.PrimitiveTypes.Float64},
	}, nil)
	steps, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"episode_id": 1, "state": "home", "reward": 0},
		{"episode_id": 2, "state": "home", "reward": 0},
		{"episode_id": 1, "state": "cart", "reward": 8}]`))
	records := must(array.NewRecordReader(schema, []arrow.Record{must(steps, err)}))
	defer records.Release()

	ctx := context.Background()
	result := must(pipeline.Run(ctx, pipeline.Options{Records: records, Settings: pipeline.Settings{Gamma: new(0.5)}}))
	defer result.Close()

	table := result.Records(ctx)
	defer table.Release()
	for table.Next() {
		fmt.Println(table.Record().Column(0), table.Record().Column(1))
	}
	fmt.Println(result.Summary.Episodes.Counted, "episodes;", table.Err())
	// Output:
	// ["cart" "home"] [8 2]
	// 2 episodes; <nil>
}

// Shards may run on different machines. Episodes that cross them are finished by the merge.
func ExampleMerge() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "shards"))
	defer os.RemoveAll(dir)
	for i := range 3 {
		must(pipeline.Run(ctx, pipeline.Options{
			Inputs:   []string{"../testdata/recipes/rllib"},
			Settings: pipeline.Settings{Roles: pipeline.Roles{State: []string{"x=floor(obs[0])"}}},
			Shard:    pipeline.Shard{Index: i, Count: 3},
			Output:   filepath.Join(dir, fmt.Sprint(i, ".parquet")),
		})).Close()
	}
	result := must(pipeline.Merge(ctx, pipeline.Options{Inputs: []string{dir}}))
	defer result.Close()
	fmt.Println(result.Summary.Rows.Counted, "rows,", result.Summary.Keys, "states")
	// Output: 10 rows, 3 states
}

// Only the first update needs the settings.
func ExampleUpdate() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "nightly"))
	defer os.RemoveAll(dir)
	opts := pipeline.Options{
		Inputs: []string{"../testdata/recipes/web_events/date=2026-03-01"},
		Output: filepath.Join(dir, "values.parquet"),
		Settings: pipeline.Settings{
			Roles: pipeline.Roles{Stream: []string{"user_id"}, State: []string{"event"}, Reward: "event == 'purchase'"},
			Idle:  pipeline.Duration(30 * time.Minute),
		},
	}
	must(pipeline.Update(ctx, opts)).Close()

	result := must(pipeline.Update(ctx, pipeline.Options{
		Inputs: []string{"../testdata/recipes/web_events"},
		Output: opts.Output,
		Progress: func(p pipeline.Progress) {
			if p.Phase == "writing" {
				fmt.Println("writing")
			}
		},
	}))
	defer result.Close()
	fmt.Printf("%+v\n", result.Summary.Rows)
	// Output:
	// writing
	// {Read:3 CarriedIn:5 Counted:6 CarriedOut:2 Repeated:0 Filtered:0 Dropped:0 Tied:1 AsLogged:0}
}
