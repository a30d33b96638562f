package reducer

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/radix"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// evictions buffers what a table lets go of, on its way to the buckets.
type evictions struct {
	reducer *Reducer
	// singles has pairs of a code and the return of one visit, and partials has codes that are each followed by stats.
	singles  [spill.Fanout][]radix.Pair
	partials [spill.Fanout][]byte
	err      error
}

const pairSize = 16

// bucketOf keeps neighbouring codes together, as their keys lie together in memory.
func bucketOf(code uint64) uint8 { return uint8(index.Mix(code>>11) >> 32) }

func (e *evictions) add(code uint64, s *Stats) {
	staged := e.startPartial(code)
	*staged = s.appendTo(*staged)
}

// addUnitVisits is addSingles for the visits of a unit. A pair has no room for its group, so they go as partials.
func (e *evictions) addUnitVisits(codes []uint64, returns []float64, group uint8) {
	for i, code := range codes {
		staged := e.startPartial(code)
		*staged = appendUnitVisit(*staged, group, returns[i])
	}
}

// startPartial stages a code, with room for its stats to follow.
func (e *evictions) startPartial(code uint64) *[]byte {
	const room = 8 + maxSpilled
	bucket := bucketOf(code)
	staged := &e.partials[bucket]
	if len(*staged) > spill.SlotSize-room {
		send(e, &e.reducer.partials, bucket, staged)
	}
	*staged = binary.LittleEndian.AppendUint64(column.Room(*staged, room), code)
	return staged
}

func (e *evictions) addSingles(codes []uint64, returns []float64) {
	returns = returns[:len(codes)]
	for i, code := range codes {
		bucket := bucketOf(code)
		staged := &e.singles[bucket]
		if len(*staged) == cap(*staged) {
			if len(*staged) >= spill.SlotSize/pairSize {
				send(e, &e.reducer.singles, bucket, staged)
			}
			*staged = column.Room(*staged, 1)
		}
		*staged = append(*staged, radix.Pair{Key: code, Value: math.Float64bits(returns[i])})
	}
}

func send[T byte | radix.Pair](e *evictions, to *spill.Buckets, bucket uint8, staged *[]T) {
	if len(*staged) > 0 && e.err == nil {
		e.err = to.Put(int(bucket), unsafecast.Slice[byte](*staged))
	}
	*staged = (*staged)[:0]
}

func (e *evictions) flush() error {
	for bucket := range spill.Fanout {
		send(e, &e.reducer.singles, uint8(bucket), &e.singles[bucket])
		send(e, &e.reducer.partials, uint8(bucket), &e.partials[bucket])
	}
	return e.err
}
