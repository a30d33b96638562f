package annotate

import (
	"iter"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/rowsort"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// The columns of steps. A float that is not known is NaN.
const (
	// position is a row reference in a block, and the row's number in the whole log in the sorter.
	position = iota
	step
	key
	reward
	stepReturn
	value
	episodes
	advantage
	// The columns from here on are not sorted.
	discount
	kind

	columnCount
	sortedCount = discount
)

// StepSize is the most memory, in bytes, that annotating takes for a step of a long episode.
const StepSize = 24 * columnCount

// The values of the column kind.
const (
	innerStep = iota
	lastStep
	// cutState follows the last step of an episode whose return goes on with the value of this state.
	cutState
)

// block is whole episodes as columns.
type block struct {
	columns    [][]uint64
	everyVisit bool

	segments episode.Segments
	data     []byte
	visits
}

func newBlock(a *annotator) *block {
	return &block{columns: make([][]uint64, columnCount), everyVisit: a.Header.Settings.Visit == spec.EveryVisit}
}

func floats(words []uint64) []float64 { return unsafecast.Slice[float64](words) }

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func (b *block) rows() int { return len(b.columns[kind]) }

// episodes yields the first row of each episode and the row after its last, which may be that of a cut.
func (b *block) episodes() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		kinds := b.columns[kind]
		for start := 0; start < len(kinds); {
			end := start + 1 + slices.IndexFunc(kinds[start:], func(kind uint64) bool { return kind != innerStep })
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// store spills any columns.
func (b *block) store(to *spill.Store, columns [][]uint64) (spill.Block, error) {
	b.data = b.segments.AppendColumns(b.data[:0], columns, 0, len(columns[0]))
	return to.Put(b.data)
}

// take replaces the block's rows with those that were spilled, and frees their place.
func (b *block) take(from *spill.Store, stored *spill.Block) error {
	data, err := from.Take(stored, &b.data)
	if err != nil {
		return err
	}
	return b.decode(data)
}

func (b *block) decode(data []byte) error {
	rowsort.Truncate(b.columns)
	return b.segments.ReadColumns(b.columns, data)
}
