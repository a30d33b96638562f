package pipeline_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mcbatch/mcbatch/pipeline"
)

// failingReader ends with an error, as a query that is cut off does.
type failingReader struct {
	array.RecordReader
	err  error
	done bool
}

func (r *failingReader) Next() bool { r.done = !r.RecordReader.Next(); return !r.done }

func (r *failingReader) Err() error {
	if r.done {
		return r.err
	}
	return nil
}

func recordOf(allocator memory.Allocator, steps []step) arrow.Record {
	builder := array.NewRecordBuilder(allocator, arrow.NewSchema([]arrow.Field{{Name: "episode_id", Type: arrow.BinaryTypes.String},
		{Name: "step", Type: arrow.PrimitiveTypes.Int32}, {Name: "state", Type: arrow.PrimitiveTypes.Int64}, {Name: "reward", Type: arrow.PrimitiveTypes.Float64}}, nil))
	defer builder.Release()
	for _, s := range steps {
		builder.Field(0).(*array.StringBuilder).Append(fmt.Sprint("episode ", s.Episode))
		builder.Field(1).(*array.Int32Builder).Append(s.Step)
		builder.Field(2).(*array.Int64Builder).Append(s.State)
		builder.Field(3).(*array.Float64Builder).Append(s.Reward)
	}
	return builder.NewRecord()
}

// Rows must keep their places, by which they are ordered and named, whichever worker reads their record.
func TestWorkersShareAnArrowFile(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	steps := episodesOf(20, 45, func(s *step) { s.State, s.Reward = rng.Int64N(20), rng.Float64() })
	run := func() (*pipeline.Result, error) {
		file, err := os.Create(filepath.Join(t.TempDir(), "log.arrow"))
		check(t, err)
		w, err := ipc.NewFileWriter(file, ipc.WithSchema(recordOf(memory.DefaultAllocator, nil).Schema()), ipc.WithLZ4())
		check(t, err)
		for rest := steps; len(rest) > 0; {
			n := min(rng.IntN(30), len(rest))
			check(t, w.Write(recordOf(memory.DefaultAllocator, rest[:n])))
			rest = rest[n:]
		}
		check(t, errors.Join(w.Close(), file.Close()))
		opts := pipeline.Options{Inputs: []string{file.Name()}}
		opts.Step, opts.Workers = "none", 3
		opts.Shrink(30)
		return pipeline.Run(t.Context(), opts)
	}
	sameTable(t, "Arrow", tableOf(t)(run()), tableOf(t)(pipeline.Run(t.Context(), logOf(t, steps))))
	steps[776].Reward = math.NaN()
	if _, err := run(); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("log.arrow row 777 (episode episode %d)", steps[776].Episode)) {
		t.Errorf("got %v", err)
	}
}

func TestRecords(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	steps := episodesOf(100, 9, func(s *step) { s.State, s.Reward = rng.Int64N(20), rng.Float64() })
	want := tableOf(t)(pipeline.Run(t.Context(), logOf(t, steps)))
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer allocator.AssertSize(t, 0)
	run := func(held int, failure error) (*pipeline.Result, error) {
		record := recordOf(allocator, steps)
		defer record.Release()
		whole := array.NewTableFromRecords(record.Schema(), []arrow.Record{record})
		defer whole.Release()
		slices := array.NewTableReader(whole, 70)
		defer slices.Release()
		opts := pipeline.Options{Records: &failingReader{RecordReader: slices, err: failure}}
		opts.Shrink(held)
		return pipeline.Run(t.Context(), opts)
	}
	for _, arrangement := range []string{"in order", "shuffled"} {
		// With little memory most records are streamed, and can be read only once.
		for _, held := range []int{30, 1 << 20} {
			sameTable(t, arrangement, tableOf(t)(run(held, nil)), want)
			if _, err := run(held, errors.ErrUnsupported); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("a reader that failed gave %v", err)
			}
		}
		rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	}
}
