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

func newReducer(t testing.TB, memory int) *reducer.Reducer {
	store := spill.NewStore(t.TempDir(), int64(4*memory))
	t.Cleanup(store.Close)
	return reducer.New(store, memory, binary.BigEndian.AppendUint64)
}

// tally is a table, and beside it the exact sum and count that each key must have.
type tally struct {
	reducer *reducer.Reducer
	table   *reducer.Table
	visits  reducer.Visits
	want    map[uint64][2]float64
}

func newTally(t *testing.T, visits reducer.Visits) *tally {
	r := newReducer(t, 8<<20)
	return &tally{r, r.NewTable(), visits, map[uint64][2]float64{}}
}

func (y *tally) add(codes []uint64, rewards []float64) {
	returns := reducer.Returns(nil, rewards, 1)
	for i, code := range codes {
		if y.visits == reducer.EveryVisit || slices.Index(codes, code) == i {
			y.want[code] = [2]float64{y.want[code][0] + returns[i], y.want[code][1] + 1}
		}
	}
	y.table.AddEpisode(codes, rewards, 1, y.visits)
}

// scan closes the reducer's only table, and gives use each key.
func scan(t testing.TB, r *reducer.Reducer, table *reducer.Table, use func(key []byte, s *reducer.Stats)) {
	t.Helper()
	err := table.Close()
	combiner := r.NewCombiner()
	for bucket := range spill.Fanout {
		err = errors.Join(err, combiner.Combine(bucket))
	}
	err = errors.Join(err, combiner.Close(), reducer.Scan(t.Context(), r, []int{0}, func(_ int, key []byte, s *reducer.Stats) error {
		use(key, s)
		return nil
	}, func(int) error { return nil }))
	if err != nil {
		t.Fatal(err)
	}
}

func (y *tally) check(t *testing.T) {
	scan(t, y.reducer, y.table, func(key []byte, s *reducer.Stats) {
		code := binary.BigEndian.Uint64(key)
		if got := [2]float64{s.Total(), float64(s.Count)}; got != y.want[code] && !t.Failed() {
			t.Errorf("%d has %v, want exactly %v", code, got, y.want[code])
		}
		delete(y.want, code)
	})
	if len(y.want) > 0 {
		t.Errorf("%d keys are missing", len(y.want))
	}
}

// Keys that hardly recur pass the table by. Then a few hot ones come again and again,
// in episodes that may fit the direct cells, or turn out at any step not to.
func TestManyKeysAndThenFew(t *testing.T) {
	for _, visits := range []reducer.Visits{reducer.FirstVisits, reducer.EveryVisit} {
		rng := rand.New(rand.NewPCG(1, 1))
		tally := newTally(t, visits)
		for episode := range 100_000 {
			codes, rewards := make([]uint64, 10), make([]float64, 10)
			for i := range codes {
				codes[i] = rng.Uint64N(1_000_000) << 20
				rewards[i] = float64(rng.IntN(5))
				if episode > 40_000 {
					codes[i] = rng.Uint64N(8) << (rng.IntN(15) / 14 * 30)
				}
			}
			tally.add(codes, rewards)
		}
		tally.check(t)
	}
}

func TestEpisodesFourBillionApartAreNotOne(t *testing.T) {
	tally := newTally(t, reducer.FirstVisits)
	tally.add([]uint64{1, 2}, []float64{1, 2})
	tally.table.SkipStamps(math.MaxUint32 - 1)
	tally.add([]uint64{0}, []float64{4})
	tally.add([]uint64{1, 2}, []float64{8, 16})
	tally.check(t)
}

func TestScanKeepsOrderAndStopsAtAnError(t *testing.T) {
	const keys = 300_000
	r := newReducer(t, 8<<20)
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
		next := uint64(0)
		builders := []*[]uint64{new([]uint64), new([]uint64), new([]uint64)}
		err := reducer.Scan(t.Context(), r, builders, func(b *[]uint64, key []byte, _ *reducer.Stats) error {
			*b = append(*b, binary.BigEndian.Uint64(key))
			if binary.BigEndian.Uint64(key) == stop.add {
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
	b.Run("first", func(b *testing.B) { benchmarkAddEpisode(b, reducer.FirstVisits) })
	b.Run("every", func(b *testing.B) { benchmarkAddEpisode(b, reducer.EveryVisit) })
}

func benchmarkAddEpisode(b *testing.B, visits reducer.Visits) {
	const steps = 50
	codes := make([]uint64, steps<<10)
	rewards := make([]float64, steps)
	table := newReducer(b, 8<<20).NewTable()
	for i := range codes {
		codes[i] = rand.Uint64N(1 + rand.Uint64N(10_000))
	}
	for i := 0; b.Loop(); i = (i + steps) % len(codes) {
		table.AddEpisode(codes[i:i+steps], rewards, 0.99, visits)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/steps, "ns/step")
}
