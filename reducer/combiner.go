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

// emit writes the sums of the keys that the combiner holds, and empties it.
func (c *Combiner) emit() error {
	const runKeys = 1 << 12
	ascending := len(c.singles)+len(c.partials) >= 4*runKeys
	c.sorter.Sort(c.singles)
	c.sorter.Sort(c.partials)
	left := unsummed{singles: c.singles, partials: c.partials, data: c.data}
	var total, next Stats
	keys := 0
	for ; len(left.singles)+len(left.partials) > 0; keys++ {
		code := min(firstCode(left.singles), firstCode(left.partials))
		left.take(code, &total)
		for startsWith(left.singles, code) || startsWith(left.partials, code) {
			left.take(code, &next)
			total.Merge(&next)
		}
		c.key, c.lastKey = c.lastKey, c.key
		c.key = c.reducer.appendKey(c.key[:0], code)
		c.value = total.appendTo(c.value[:0])
		ascending = ascending && (keys == 0 || bytes.Compare(c.lastKey, c.key) < 0)
		if err := c.write(ascending); err != nil {
			return err
		}
	}
	c.singles = c.singles[:0]
	c.partials = c.partials[:0]
	c.data = c.data[:0]
	if err := c.inOrder.Close(); err != nil {
		return err
	}
	if keys < runKeys {
		return nil
	}
	return c.sorted.Flush()
}

func (c *Combiner) write(ascending bool) error {
	if ascending {
		return c.inOrder.Add(c.key, c.value)
	}
	return c.sorted.Add(c.key, c.value)
}

// Close ends the combiner's work.
func (c *Combiner) Close() error { return c.sorted.Flush() }

// unsummed is what is left of a combiner's sorted pairs.
type unsummed struct {
	singles, partials []radix.Pair
	data              []byte
}

// take sets s to the next part of a code's stats: one partial, or as many single visits as a cell would sum.
func (u *unsummed) take(code uint64, s *Stats) {
	var sums visitSums
	if startsWith(u.singles, code) {
		s.Reset()
		sums.centre = math.Float64frombits(u.singles[0].Value)
		for sums.count < cellEpisodes && startsWith(u.singles[sums.count:], code) {
			sums = sums.with(math.Float64frombits(u.singles[sums.count].Value))
		}
		u.singles = u.singles[sums.count:]
		s.setVisits(sums)
		return
	}
	first := u.data[u.partials[0].Value:]
	if !isUnitVisit(first[0]) {
		s.read(first)
		u.partials = u.partials[1:]
		return
	}
	s.Reset()
	sums.centre = floatAt(first[1:])
	for sums.count < cellEpisodes && startsWith(u.partials[sums.count:], code) {
		visit := u.data[u.partials[sums.count].Value:]
		if !isUnitVisit(visit[0]) {
			break
		}
		g := floatAt(visit[1:])
		s.Groups.Add(visit[0]-unitVisitForm, g, 1)
		sums = sums.with(g)
	}
	u.partials = u.partials[sums.count:]
	s.setVisits(sums)
}

func startsWith(pairs []radix.Pair, code uint64) bool { return len(pairs) > 0 && pairs[0].Key == code }

func firstCode(pairs []radix.Pair) uint64 {
	if len(pairs) == 0 {
		return math.MaxUint64
	}
	return pairs[0].Key
}
