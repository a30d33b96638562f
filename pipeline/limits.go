package pipeline

import (
	"math"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/index"
)

// episodeKeySize is the most memory that an estimator takes for each distinct key of the episode that it folds.
const episodeKeySize = 256

// tooManyKeysError says that the rows of an episode fit in memory, but not together with its distinct keys.
type tooManyKeysError struct {
	episode.TooLongError
	keys int64
}

// checkDistinctKeys may return a tooManyKeysError.
func (b *budget) checkDistinctKeys(e *episode.Episode) error {
	steps := int64(len(e.Keys))
	// The slack of a quarter leaves the longest episodes room for some keys.
	room := b.episodeRows * b.rowSize * 5 / 4
	if steps*(b.rowSize+episodeKeySize) <= room {
		return nil
	}
	distinct := countDistinct(e.Keys)
	size := steps*b.rowSize + distinct*episodeKeySize
	if size <= room {
		return nil
	}
	return &tooManyKeysError{episode.TooLongError{RowRef: e.End.RowRef, Rows: steps}, distinct}
}

// countDistinct estimates the distinct codes by linear counting, which takes a byte for each row.
func countDistinct(codes []uint64) int64 {
	slots := make([]bool, len(codes)+1)
	empty := len(slots)
	for _, code := range codes {
		slot := &slots[index.Mix(code)>>8%uint64(len(slots))]
		if !*slot {
			*slot = true
			empty--
		}
	}
	estimate := float64(len(slots)) * math.Log(float64(len(slots))/float64(empty))
	return min(int64(estimate), int64(len(codes)))
}

// memoryFor returns the --memory for an episode with that many rows and distinct keys.
func (b *budget) memoryFor(rows, keys int64) string {
	size := max(rows*b.rowSize, (rows*b.rowSize+keys*episodeKeySize)*4/5)
	return fault.Memory(b.reserved + size*21/10) // an episode may take half, and the counts are estimates
}

func (b *budget) explainTooLong(e *episode.TooLongError, where string) error {
	return fault.Usage("%s: one episode or stream has about %s, and the limit is %s with %s of memory; "+
		"raise --memory to %s (%s if most of them have a state of their own), or check --episode",
		where, Count(e.Rows, "row"), humanize.Comma(b.episodeRows), humanize.IBytes(uint64(b.memory)), b.memoryFor(e.Rows, 0), b.memoryFor(e.Rows, e.Rows))
}

func (b *budget) explainTooManyKeys(e *tooManyKeysError, where string) error {
	return fault.Usage("%s: one episode or stream has %s with about %s, which do not fit in %s of memory; raise --memory to %s, or check --episode",
		where, Count(e.Rows, "step"), Count(e.keys, "distinct state"), humanize.IBytes(uint64(b.memory)), b.memoryFor(e.Rows, e.keys))
}

// expectedSteps estimates the steps of the log and the priors.
func (p *pass) expectedSteps() (steps int64) {
	if p.tasks != nil {
		steps = p.tasks.Values
	}
	for _, prior := range p.plan.priors {
		rows := &prior.Header.Summary.Rows
		steps += rows.Counted + rows.CarriedOut
	}
	return steps
}
