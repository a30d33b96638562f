package reducer

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/radix"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Combiner adds up buckets, by sorting their codes. Each goroutine has its own.
type Combiner struct {
	reducer *Reducer
	sorted  *spill.Buffer
	sorter  radix.Sorter
	// singles pairs codes with returns, and partials pairs them with the places of stats in data.
	singles, partials []radix.Pair
	data              []byte

	key, value, buffer []byte
}

// NewCombiner returns a combiner, for use once every Table is closed.
func (r *Reducer) NewCombiner() *Combiner {
	return &Combiner{reducer: r, sorted: r.sorter.Buffer(r.memory / 4)}
}

// Combine adds up one of the spill.Fanout buckets.
func (c *Combiner) Combine(bucket int) error {
	err := c.reducer.partials.Drain(bucket, &c.buffer, func(block []byte) error {
		var stats Stats
		c.data = append(column.Room(c.data, len(block)), block...)
		for rest := block; len(rest) > 0; rest = stats.read(rest[8:]) {
			c.partials = append(column.Room(c.partials, 1), radix.Pair{Key: binary.LittleEndian.Uint64(rest), Value: uint64(len(c.data) - len(rest) + 8)})
		}
		return c.emitIfFull()
	})
	if err != nil {
		return err
	}
	err = c.reducer.singles.Drain(bucket, &c.buffer, func(block []byte) error {
		c.singles = append(column.Room(c.singles, len(block)/pairSize), unsafecast.Slice[radix.Pair](block)...)
		return c.emitIfFull()
	})
	if err != nil {
		return err
	}
	return c.emit()
}

// emitIfFull lets a combiner take the memory of a table too, as those are gone by now. Sorting needs each pair twice.
func (c *Combiner) emitIfFull() error {
	if 2*pairSize*(len(c.singles)+len(c.partials))+len(c.data) < 2*c.reducer.memory {
		return nil
	}
	return c.emit()
}

func (c *Combiner) emit() error {
	const runKeys = 1 << 12
	c.sorter.Sort(c.singles)
	c.sorter.Sort(c.partials)
	var total, next Stats
	singles, partials, keys := c.singles, c.partials, 0
	for ; len(singles)+len(partials) > 0; keys++ {
		code := min(firstCode(singles), firstCode(partials))
		for total.Episodes = 0; len(singles) > 0 && singles[0].Key == code; {
			if total.Episodes == 0 {
				singles = total.setSingles(singles)
			} else {
				singles = next.setSingles(singles)
				total.Merge(&next)
			}
		}
		for ; len(partials) > 0 && partials[0].Key == code; partials = partials[1:] {
			next.read(c.data[partials[0].Value:])
			total.Merge(&next)
		}
		c.key, c.value = c.reducer.appendKey(c.key[:0], code), total.appendTo(c.value[:0])
		if err := c.sorted.Add(c.key, c.value); err != nil {
			return err
		}
	}
	// Keys that are their own codes are in order by now, so a run of their own needs no sorting.
	if c.singles, c.partials, c.data = c.singles[:0], c.partials[:0], c.data[:0]; keys < runKeys {
		return nil
	}
	return c.sorted.Flush()
}

func firstCode(pairs []radix.Pair) uint64 {
	if len(pairs) == 0 {
		return math.MaxUint64
	}
	return pairs[0].Key
}

// setSingles sets s to the first single visits that have one code, no more than a cell would sum, and returns the rest.
func (s *Stats) setSingles(singles []radix.Pair) []radix.Pair {
	centre, sum, squares, n := math.Float64frombits(singles[0].Value), 0.0, 0.0, 1
	for limit := min(len(singles), cellEpisodes); n < limit && singles[n].Key == singles[0].Key; n++ {
		distance := math.Float64frombits(singles[n].Value) - centre
		sum, squares = sum+distance, squares+distance*distance
	}
	s.setVisits(int64(n), centre, sum, squares)
	return singles[n:]
}

// Close ends the combiner's work.
func (c *Combiner) Close() error { return c.sorted.Flush() }
