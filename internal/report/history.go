package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/nightly"
	"github.com/mcbatch/mcbatch/sink"
)

// trendCount is how many states of a view are followed day by day.
const trendCount = 8

// history is how the rows and the values of a result of update moved.
type history struct {
	Rows chart
	// Joined says that some columns hold several days.
	Joined bool
	// Omitted counts the rows of days that are not drawn.
	Omitted int64
}

// period is a column of the charts: one day or several.
type period struct {
	from, to episode.Day
	summary  sink.Summary
	// estimates holds those of the followed keys, from this period's episodes alone.
	estimates map[string]compare.Estimate
}

func (p *period) days() int64         { return int64(p.to-p.from) + 1 }
func (p *period) rowsPerDay() float64 { return float64(p.summary.Rows.Counted) / float64(p.days()) }

func (p *period) String() string {
	if p.from == p.to {
		return p.from.String()
	}
	return p.from.String() + " to " + p.to.String()
}

// chart has a mark for each period.
type chart struct {
	Title, Low, High, First, Last string
	Marks                         []mark
}

type mark struct {
	Details string
	// Plot is nil where there is nothing to draw.
	Plot *plot
	// Wide marks a period of several days.
	Wide bool
}

// addHistory draws the periods of a result of update, if it has two or more.
func (p *page) addHistory(ctx context.Context) error {
	if p.Header.Nightly == nil {
		return nil
	}
	followed := map[string]bool{}
	// A constant alpha and bootstrapping give no value of a day by itself.
	if p.Header.Settings.Alpha == 0 && !p.Header.Settings.Bootstraps() {
		for _, v := range p.Views {
			for _, s := range v.mostEvidence.first(trendCount) {
				followed[string(s.Key)] = true
			}
		}
	}
	periods, err := readPeriods(ctx, p.Comparison, followed)
	if err != nil {
		return err
	}
	periods = withGaps(withoutStrays(periods))
	if len(periods) < 2 {
		return nil
	}
	p.History = &history{Rows: rowsChart(periods), Omitted: p.Header.Summary.Rows.Counted}
	if len(p.Header.Settings.By) > 0 {
		p.History.Rows.Title += ", in all segments"
	}
	for _, period := range periods {
		p.History.Joined = p.History.Joined || period.days() > 1
		p.History.Omitted -= period.summary.Rows.Counted
	}
	for _, v := range p.Views {
		for _, s := range v.mostEvidence.first(trendCount) {
			if followed[string(s.Key)] {
				v.Trends = append(v.Trends, p.trendChart(s.Key, periods))
			}
		}
	}
	return nil
}

func readPeriods(ctx context.Context, c *compare.Comparison, followed map[string]bool) (periods []period, err error) {
	err = nightly.EachPeriod(ctx, c.Result, func(stored *nightly.Period, table *sink.Result) error {
		if stored.Legacy || stored.Outside || table == nil {
			return nil
		}
		estimates := map[string]compare.Estimate{}
		// A span may reach beyond the days that have rows.
		from, to := stored.From, stored.To
		if len(stored.Days) > 0 {
			from = min(max(from, stored.Days[0]), to)
			to = max(min(to, stored.Days[len(stored.Days)-1]), from)
		}
		periods = append(periods, period{from, to, stored.Summary, estimates})
		if len(followed) == 0 {
			return nil
		}
		table.Header.Ranges = c.Result.Header.Ranges // a day may have missed the rare returns
		return table.EachRow(ctx, column.Types(c.Key), func(row *sink.Row) error {
			if followed[string(row.Key)] && compare.Finite(row.Value) {
				var e compare.Estimate
				e.Read(table.Header, row)
				estimates[string(row.Key)] = e
			}
			return nil
		})
	})
	return periods, err
}

// withoutStrays leaves out the few rows that wrong clocks put over a week before or after the log's busy days.
func withoutStrays(periods []period) []period {
	var busiest float64
	for _, p := range periods {
		busiest = max(busiest, p.rowsPerDay())
	}
	busy := slices.DeleteFunc(slices.Clone(periods), func(p period) bool { return p.rowsPerDay() < busiest/100 })
	return slices.DeleteFunc(periods, func(p period) bool { return p.to < busy[0].from-7 || p.from > busy[len(busy)-1].to+7 })
}

// withGaps adds an empty period wherever days are missing.
func withGaps(periods []period) (all []period) {
	for i, p := range periods {
		if i > 0 && periods[i-1].to+1 < p.from {
			all = append(all, period{from: periods[i-1].to + 1, to: p.from - 1})
		}
		all = append(all, p)
	}
	return all
}

func newChart(title string, periods []period) chart {
	return chart{Title: title, First: periods[0].from.String(), Last: periods[len(periods)-1].to.String()}
}

func rowsChart(periods []period) chart {
	var axis scale
	for _, p := range periods {
		axis.High = max(axis.High, p.rowsPerDay())
	}
	c := newChart("Rows a day", periods)
	c.Low = "0"
	c.High = humanize.Comma(int64(math.Round(axis.High)))
	for _, p := range periods {
		details := fmt.Sprintf("%s: %s in %s", &p, fault.Count(p.summary.Rows.Counted, "row"), fault.Count(p.summary.Episodes.Counted, "episode"))
		c.Marks = append(c.Marks, mark{details, &plot{High: axis.At(p.rowsPerDay()), HasInterval: true, Class: "bar"}, p.days() > 1})
	}
	return c
}

func (p *page) trendChart(key []byte, periods []period) chart {
	var estimates []compare.Estimate
	for _, period := range periods {
		if e, found := period.estimates[string(key)]; found {
			estimates = append(estimates, e)
		}
	}
	axis := plotScale(estimates, scaleOf) // an outlying day is what the reader looks for
	var title []string
	keys := p.stateFormat()
	for i, text := range keys.texts(key) {
		title = append(title, keys.head()[i].Text+" = "+text)
	}
	c := newChart(strings.Join(title, ", "), periods)
	c.Low = axis.Label(axis.Low)
	c.High = axis.Label(axis.High)
	for _, period := range periods {
		m := mark{Details: period.String() + ": no value", Wide: period.days() > 1}
		if e, found := period.estimates[string(key)]; found {
			m.Details = period.String() + ": " + describe(e, p.Weighted())
			m.Plot = newPlot(axis, e)
		}
		c.Marks = append(c.Marks, m)
	}
	return c
}
