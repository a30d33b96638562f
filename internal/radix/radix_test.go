package radix_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/radix"
)

func TestSortIsStable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var sorter radix.Sorter
	for name, key := range map[string]func() uint64{
		"hashes":    rng.Uint64,
		"few":       func() uint64 { return rng.Uint64N(3) << 62 },
		"skewed":    func() uint64 { return rng.Uint64() >> rng.IntN(64) },
		"clustered": func() uint64 { return rng.Uint64N(4)<<60 | rng.Uint64N(4)<<30 | rng.Uint64N(50) },
	} {
		for _, n := range []int{0, 1, 24, 25, 1000, 1025, 40_000} {
			pairs := make([]radix.Pair, n)
			for i := range pairs {
				pairs[i] = radix.Pair{Key: key(), Value: uint64(i)}
			}
			want := slices.SortedStableFunc(slices.Values(pairs), func(a, b radix.Pair) int { return cmp.Compare(a.Key, b.Key) })
			if sorter.Sort(pairs); !slices.Equal(pairs, want) {
				t.Errorf("%d %s keys are out of order", n, name)
			}
		}
	}
}

// BenchmarkSort sorts about one bucket of a large table.
func BenchmarkSort(b *testing.B) {
	unsorted := make([]radix.Pair, 80_000)
	for i := range unsorted {
		unsorted[i].Key = rand.Uint64N(20_000) * 0xd6e8feb86659fd93 * 0xd6e8feb86659fd93
	}
	var sorter radix.Sorter
	pairs := slices.Clone(unsorted)
	for b.Loop() {
		copy(pairs, unsorted)
		sorter.Sort(pairs)
	}
}
