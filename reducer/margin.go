package reducer

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"
)

// Student's quantile is slow to compute, and a table asks for it in every row.
var quantiles sync.Map

// Margin is half the width of the 95% interval of an estimate from that many episodes, by Student's t.
func Margin(stdErr, episodes float64) float64 {
	if !(episodes > 1) || math.IsNaN(stdErr) {
		return math.NaN()
	}
	freedom := math.Max(math.Round(episodes-1), 1)
	if freedom > 1000 { // the first two terms of the series, right to five digits
		return stdErr * (1.959964 + 2.3723/freedom)
	}
	quantile, ok := quantiles.Load(int(freedom))
	if !ok {
		quantile = distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975)
		quantiles.Store(int(freedom), quantile)
	}
	return stdErr * quantile.(float64)
}
