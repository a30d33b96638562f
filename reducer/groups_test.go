package reducer_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/reducer"
)

// groupSums is the oracle of one key: the plain sums of each group.
type groupSums [reducer.GroupCount]reducer.GroupSum

func (sums *groupSums) stdErr() float64 {
	var y, d, n, spread float64
	for _, sum := range sums {
		y += sum.Y
		d += sum.D
	}
	for _, sum := range sums {
		if sum.D > 0 {
			n++
			residual := (sum.Y - y/d*sum.D) / d
			spread += residual * residual
		}
	}
	if n < 2 {
		return math.NaN()
	}
	return math.Sqrt(spread * n / (n - 1))
}

func byUnit(s *reducer.Stats) (e interval.Estimate) {
	s.Estimate(&e, &reducer.Basis{ByUnit: true})
	return e
}

func within(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*want+1e-7 || math.IsNaN(got) && math.IsNaN(want)
}

// Keys are hot, rare or both in turn, so that their visits take every way through the cache and the buckets.
func TestGroupsAndRangeMatchPlainSums(t *testing.T) {
	for name, how := range map[string]struct {
		memory, rarePhase          int
		every, offPolicy, weighted bool
	}{
		"first, past the cache":  {memory: 8 << 20, rarePhase: 0},
		"first":                  {memory: 8 << 20, rarePhase: 1},
		"first in little memory": {memory: 256 << 10},
		"every":                  {memory: 8 << 20, rarePhase: 1, every: true},
		"ordinary":               {memory: 256 << 10, offPolicy: true},
		"weighted":               {memory: 8 << 20, rarePhase: 1, every: true, offPolicy: true, weighted: true},
	} {
		t.Run(name, func(t *testing.T) {
			rng, r := rand.New(rand.NewPCG(2, 2)), newReducer(t, how.memory)
			table, want, wantRange := r.NewTable(), map[uint64]*groupSums{}, interval.Empty()
			for episode := range 12_000 {
				codes, rewards, ratios := make([]uint64, 6), make([]float64, 6), make([]float64, 6)
				for i := range codes {
					codes[i] = rng.Uint64N(1+rng.Uint64N(300)) << []int{0, 5, 30}[episode%3]
					if episode/4000 == how.rarePhase {
						codes[i] = rng.Uint64N(400_000) << 20
					}
					rewards[i], ratios[i] = float64(rng.IntN(3))*rng.NormFloat64(), 1
					if how.offPolicy {
						ratios[i] = 0.5 + rng.Float64()
					}
				}
				if how.weighted { // a weight that needs a scale
					ratios[5] *= 0x1p128
				}
				unit := index.Mix(uint64(episode / (1 + episode%1000/500*40) % 500)) // in runs, half of the time
				table.SetUnit(unit)
				switch {
				case how.offPolicy:
					table.AddWeightedEpisode(codes, rewards, ratios, reducer.Sampling{Gamma: 1, EveryVisit: how.every, Weighted: how.weighted})
				case how.every:
					table.AddEpisode(codes, rewards, 1, reducer.EveryVisit)
				default:
					table.AddEpisode(codes, rewards, 1, reducer.FirstVisits)
				}

				visits, g, w := map[uint64]reducer.GroupSum{}, 0.0, 1.0
				for i := len(codes) - 1; i >= 0; i-- {
					g, w = g+rewards[i], w*ratios[i]
					wantRange = interval.Range{Min: min(wantRange.Min, g), Max: max(wantRange.Max, g)}
					visit := reducer.GroupSum{Y: w * g, D: 1}
					if how.weighted {
						visit.D = w
					}
					if how.every {
						visit.Y += visits[codes[i]].Y
						visit.D += visits[codes[i]].D
					}
					visits[codes[i]] = visit
				}
				for code, visit := range visits {
					if want[code] == nil {
						want[code] = new(groupSums)
					}
					want[code][reducer.GroupOf(unit)].Y += visit.Y
					want[code][reducer.GroupOf(unit)].D += visit.D
				}
			}
			if got := table.TakeReturns(); got != wantRange || !table.TakeReturns().IsEmpty() {
				t.Errorf("the range is %v, want %v", got, wantRange)
			}
			scan(t, r, table, func(key []byte, s *reducer.Stats) {
				code := binary.BigEndian.Uint64(key)
				wantErr := want[code].stdErr()
				delete(want, code)
				got := byUnit(s).StdErr
				if err := s.ReadGroups(s.AppendGroups(nil)); err != nil {
					t.Error(err)
				}
				if stored := byUnit(s).StdErr; !within(got, wantErr, 1e-9) || !within(stored, wantErr, 1e-3) {
					t.Errorf("%d has the error %v, and %v once stored; want %v", code, got, stored, wantErr)
				}
			})
			if len(want) > 0 {
				t.Errorf("%d keys are missing", len(want))
			}
		})
	}
}

