package interval_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/mcbatch/mcbatch/internal/interval"
)

var unitRange = interval.Range{Min: 0, Max: 1}

func estimateOf(returns []float64, all interval.Range) *interval.Estimate {
	n := float64(len(returns))
	mean, deviation := stat.MeanStdDev(returns, nil)
	return &interval.Estimate{Value: mean, StdErr: deviation / math.Sqrt(n), Samples: n, Returns: all}
}

func successes(k, n float64) *interval.Estimate {
	p := k / n
	return &interval.Estimate{Value: p, StdErr: math.Sqrt(p * (1 - p) / (n - 1)), Samples: n, Returns: unitRange}
}

// checkBound allows an error of 3% of the bound's distance from the value.
func checkBound(t *testing.T, e *interval.Estimate, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 0.03*math.Abs(want-e.Value)+1e-12) {
		t.Errorf("%+v has the bound %v, want %v", e, got, want)
	}
}

func TestZerosAndOnesGiveClopperPearson(t *testing.T) {
	for _, n := range []float64{2, 4, 10, 100, 10_000} {
		for _, k := range []float64{0, 1, 2, math.Floor(n / 3), n - 1, n} {
			wantLow, wantHigh := 0.0, 1.0
			if k > 0 {
				wantLow = distuv.Beta{Alpha: k, Beta: n - k + 1}.Quantile(0.025)
			}
			if k < n {
				wantHigh = distuv.Beta{Alpha: k + 1, Beta: n - k}.Quantile(0.975)
			}
			e := successes(k, n)
			low, high := e.Bounds()
			checkBound(t, e, low, wantLow)
			checkBound(t, e, high, wantHigh)
		}
	}
}

func TestBoundsAreBetaQuantiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	quantile := func(returns []float64, end, p float64) float64 {
		mean, variance := stat.PopMeanVariance(append(returns, end), nil)
		size := mean*(1-mean)/variance*float64(len(returns)+2) - 1
		return distuv.Beta{Alpha: mean * size, Beta: (1 - mean) * size}.Quantile(p)
	}
	for range 2000 {
		returns := make([]float64, 2+rng.IntN(1<<rng.IntN(10)))
		power := math.Exp(1.5 * rng.NormFloat64())
		for i := range returns {
			returns[i] = 1e-6 + (1-2e-6)*math.Pow(rng.Float64(), power)
		}
		e := estimateOf(returns, unitRange)
		low, high := e.Bounds()
		checkBound(t, e, low, quantile(returns, 0, 0.025))
		checkBound(t, e, high, quantile(returns, 1, 0.975))
	}
}

func TestBoundsHoldTheValueAndStayInTheRange(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		start, width := rng.NormFloat64()*math.Exp(10*rng.NormFloat64()), math.Exp(10*rng.NormFloat64())
		e := interval.Estimate{
			Returns: interval.Range{Min: start, Max: start + width},
			Value:   start + width*[]float64{0, 1, 1e-17, 1 - 1e-16, rng.Float64()}[rng.IntN(5)],
			StdErr:  width * float64(rng.IntN(3)) * math.Exp(5*rng.NormFloat64()-5),
			Samples: 1 + float64(rng.IntN(3))*math.Exp(25*rng.Float64()),
			Weights: interval.Weights{Kind: interval.Weighting(rng.IntN(3)), Mean: 0.4 + rng.Float64(), StdErr: rng.Float64() / 10, Episodes: 1000},
		}
		low, high := e.BoundsAt(1 + 5*rng.Float64())
		if e.Doubt() != interval.None {
			if !math.IsNaN(low) || !math.IsNaN(high) {
				t.Fatalf("%+v is in doubt, and has [%v, %v]", e, low, high)
			}
		} else if !(e.Returns.Min <= low && low <= e.Value && e.Value <= high && high <= e.Returns.Max) {
			t.Fatalf("%+v has [%v, %v]", e, low, high)
		}
	}
}

func TestDoubts(t *testing.T) {
	weights := func(mean float64) interval.Weights {
		return interval.Weights{Kind: interval.Normalized, Mean: mean, StdErr: 0.01, Episodes: 1000}
	}
	for want, e := range map[interval.Doubt]interval.Estimate{
		interval.None:          {Value: 0.5, StdErr: 0.1, Samples: 10, Returns: unitRange, Weights: weights(0.6)},
		interval.NoStdErr:      {Value: 0.5, StdErr: math.NaN(), Samples: 1, Returns: unitRange},
		interval.NoRange:       {Samples: 4},
		interval.FewSamples:    {Value: 0.5, StdErr: 0.1, Samples: 9, Returns: unitRange, Weights: weights(1)},
		interval.MissingWeight: {Value: 0.5, StdErr: 0.1, Samples: 99, Returns: unitRange, Weights: weights(0.4)},
		interval.ExcessWeight:  {Value: 0.5, StdErr: 0.1, Samples: 99, Returns: unitRange, Weights: weights(1.1)},
	} {
		if got := e.Doubt(); got != want {
			t.Errorf("%+v has the doubt %d, want %d", e, got, want)
		}
	}
}

// The log takes the policy's action nine times in ten, and has done so in all of 20 episodes.
func TestEqualWeightsAboveOneAreNoExcessInAFewEpisodes(t *testing.T) {
	weights := interval.Weights{Kind: interval.Normalized, Mean: 1 / 0.9, Episodes: 20}
	if weights.Excessive() {
		t.Error("the propensities were called wrong")
	}
}

// A fifth of the weight is missing, and its returns may be anything from 0 to 1.
func TestMissingWeightWidensTheInterval(t *testing.T) {
	e := interval.Estimate{Value: 0.5, Samples: 1e9, Returns: unitRange, Weights: interval.Weights{Kind: interval.Normalized, Mean: 0.8}}
	low, high := e.Bounds()
	checkBound(t, &e, low, 0.4)
	checkBound(t, &e, high, 0.6)
}

func TestDifferenceCovers(t *testing.T) {
	const trials = 2000
	source := rand.NewPCG(1, 3)
	for _, n := range []float64{4, 40, 4000} {
		for _, p := range [][2]float64{{0.01, 0.03}, {0.03, 0.5}, {0.5, 0.5}} {
			covered := 0
			for range trials {
				from := successes(distuv.Binomial{N: n, P: p[0], Src: source}.Rand(), n)
				to := successes(distuv.Binomial{N: 2 * n, P: p[1], Src: source}.Rand(), 2*n)
				low, high := interval.Difference(from, to, interval.Z95)
				if low <= p[1]-p[0] && p[1]-p[0] <= high {
					covered++
				}
			}
			if covered < trials*94/100 {
				t.Errorf("%v episodes at %v: %d of %d intervals cover", n, p, covered, trials)
			}
		}
	}
	low, high := interval.Difference(successes(5000, 10_000), successes(6000, 10_000), interval.Z95)
	if math.Abs(low-0.0863) > 3e-4 || math.Abs(high-0.1137) > 3e-4 {
		t.Errorf("got [%v, %v], want the normal interval [0.0863, 0.1137]", low, high)
	}
}

func BenchmarkBounds(b *testing.B) {
	estimates := make([]*interval.Estimate, 1024)
	for i := range estimates {
		estimates[i] = estimateOf([]float64{rand.Float64(), rand.Float64(), rand.Float64()}, unitRange)
	}
	for i := 0; b.Loop(); i++ {
		estimates[i%len(estimates)].Bounds()
	}
}
