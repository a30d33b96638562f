package reducer

import (
	"bytes"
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
	// inOrder takes the keys of a large bucket for as long as they ascend, which saves copying them. sorted takes the rest.
	inOrder *spill.RunWriter
	sorted  *spill.Buffer
	sorter  radix.Sorter
	// singles pairs codes with returns, and partials pairs them with the offsets of stats in data.
	singles, partials []radix.Pair
	data              []byte

	key, lastKey, value, buffer []byte
}

// NewCombiner returns a combiner, for use once every Table is closed.
func (r *Reducer) NewCombiner() *Combiner {
	return &Combiner{reducer: r, inOrder: r.sorter.Run(), sorted: r.sorter.Buffer(r.memory / 4)}
}

// Combine adds up one of the spill.Fanout buckets.
func (c *Combiner) Combine(bucket int) error {
	err := c.reducer.partials.Drain(bucket, &c.buffer, func(block []byte) error {
		c.data = append(column.Room(c.data, len(block)), block...)
		for len(block) > 0 {
			code, stats := binary.LittleEndian.Uint64(block), block[8:]
			c.partials = append(column.Room(c.partials, 1), radix.Pair{Key: code, Value: uint64(len(c.data) - len(stats))})
			block = skip(stats)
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
	ascending := len(c.singles)+len(c.partials) >= 4*runKeys
	c.sorter.Sort(c.singles)
	c.sorter.Sort(c.partials)
	var total, next Stats
	singles, partials := c.singles, c.partials
	keys := 0
	for ; len(singles)+len(partials) > 0; keys++ {
		code := min(firstCode(singles), firstCode(partials))
		// Most keys have one part, which goes straight into the total.
		for part := &total; startsWith(singles, code) || startsWith(partials, code); part = &next {
			if startsWith(singles, code) {
				singles = part.setSingles(singles)
			} else {
				partials = c.readPartials(part, partials)
			}
			if part == &next {
				total.Merge(&next)
			}
		}
		c.key, c.lastKey = c.reducer.appendKey(c.lastKey[:0], code), c.key
		c.value = total.appendTo(c.value[:0])
		ascending = ascending && (keys == 0 || bytes.Compare(c.lastKey, c.key) < 0)
		if err := c.write(ascending); err != nil {
			return err
		}
	}
	c.singles = c.singles[:0]
	c.partials = c.partials[:0]
	c.data = c.data[:0]
	if err := c.inOrder.Close(); err != nil || keys < runKeys {
		return err
	}
	return c.sorted.Flush()
}

func (c *Combiner) write(ascending bool) error {
	if ascending {
		return c.inOrder.Add(c.key, c.value)
	}
	return c.sorted.Add(c.key, c.value)
}

func startsWith(pairs []radix.Pair, code uint64) bool { return len(pairs) > 0 && pairs[0].Key == code }

func firstCode(pairs []radix.Pair) uint64 {
	if len(pairs) == 0 {
		return math.MaxUint64
	}
	return pairs[0].Key
}

// setSingles sets s to the first single visits that have one code, no more than a cell would sum, and returns the rest.
func (s *Stats) setSingles(singles []radix.Pair) []radix.Pair {
	centre := math.Float64frombits(singles[0].Value)
	var sum, squares float64
	n := 1
	for limit := min(len(singles), cellEpisodes); n < limit && singles[n].Key == singles[0].Key; n++ {
		distance := math.Float64frombits(singles[n].Value) - centre
		sum += distance
		squares += distance * distance
	}
	s.Reset()
	s.setVisits(int64(n), centre, sum, squares)
	return singles[n:]
}

// readPartials sets s to the first of the partials, and returns the rest. It takes visits of units as setSingles does, several at once.
func (c *Combiner) readPartials(s *Stats, partials []radix.Pair) []radix.Pair {
	first := c.data[partials[0].Value:]
	if !isUnitVisit(first[0]) {
		s.read(first)
		return partials[1:]
	}
	s.Reset()
	centre := floatAt(first[1:])
	var sum, squares float64
	n := 0
	for limit := min(len(partials), cellEpisodes); n < limit && partials[n].Key == partials[0].Key; n++ {
		visit := c.data[partials[n].Value:]
		if !isUnitVisit(visit[0]) {
			break
		}
		g := floatAt(visit[1:])
		s.Groups.Add(visit[0]-unitVisitForm, g, 1)
		sum += g - centre
		squares += (g - centre) * (g - centre)
	}
	s.setVisits(int64(n), centre, sum, squares)
	return partials[n:]
}

// Close ends the combiner's work.
func (c *Combiner) Close() error { return c.sorted.Flush() }
