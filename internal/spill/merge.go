package spill

import (
	"bytes"
	"cmp"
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
	// ahead is read only to bring the next records into the cache. The processor cannot follow so many runs by itself.
	ahead byte
}

// tournament is a tree of losers: finding the next record costs one comparison for each level.
type tournament struct {
	store   *Store
	cursors []cursor
	losers  []player
}

// player is a cursor with the first 16 bytes of its key, which decide most matches.
type player struct{ high, low, cursor uint64 }

func (s *Sorter) merge(ctx context.Context, runs [][]Block, use func(key, value []byte) error) error {
	n := len(runs)
	if n == 0 {
		return nil
	}
	t := tournament{s.store, make([]cursor, n), make([]player, n)}
	for i, run := range runs {
		t.cursors[i].blocks = run
	}
	winner, err := t.play(1)
	for count := 0; err == nil && !t.cursors[winner.cursor].done; count++ {
		if count%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := use(t.cursors[winner.cursor].key, t.cursors[winner.cursor].value); err != nil {
			return err
		}
		winner, err = t.advance(winner.cursor)
		winner = t.replay(winner)
	}
	return err
}

func (t *tournament) advance(i uint64) (_ player, err error) {
	c := &t.cursors[i]
	if len(c.rest) == 0 {
		if c.done = len(c.blocks) == 0; !c.done {
			c.rest, err = t.store.Get(c.blocks[0], &c.buffer)
			c.blocks = c.blocks[1:]
		}
		if c.done || err != nil {
			return player{math.MaxUint64, math.MaxUint64, i}, err
		}
	}
	if c.key, c.value, c.rest = cutRecord(c.rest); len(c.rest) > 64 {
		c.ahead = c.rest[64]
	}
	return player{wordAt(c.key, 0), wordAt(c.key, 8), i}, nil
}

// play returns the winner below a node, and records the losers.
func (t *tournament) play(node int) (player, error) {
	if node >= len(t.cursors) {
		return t.advance(uint64(node - len(t.cursors)))
	}
	winner, winnerErr := t.play(2 * node)
	loser, loserErr := t.play(2*node + 1)
	if t.beatsInFull(loser.cursor, winner.cursor) == 1 {
		winner, loser = loser, winner
	}
	t.losers[node] = loser
	return winner, cmp.Or(winnerErr, loserErr)
}

// replay swaps by arithmetic, as a branch here would be mispredicted half of the time.
func (t *tournament) replay(winner player) player {
	for node := (winner.cursor + uint64(len(t.losers))) / 2; node > 0; node /= 2 {
		rival := &t.losers[node]
		high, low, cursor := rival.high^winner.high, rival.low^winner.low, rival.cursor^winner.cursor
		_, beats := bits.Sub64(rival.low, winner.low, 0)
		if _, beats = bits.Sub64(rival.high, winner.high, beats); high|low == 0 {
			beats = t.beatsInFull(rival.cursor, winner.cursor)
		}
		high, low, cursor = high&-beats, low&-beats, cursor&-beats
		*rival = player{rival.high ^ high, rival.low ^ low, rival.cursor ^ cursor}
		winner = player{winner.high ^ high, winner.low ^ low, winner.cursor ^ cursor}
	}
	return winner
}

// beatsInFull is 1 if cursor a comes before cursor b.
func (t *tournament) beatsInFull(a, b uint64) uint64 {
	x, y := &t.cursors[a], &t.cursors[b]
	return column.Bit(!x.done && (y.done || bytes.Compare(x.key, y.key) < 0))
}
