package report

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/sink"
)

// maxViews bounds the size of a page.
const maxViews = 24

// view is the charts of one metric and one segment.
type view struct {
	breakdown.Group
	Keys, Thin, Null, Infinite int64
	// States counts those with a best action, and Clear those of them in which it is clearly best.
	States, Clear int64

	// HeatMap is nil unless the key has two numeric parts.
	HeatMap       *heatMap
	Extremes      list
	BestActions   list
	Distributions []distribution
	// Trends is set in a result of update.
	Trends []chart

	values                                 histogram.Histogram
	best, worst, bestActions, mostEvidence top
}

// makeViews makes an empty view of each group, the totals first.
func (p *page) makeViews(ctx context.Context) (map[breakdown.Group]*view, error) {
	groups, err := breakdown.Groups(ctx, &p.Result.Table)
	if err != nil || len(groups) == 0 || p.Header.Summary.Keys == 0 {
		return nil, err
	}
	isSegment := func(g breakdown.Group) uint64 { return column.Bit(g.By != breakdown.Total) }
	slices.SortStableFunc(groups, func(a, b breakdown.Group) int { return cmp.Compare(isSegment(a), isSegment(b)) })
	p.Uncharted = max(len(groups)-maxViews, 0)
	grid, err := newGrid(ctx, p.Comparison)
	if err != nil {
		return nil, err
	}
	views := map[breakdown.Group]*view{}
	for _, group := range groups[:len(groups)-p.Uncharted] {
		v := &view{Group: group, best: top{limit: longList}, worst: top{limit: longList}, bestActions: top{limit: shortList}}
		v.mostEvidence.limit = trendCount
		if grid != nil {
			v.HeatMap = newHeatMap(grid)
		}
		views[group] = v
		p.Views = append(p.Views, v)
	}
	return views, nil
}

// Title names the metric and the segment.
func (v *view) Title() string { return v.Group.Title(readable) }

// Search finds the view's rows in the table.
func (v *view) Search() string {
	var terms []string
	for _, term := range [][2]string{{breakdown.Metric, v.Metric}, {breakdown.By, v.By}, {breakdown.Segment, v.Segment}} {
		if term[1] != "" {
			terms = append(terms, term[0]+"="+readable(term[1]))
		}
	}
	return strings.Join(terms, " ")
}

// add takes a row, and its key without the leading columns.
func (v *view) add(s *state, stateKey []byte) {
	e := &s.Now
	v.Keys++
	v.mostEvidence.offer(rank{score: e.Evidence}, s)
	if e.Thin() {
		v.Thin++
	}
	if s.Best != "" {
		v.States++
		v.Clear += int64(column.Bit(s.Best == clearlyBest))
		v.bestActions.offer(rank{score: e.Evidence}, s)
	}
	switch {
	case math.IsNaN(e.Value):
		v.Null++
	case math.IsInf(e.Value, 0):
		v.Infinite++
	default:
		v.values.Add(e.Value)
		low, high := e.Bounds()
		v.best.offer(extremeRank(e, e.Value, low), s)
		v.worst.offer(extremeRank(e, -e.Value, -high), s)
		if v.HeatMap != nil {
			v.HeatMap.add(s, stateKey)
		}
	}
}

// extremeRank keeps lucky states out of the best and the worst. Thin ones come last, ranked by the cautious end of their interval.
func extremeRank(e *compare.Estimate, value, cautious float64) rank {
	switch {
	case !e.Thin():
		return rank{0, value}
	case compare.Finite(cautious):
		return rank{1, cautious}
	}
	return rank{2, value}
}

func (v *view) finish(p *page) {
	keys := p.stateFormat()
	best, worst := v.extremes()
	v.Extremes = valueList(keys, p.Weighted(), section{"Best", best}, section{"Worst", worst})
	v.BestActions = valueList(keys, p.Weighted(), section{"", v.bestActions.first(shortList)})
	v.Distributions = []distribution{
		newDistribution("Values", p.Noun, v.values, false),
		newDistribution(returnsTitle(p.Header), "episode", p.Header.Summary.Returns, false),
		newDistribution("Episode lengths", "episode", p.Header.Summary.Lengths, true),
	}
	if v.HeatMap != nil {
		v.HeatMap.finish(p.Weighted())
	}
}

// returnsTitle says what the summary's returns are of: the first metric, in all segments.
func returnsTitle(h *sink.Header) string {
	if !hasMetrics(h) {
		return "Returns"
	}
	return "Returns of " + readable(formula.Terms(h.Settings.Reward)[0].Name)
}

func hasMetrics(h *sink.Header) bool { return h.Labels > 0 && h.Key[0].Name == breakdown.Metric }

// extremes returns the best states and the worst, both from the highest value down. No state is in both.
func (v *view) extremes() (best, worst []state) {
	var chosen []state
	ends := [2][]state{v.best.first(2 * shortList), v.worst.first(2 * shortList)}
	for turn := range len(ends[0]) {
		untaken := slices.IndexFunc(ends[turn%2], func(s state) bool {
			return !slices.ContainsFunc(chosen, func(c state) bool { return bytes.Equal(c.Key, s.Key) })
		})
		chosen = append(chosen, ends[turn%2][untaken])
	}
	slices.SortStableFunc(chosen, func(a, b state) int { return cmp.Compare(b.Now.Value, a.Now.Value) })
	half := (len(chosen) + 1) / 2
	return chosen[:half], chosen[half:]
}
