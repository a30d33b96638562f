package report

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/mcbatch/mcbatch/reducer"
)

// falseAlarms is the chance that noise alone gets any state of a page called moved.
const falseAlarms = 0.05

// gap is the difference of two independent estimates, in standard errors.
type gap struct{ t, freedom float64 }

// measureGap is Welch's statistic, with each side given at least the variance of both sides' episodes
// taken together. A few episodes that happen to agree would otherwise pass for certainty.
// It reports false if there is too little to measure.
func measureGap(a, b estimate) (gap, bool) {
	na, nb, d := a.Evidence, b.Evidence, b.Value-a.Value
	va, vb := a.StdErr*a.StdErr*na, b.StdErr*b.StdErr*nb
	together := ((na-1)*va + (nb-1)*vb + d*d*na*nb/(na+nb)) / (na + nb - 1)
	g := gap{t: d / math.Sqrt(max(va, together)/na+max(vb, together)/nb), freedom: min(na, nb) - 1}
	return g, g.freedom >= 1 && finite(together) && finite(g.t)
}

// threshold is the two-sided test of one gap among many, by Bonferroni's correction.
type threshold struct{ tail, normal float64 }

func newThreshold(tests int64) threshold {
	tail := falseAlarms / 2 / float64(max(tests, 1))
	return threshold{tail, -distuv.UnitNormal.Quantile(tail)}
}

// exceededBy asks Student's slow distribution only about the gaps that the normal one would pass.
func (t threshold) exceededBy(g gap) bool {
	return math.Abs(g.t) > t.normal && distuv.StudentsT{Sigma: 1, Nu: g.freedom}.CDF(-math.Abs(g.t)) < t.tail
}

// subtract returns the stats of the episodes that whole has beyond part. Merging is linear, so a negated part undoes it.
func subtract(whole, part *reducer.Stats) reducer.Stats {
	rest := *whole
	rest.Merge(&reducer.Stats{
		Count: -part.Count, Episodes: -part.Episodes, Sum: -part.Sum, Residue: -part.Residue, Weight: -part.Weight,
		Spread: -part.Spread, Cross: -part.Cross, Squares: -part.Squares,
		Mass: -part.Mass, MassSquares: -part.MassSquares, Scale: part.Scale, Weighted: part.Weighted,
	})
	return rest
}
