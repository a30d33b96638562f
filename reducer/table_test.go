package reducer_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mcbatch/mcbatch/internal/spill"
	"github.com/mcbatch/mcbatch/reducer"
)

func newReducer(t testing.TB) *reducer.Reducer {
	store := spill.NewStore(t.TempDir(), 1<<20)
	t.Cleanup(store.Close)
	return reducer.New(store, 8<<20, binary.BigEndian.AppendUint64)
}

// Keys that hardly recur pass the table by, and then a few hot ones come again and again.
func TestManyKeysAndThenFew(t *testing.T) {
	rng, r := rand.New(rand.NewPCG(1, 1)), newReducer(t)
	table, combiner, want := r.NewTable(), r.NewCombiner(), map[uint64][2]float64{}
	for episode := range 60_000 {
		codes, rewards, g := make([]uint64, 10), make([]float64, 10), 0.0
		for i := 9; i >= 0; i-- {
			if codes[i] = rng.Uint64N(1_000_000) << 20; episode > 40_000 {
				codes[i] = rng.Uint64N(20) << rng.IntN(30)
			}
			rewards[i] = float64(rng.IntN(5))
			g += rewards[i]
			want[codes[i]] = [2]float64{want[codes[i]][0] + g, want[codes[i]][1] + 1}
		}
		table.AddEpisode(codes, rewards, 1, reducer.EveryReturn)
	}
	err := table.Close()
	for bucket := range spill.Fanout {
		err = errors.Join(err, combiner.Combine(bucket))
	}
	err = errors.Join(err, combiner.Close(), reducer.Scan(t.Context(), r, []int{0}, func(_ int, key []byte, s *reducer.Stats) error {
		code := binary.BigEndian.Uint64(key)
		defer delete(want, code)
		if got := [2]float64{s.Total(), float64(s.Count)}; got != want[code] {
			return fmt.Errorf("%d has %v, want exactly %v", code, got, want[code])
		}
		return nil
	}, func(int) error { return nil }))
	if err != nil || len(want) > 0 {
		t.Errorf("%v; %d keys are missing", err, len(want))
	}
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
