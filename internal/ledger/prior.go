// Package ledger records which files, shards, ids and open rows each result holds, so that nothing is lost or counted twice.
package ledger

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// Prior is an earlier result that goes into a job.
type Prior struct {
	*sink.Result
	Sources []sink.Source
	// Number is its place among the job's priors, from one. It marks the result's ids.
	Number int
	// Taken says that its table and ids are this job's, and not another stage's.
	Taken bool

	blocks []sink.Block
	// numbers holds the job's number for each of Sources.
	numbers []int
}

// OpenPrior reads the index and the sources of a result.
func OpenPrior(ctx context.Context, result *sink.Result) (*Prior, error) {
	blocks, err := result.Blocks(ctx)
	if err != nil {
		return nil, err
	}
	sources, err := result.Sources(ctx, blocks)
	return &Prior{Result: result, Sources: sources, Number: 1, Taken: true, blocks: blocks}, err
}

func (p *Prior) name() string {
	if p == nil {
		return "the log"
	}
	return p.Location
}

// Renumber returns a row reference of the result as one of the job, and whether it is valid.
func (p *Prior) Renumber(ref uint64) (uint64, bool) {
	file, row := episode.SplitRowRef(ref)
	if file >= len(p.numbers) {
		return 0, false
	}
	return episode.NewRowRef(p.numbers[file], row), true
}

// SetNumbers gives the job's number for each of Sources.
func (p *Prior) SetNumbers(numbers []int) { p.numbers = numbers }

// BlocksOf returns the annex's blocks of one kind.
func (p *Prior) BlocksOf(kind string) []sink.Block { return sink.OfKind(p.blocks, kind) }
