package spill

import (
	"bytes"
	"context"
	"math"
	"math/bits"

	"github.com/mcbatch/mcbatch/internal/column"
)

// maxFanIn bounds the runs that are merged at once, and so the memory of a merge.
const maxFanIn = 1024

// Each gives use every record in order. A record is valid only during that call.
// All buffers must have been flushed. It may be called again, but not concurrently.
func (s *Sorter) Each(ctx context.Context, use func(key, value []byte) error) error {
	for len(s.runs) > maxFanIn {
		longer, count := s.Run(), min(maxFanIn, len(s.runs)-maxFanIn+1)
		if err := s.merge(ctx, s.runs[:count], longer.Add); err != nil {
			return err
		}
		s.runs = s.runs[count:]
		if err := longer.Close(); err != nil {
			return err
		}
	}
	return s.merge(ctx, s.runs, use)
}

type cursor struct {
	key, value, rest []byte
	blocks           []Block
	buffer           []byte
	done             bool
}

// tournament is a tree of losers: finding the next record costs one comparison for each level.
type tournament struct {
	store    *Store
	cursors  []cursor
	prefixes []prefix
	losers   []int
}

func (s *Sorter) merge(ctx context.Context, runs [][]Block, use func(key, value []byte) error) error {
	n := len(runs)
	if n == 0 {
		return nil
	}
	t := tournament{s.store, make([]cursor, n), make([]prefix, n), make([]int, n)}
	for i, run := range runs {
		t.cursors[i].blocks = run
		if err := t.advance(i); err != nil {
			return err
		}
	}
	for winner, count := t.play(1), 0; !t.cursors[winner].done; count++ {
		if count%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := use(t.cursors[winner].key, t.cursors[winner].value); err != nil {
			return err
		}
		if err := t.advance(winner); err != nil {
			return err
		}
		winner = t.replay(winner)
	}
	return nil
}

func (t *tournament) advance(i int) (err error) {
	c := &t.cursors[i]
	if len(c.rest) == 0 {
		if len(c.blocks) == 0 {
			c.done, t.prefixes[i] = true, prefix{math.MaxUint64, math.MaxUint64}
			return nil
		}
		if c.rest, err = t.store.Get(c.blocks[0], &c.buffer); err != nil {
			return err
		}
		c.blocks = c.blocks[1:]
	}
	c.key, c.value, c.rest = cutRecord(c.rest)
	t.prefixes[i] = prefixOf(c.key)
	return nil
}

// play returns the winner below a node, and records the losers.
func (t *tournament) play(node int) int {
	if node >= len(t.cursors) {
		return node - len(t.cursors)
	}
	winner, loser := t.play(2*node), t.play(2*node+1)
	if t.beats(loser, winner) == 1 {
		winner, loser = loser, winner
	}
	t.losers[node] = loser
	return winner
}

// replay swaps by arithmetic, as a branch here would be mispredicted half of the time.
func (t *tournament) replay(winner int) int {
	for node := (winner + len(t.cursors)) / 2; node > 0; node /= 2 {
		rival := t.losers[node]
		swap := (rival ^ winner) & -int(t.beats(rival, winner))
		t.losers[node], winner = rival^swap, winner^swap
	}
	return winner
}

// beats is 1 if cursor a comes before cursor b.
func (t *tournament) beats(a, b int) uint64 {
	x, y := t.prefixes[a], t.prefixes[b]
	if x == y {
		return t.beatsInFull(&t.cursors[a], &t.cursors[b])
	}
	_, borrow := bits.Sub64(x.low, y.low, 0)
	_, borrow = bits.Sub64(x.high, y.high, borrow)
	return borrow
}

func (*tournament) beatsInFull(a, b *cursor) uint64 {
	return column.Bit(!a.done && (b.done || bytes.Compare(a.key, b.key) < 0))
}
