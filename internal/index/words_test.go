package index_test

import (
	"math/rand/v2"
	"testing"

	"github.com/mcbatch/mcbatch/internal/index"
)

// Dense keys come to be looked up directly, also those that were numbered before they were dense.
func TestWordsAgreeWithAMap(t *testing.T) {
	rng, want := rand.New(rand.NewPCG(1, 4)), map[uint64]int32{}
	var w index.Words
	var numbers []int32
	for range 1500 {
		keys := make([]uint64, rng.IntN(600))
		for i := range keys {
			keys[i] = rng.Uint64N(400_000) << (40 * (rng.IntN(20) / 19))
		}
		numbers = w.AddAll(numbers, keys)
		for i, key := range keys {
			if _, known := want[key]; !known {
				want[key] = int32(len(want))
			}
			if numbers[i] != want[key] || w.Find(key) != want[key] || w.Find(^key) != -1 {
				t.Fatalf("%d has the numbers %d and %d, want %d", key, numbers[i], w.Find(key), want[key])
			}
		}
	}
}
