package annotate

import (
	"context"
	"errors"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/rowsort"
	"github.com/mcbatch/mcbatch/sink"
)

// total is what some episodes saw of a key. A stored value is a sum with one visit.
type total struct {
	// residue is the rounding error of sum, which is all that is left when one large return is taken out again.
	sum, residue     float64
	visits, episodes int64
}

func (t *total) add(other total) {
	sum := t.sum + other.sum
	taken := sum - t.sum
	t.residue += (t.sum - (sum - taken)) + (other.sum - taken) + other.residue
	t.sum = sum
	t.visits += other.visits
	t.episodes += other.episodes
}

// totalColumns is the number of columns that hold keys and their totals.
const totalColumns = 5

func appendTotal(columns [][]uint64, code uint64, t total) {
	for c, word := range [totalColumns]uint64{code, math.Float64bits(t.sum), math.Float64bits(t.residue), uint64(t.visits), uint64(t.episodes)} {
		columns[c] = append(columns[c], word)
	}
}

func totalAt(columns [][]uint64, row int) total {
	return total{floats(columns[1])[row], floats(columns[2])[row], int64(columns[3][row]), int64(columns[4][row])}
}

// visits has a block's buffers for adding up its keys.
type visits struct {
	keys index.Words
	// numbers has the number of each row's key. By number, own has the total of one episode, and all that of many.
	numbers  []int32
	own, all []total
}

func (b *block) numberKeys() {
	b.keys.Reset()
	b.numbers = b.keys.AddAll(b.numbers, b.columns[key])
	b.own = column.Fill(b.own, total{}, len(b.keys.Keys))
	b.all = column.Fill(b.all, total{}, len(b.keys.Keys))
}

// countOwn adds the visits of an episode to b.own, which the caller clears again.
func (b *block) countOwn(start, end int) {
	returns := floats(b.columns[stepReturn])[start:end]
	for t, number := range b.numbers[start:end] {
		own := &b.own[number]
		if b.everyVisit || own.visits == 0 {
			own.sum += returns[t]
			own.visits++
			own.episodes = 1
		}
	}
}

// tally sets the columns to the total of each of the block's keys.
func (b *block) tally(columns [][]uint64) {
	b.numberKeys()
	for start, end := range b.episodes() {
		b.countOwn(start, end)
		for _, number := range b.numbers[start:end] {
			b.all[number].add(b.own[number])
			b.own[number] = total{}
		}
	}
	rowsort.Truncate(columns)
	for number, code := range b.keys.Keys {
		appendTotal(columns, code, b.all[number])
	}
}

// totals holds those of one part of the keys. There is more than one part only if all do not fit in memory.
type totals struct {
	part, parts uint64
	keys        index.Words
	byNumber    []total

	codes         []uint64
	rows, numbers []int32
}

// holds takes bits of the hash that the index does not use.
func (t *totals) holds(code uint64) bool { return index.Mix(code)>>16&(t.parts-1) == t.part }

func (t *totals) isLast() bool { return t.part == t.parts-1 }

func (t *totals) add(columns [][]uint64) {
	t.codes = t.codes[:0]
	t.rows = t.rows[:0]
	for row, code := range columns[0] {
		if t.holds(code) {
			t.codes = append(t.codes, code)
			t.rows = append(t.rows, int32(row))
		}
	}
	t.numbers = t.keys.AddAll(t.numbers, t.codes)
	column.Grow(&t.byNumber, len(t.keys.Keys))
	for i, number := range t.numbers {
		t.byNumber[number].add(totalAt(columns, int(t.rows[i])))
	}
}

var errTooManyKeys = errors.New("the totals do not fit in memory")

// eachPart gives use the totals of all keys, in as few parts as fit in memory.
func (a *annotator) eachPart(ctx context.Context, use func(*totals) error) error {
	const bytesPerKey = 96 // with an index, and both half empty
	t := &totals{parts: 1}
	for t.part < t.parts {
		t.keys.Reset()
		t.byNumber = t.byNumber[:0]
		err := a.eachTally(func(columns [][]uint64) error {
			t.add(columns)
			if t.part == 0 && int64(len(t.byNumber)) > max(a.Memory/2/bytesPerKey, 1) { // the other parts are about as large
				return errTooManyKeys
			}
			return ctx.Err()
		})
		if errors.Is(err, errTooManyKeys) {
			t.parts *= 2
			continue
		}
		if err != nil {
			return err
		}
		if err := use(t); err != nil {
			return err
		}
		t.part++
	}
	return nil
}

// eachTally gives use columns of totals, in which a key may come many times.
func (a *annotator) eachTally(use func([][]uint64) error) error {
	tally := &block{columns: make([][]uint64, totalColumns)}
	for _, stored := range a.tallies {
		data, err := a.Spill.Get(stored, &tally.data)
		if err != nil {
			return err
		}
		if err := tally.decode(data); err != nil {
			return err
		}
		if err := use(tally.columns); err != nil {
			return err
		}
	}
	return nil
}

// tallyTable stores the values of the log's keys as tallies, so that each key is looked up once, however many parts there are.
func (a *annotator) tallyTable(ctx context.Context) error {
	tally := &block{columns: make([][]uint64, totalColumns)}
	var key []byte
	return a.Table.ScanKeyed(ctx, a.Codec.Types, func(parts, rest []*column.Vector) error {
		rowsort.Truncate(tally.columns)
		for row, count := range rest[sink.EpisodeCount].Ints() {
			key = column.AppendRowKey(key[:0], parts, row)
			code, inLog := a.Codec.Find(key)
			if !inLog {
				continue
			}
			stored := total{episodes: count}
			if v := rest[sink.Value].FloatOrNaN(row); isFinite(v) {
				stored.sum = v
				stored.visits = 1
			}
			appendTotal(tally.columns, code, stored)
		}
		stored, err := tally.store(a.Spill, tally.columns)
		a.tallies = append(a.tallies, stored)
		return err
	})
}
