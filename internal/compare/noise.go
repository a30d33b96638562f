package compare

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/mcbatch/mcbatch/internal/interval"
)

// falseAlarms is the chance that noise alone gets any key of a comparison called moved.
const falseAlarms = 0.05

// gap is the difference of two independent estimates.
type gap struct {
	// t is the difference in standard errors, and freedom its degrees of freedom.
	t, freedom float64
	// low and high bound its 95% interval.
	low, high float64
}

// measureGap measures b minus a.
//
// The statistic is Welch's, with each side given at least the variance of both sides' episodes taken together:
// a few episodes that happen to agree would otherwise pass for certainty.
// Likewise the interval allows on each side for any return that either has seen.
func measureGap(a, b *Estimate) gap {
	if math.IsNaN(a.StdErr + b.StdErr) { // as for a single episode, which most keys of a large table have
		return gap{low: math.NaN(), high: math.NaN()}
	}
	difference := b.Value - a.Value
	na, nb := a.Evidence, b.Evidence
	varianceA := a.StdErr * a.StdErr * na
	varianceB := b.StdErr * b.StdErr * nb
	pooled := ((na-1)*varianceA + (nb-1)*varianceB + difference*difference*na*nb/(na+nb)) / (na + nb - 1)
	g := gap{
		t:       difference / math.Sqrt(max(varianceA, pooled)/na+max(varianceB, pooled)/nb),
		freedom: min(a.Samples, b.Samples) - 1,
	}
	from, to := a.Estimate, b.Estimate
	from.Returns = a.Returns.Union(b.Returns)
	to.Returns = from.Returns
	g.low, g.high = interval.Difference(&from, &to, interval.Z95)
	switch {
	case !Finite(pooled):
		g.t = math.NaN()
	case difference == 0:
		g.t = 0
	}
	return g
}

func (g gap) testable() bool { return g.freedom >= 1 && Finite(g.t) && Finite(g.high-g.low) }

// threshold is the two-sided test of one gap among many, by Bonferroni's correction.
type threshold struct{ tail, normal float64 }

func newThreshold(tests int64) threshold {
	tail := falseAlarms / 2 / float64(max(tests, 1))
	return threshold{tail, -distuv.UnitNormal.Quantile(tail)}
}

// exceededBy also wants the interval to exclude zero, so that a verdict never says more than the interval beside it.
// Student's distribution is slow, so it is asked last.
func (t threshold) exceededBy(g gap) bool {
	return g.testable() && (g.low > 0 || g.high < 0) && math.Abs(g.t) > t.normal &&
		distuv.StudentsT{Sigma: 1, Nu: g.freedom}.CDF(-math.Abs(g.t)) < t.tail
}

var singleTest = newThreshold(1)

// Exceeds reports whether e is higher than other by more than noise, taken as the only test.
func (e *Estimate) Exceeds(other *Estimate) bool {
	return e.Value > other.Value && singleTest.exceededBy(measureGap(other, e))
}