func TestEffectiveNumberOfUnits(t *testing.T) {
	for _, units := range []uint64{5, 100, 10_000} {
		var s reducer.Stats
		for episode := range 10 * units {
			s.Observe(&reducer.WeightedSum{Sum: float64(episode % 3), Count: 1}, false, new(index.Mix(episode/10)))
		}
		if got := byUnit(&s).Samples; !within(got, float64(units), 0.4) {
			t.Errorf("%d units of 10 episodes count as %v", units, got)
		}
	}
}

func TestUnitCountMerges(t *testing.T) {
	var even, low reducer.UnitCount
	for unit := range uint64(20) {
		even.Add(2 * unit)
		low.Add(unit % 19)
	}
	even.Merge(&low)
	if even.Enough || len(even.Hashes) != 29 {
		t.Errorf("29 units gave %+v", even)
	}
	even.Add(99)
	low.Merge(&even)
	if !low.Enough || low.Hashes != nil {
		t.Errorf("30 units gave %+v", low)
	}
}

func FuzzReadGroups(f *testing.F) {
	f.Add([]byte{1, 0xf0, 0xff, 2, 9, 0, 0x43, 0x85, 1, 0, 0x80})
	f.Fuzz(func(t *testing.T, data []byte) {
		s := reducer.Stats{Count: 200, Episodes: 200, Sum: 3, Weight: 200, Squares: 200}
		if s.ReadGroups(data) == nil && len(s.Groups.Sums()) > reducer.GroupCount {
			t.Errorf("%d groups", len(s.Groups.Sums()))
		}
	})
}

// BenchmarkUnits takes visits all the way to the stored form. Units come group by group, as streams do.
func BenchmarkUnits(b *testing.B) {
	const steps, length = 1 << 21, 8
	for _, keys := range []uint64{3000, 30_000, 500_000} {
		codes, rewards := make([]uint64, steps), make([]float64, steps)
		for i := range codes {
			codes[i], rewards[i] = rand.Uint64N(keys), rand.Float64()
		}
		for _, byUnit := range []bool{false, true} {
			b.Run(fmt.Sprintf("keys=%d/units=%t", keys, byUnit), func(b *testing.B) {
				for b.Loop() {
					r := newReducer(b, 24<<20)
					table := r.NewTable()
					for i := 0; i < steps; i += length {
						if byUnit {
							table.SetUnit(uint64(i) * (math.MaxUint64 / steps))
						}
						table.AddEpisode(codes[i:i+length], rewards[i:i+length], 0.99, reducer.FirstVisits)
					}
					var estimate interval.Estimate
					var stored []byte
					scan(b, r, table, func(_ []byte, s *reducer.Stats) {
						s.Estimate(&estimate, &reducer.Basis{ByUnit: byUnit})
						stored = s.AppendGroups(stored[:0])
					})
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/steps, "ns/step")
			})
		}
	}
}
