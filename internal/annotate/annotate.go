// Package annotate is the estimator whose table has a row for each step, in input order.
//
// Whole episodes are spilled in blocks, as no value is known until all have been seen. Each block then gets its values
// and advantages, and its steps are sorted by row. The id and the copied columns come from reading the log again beside them.
package annotate

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/rowsort"
	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Job is what annotating needs beyond an estimator's environment.
type Job struct {
	// Table or Model gives the values. With neither they come from the log, less each step's own episode.
	Table *sink.Result
	Model *estimate.LinearModel
	// Rewardless says that the log has no rewards, and so no returns or advantages.
	Rewardless bool
	// Files has the name of each file by its number.
	Files  []string
	Copier *reader.Copier
}

type annotator struct {
	*estimate.Env
	*Job
	blockRows int
	// oversize lets only one goroutine at a time hold a block that a long episode has made oversize.
	oversize sync.Mutex

	mutex sync.Mutex
	// blocks hold whole episodes, and tallies the totals of each block's keys, or the values of the Table.
	blocks  []storedBlock
	tallies []spill.Block
	// fileRows has, for each file, the row after the last that is annotated.
	fileRows []uint64
}

type storedBlock struct {
	spill.Block
	oversize bool
}

// New returns the estimator of a job. Its episodes must have their Refs.
func (j *Job) New(env *estimate.Env) estimate.Estimator {
	const bytesPerRow = 32 * columnCount // a worker holds a few copies of a block
	return &annotator{Env: env, Job: j, blockRows: max(env.TableMemory/bytesPerRow, 1), fileRows: make([]uint64, len(j.Files))}
}

func (j *Job) leavesOneOut() bool { return j.Table == nil && j.Model == nil }

func (*annotator) Load(context.Context, *sink.Result) error {
	return errors.New("annotations cannot be added up")
}

func (a *annotator) Finish(ctx context.Context) (*sink.Table, error) {
	if a.Table != nil {
		if err := a.tallyTable(ctx); err != nil {
			return nil, err
		}
	}
	starts := make([]uint64, 1, len(a.Files)+1)
	for file, rows := range a.fileRows {
		starts = append(starts, starts[file]+rows)
	}
	sorter := rowsort.New(a.Spill, sortedCount, 4*a.blockRows, starts[len(a.Files)])
	valuers := make([]*valuer, a.Workers)
	for i := range valuers {
		valuers[i] = &valuer{annotator: a, block: newBlock(a), sorter: sorter, starts: starts, out: make([][]uint64, sortedCount)}
	}
	err := a.eachPart(ctx, func(part *totals) error {
		return spill.EachBucket(ctx, a.Workers, func(worker int, buckets iter.Seq[int]) error {
			return valuers[worker].valueBlocks(ctx, part, buckets)
		})
	})
	if err != nil {
		return nil, err
	}
	return a.table(sorter, starts), nil
}
