package histogram_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/histogram"
)

func TestBinsDoNotDependOnOrderOrMerging(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, shape := range [][2]float64{{0, 1}, {1e9, 1}, {-5, 0}, {0, 1e300}, {0, 1e-300}} {
		var whole histogram.Histogram
		parts, numbers := make([]histogram.Histogram, 4), make([]float64, 500)
		for i := range numbers {
			numbers[i] = shape[0] + shape[1]*rng.NormFloat64()
			whole.Add(numbers[i])
		}
		whole.Add(math.NaN())
		slices.Sort(numbers)
		for i, x := range numbers {
			parts[i/200].Add(x)
		}
		var merged histogram.Histogram
		for i := range parts {
			merged.Merge(&parts[i])
		}
		want := make([]int64, len(whole.Bins))
		for _, x := range numbers {
			for i := range want {
				if whole.Edge(i) <= x && (x < whole.Edge(i+1) || i == len(want)-1) {
					want[i]++
				}
			}
		}
		if whole.Count != 500 || len(want) > 64 || !slices.Equal(whole.Bins, want) || !slices.Equal(merged.Bins, want) || merged.Width != whole.Width {
			t.Errorf("%v: got %v and %v, want %v", shape, whole, merged, want)
		}
	}
}
