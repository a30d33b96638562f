package reducer_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
)

func newReducer(t testing.TB) *reducer.Reducer {
	store := spill.NewStore(t.TempDir(), 1<<20)
	t.Cleanup(store.Close)
	return reducer.New(store, 8<<20, binary.BigEndian.AppendUint64)
}

// tally is a table, and beside it the exact sum and count that each key must have.
type tally struct {
	reducer *reducer.Reducer
	table   *reducer.Table
	counts  reducer.Counts
	want    map[uint64][2]float64
}

func newTally(t *testing.T, counts reducer.Counts) *tally {
	r := newReducer(t)
	return &tally{r, r.NewTable(), counts, map[uint64][2]float64{}}
}

func (y *tally) add(codes []uint64, rewards []float64) {
	returns := reducer.Returns(nil, rewards, 1)
	for i, code := range codes {
		if y.counts == reducer.EveryReturn || slices.Index(codes, code) == i {
			y.want[code] = [2]float64{y.want[code][0] + returns[i], y.want[code][1] + 1}
		}
	}
	y.table.AddEpisode(codes, rewards, 1, y.counts)
}

func (y *tally) check(t *testing.T) {
	err, combiner := y.table.Close(), y.reducer.NewCombiner()
	for bucket := range spill.Fanout {
		err = errors.Join(err, combiner.Combine(bucket))
	}
	err = errors.Join(err, combiner.Close(), reducer.Scan(t.Context(), y.reducer, []int{0}, func(_ int, key []byte, s *reducer.Stats) error {
		code := binary.BigEndian.Uint64(key)
		defer delete(y.want, code)
		if got := [2]float64{s.Total(), float64(s.Count)}; got != y.want[code] {
			return fmt.Errorf("%d has %v, want exactly %v", code, got, y.want[code])
		}
		return nil
	}, func(int) error { return nil }))
	if err != nil || len(y.want) > 0 {
		t.Errorf("%v; %d keys are missing", err, len(y.want))
	}
}

// Keys that hardly recur pass the table by. Then a few hot ones come again and again,
// in episodes that may fit the direct cells, or turn out at any step not to.
func TestManyKeysAndThenFew(t *testing.T) {
	for _, counts := range []reducer.Counts{reducer.FirstReturns, reducer.EveryReturn} {
		rng, tally := rand.New(rand.NewPCG(1, 1)), newTally(t, counts)
		for episode := range 100_000 {
			codes, rewards := make([]uint64, 10), make([]float64, 10)
			for i := range codes {
				if codes[i], rewards[i] = rng.Uint64N(1_000_000)<<20, float64(rng.IntN(5)); episode > 40_000 {
					codes[i] = rng.Uint64N(8) << (rng.IntN(15) / 14 * 30)
				}
			}
			tally.add(codes, rewards)
		}
		tally.check(t)
	}
}

func TestEpisodesFourBillionApartAreNotOne(t *testing.T) {
	tally := newTally(t, reducer.FirstReturns)
	tally.add([]uint64{1, 2}, []float64{1, 2})
	tally.table.SkipStamps(math.MaxUint32 - 1)
	tally.add([]uint64{0}, []float64{4})
	tally.add([]uint64{1, 2}, []float64{8, 16})
	tally.check(t)
}

func TestScanKeepsOrderAndStopsAtAnError(t *testing.T) {
	const keys = 300_000
	r := newReducer(t)
	run := r.NewRun()
	var err error
	for key := range uint64(keys) {
		err = errors.Join(err, run.Add(binary.BigEndian.AppendUint64(nil, key), &reducer.Stats{Count: 1, Episodes: 1}))
	}
	if err = errors.Join(err, run.Close()); err != nil {
		t.Fatal(err)
	}
	errStop := errors.New("stop")
	for _, stop := range []struct{ add, use uint64 }{{keys, keys}, {keys / 2, keys}, {keys, keys / 2}} {
		next, builders := uint64(0), []*[]uint64{new([]uint64), new([]uint64), new([]uint64)}
		err := reducer.Scan(t.Context(), r, builders, func(b *[]uint64, key []byte, _ *reducer.Stats) error {
			if *b = append(*b, binary.BigEndian.Uint64(key)); binary.BigEndian.Uint64(key) == stop.add {
				return errStop
			}
			return nil
		}, func(b *[]uint64) error {
			for ; len(*b) > 0; *b, next = (*b)[1:], next+1 {
				if (*b)[0] != next || next == stop.add {
					return fmt.Errorf("%d came in place of %d", (*b)[0], next)
				} else if next == stop.use {
					return errStop
				}
			}
			return nil
		})
		if stops := stop.add != stop.use; stops && !errors.Is(err, errStop) || !stops && (err != nil || next != keys) {
			t.Errorf("%+v: %v after %d keys", stop, err, next)
		}
	}
}

func BenchmarkAddEpisode(b *testing.B) {
	const steps = 50
	codes, rewards, table := make([]uint64, steps<<10), make([]float64, steps), newReducer(b).NewTable()
	for i := range codes {
		codes[i] = rand.Uint64N(1 + rand.Uint64N(10_000))
	}
	for i := 0; b.Loop(); i = (i + steps) % len(codes) {
		table.AddEpisode(codes[i:i+steps], rewards, 0.99, reducer.FirstReturns)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/steps, "ns/step")
}
