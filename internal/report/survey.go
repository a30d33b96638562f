package report

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/reducer"
)

const (
	// shortList is how many states a list shows, and longList how many of its kind the table holds.
	shortList, longList = 10, 200
	tableRows           = 5000
)

// survey is all that a page keeps of the states that stream by.
type survey struct {
	values               histogram.Histogram
	Thin, Null, Infinite int64

	best, worst, mostEvidence top
	// returnSpread is the standard deviation of the episodes' returns.
	returnSpread float64
}

func newSurvey(returns *histogram.Histogram) *survey {
	v := &survey{best: top{limit: longList}, worst: top{limit: longList}, mostEvidence: top{limit: tableRows}}
	for i, count := range returns.Bins {
		offset := returns.Edge(i) + returns.Width/2 - returns.Mean
		v.returnSpread = math.Hypot(v.returnSpread, offset*math.Sqrt(float64(count)/float64(returns.Count)))
	}
	return v
}

func (v *survey) add(s *state) {
	v.mostEvidence.offer(rank{score: max(s.Now.Evidence, s.Before.Evidence)}, s)
	if s.Verdict == gone {
		return
	}
	e := s.Now
	if e.Thin() {
		v.Thin++
	}
	switch {
	case math.IsNaN(e.Value):
		v.Null++
	case math.IsInf(e.Value, 0):
		v.Infinite++
	default:
		v.values.Add(e.Value)
		tier, doubt := v.standing(e)
		v.best.offer(rank{tier, e.Value - doubt}, s)
		v.worst.offer(rank{tier, -e.Value - doubt}, s)
	}
}

// standing keeps luck out of the lists of extremes. Thin states come after all others, and go by the cautious
// end of an interval at least as wide as the log's returns would give: among millions, some pair of episodes always agrees.
func (v *survey) standing(e estimate) (tier int, doubt float64) {
	if !e.Thin() {
		return 0, 0
	}
	stdErr := v.returnSpread / math.Sqrt(e.Evidence)
	if e.StdErr > stdErr {
		stdErr = e.StdErr
	}
	if margin := reducer.Margin(stdErr, e.Evidence); finite(margin) {
		return 1, margin
	}
	return 2, 0
}

// extremes returns the best states and the worst, both from the highest value down. No state is in both.
func (v *survey) extremes() (best, worst []state) {
	var chosen []state
	ends := [2][]state{v.best.first(2 * shortList), v.worst.first(2 * shortList)}
	for turn := range len(ends[0]) {
		untaken := slices.IndexFunc(ends[turn%2], func(s state) bool {
			return !slices.ContainsFunc(chosen, func(c state) bool { return bytes.Equal(c.key, s.key) })
		})
		chosen = append(chosen, ends[turn%2][untaken])
	}
	slices.SortStableFunc(chosen, func(a, b state) int { return cmp.Compare(b.Now.Value, a.Now.Value) })
	half := (len(chosen) + 1) / 2
	return chosen[:half], chosen[half:]
}
