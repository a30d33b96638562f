package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// list is a short table.
type list struct {
	Head []cell
	Rows []listRow
	// Ticks marks the scale of the rows' plots.
	Ticks []tick
}

type listRow struct {
	// Heading is set on the first row of a section.
	Heading string
	Cells   []cell
	Plot    *plot
}

type cell struct {
	Text, Class string
	// Tag is a word in a box.
	Tag string
}

func number(text string) cell { return cell{Text: text, Class: "number"} }

func numbers(texts ...string) (cells []cell) {
	for _, text := range texts {
		cells = append(cells, number(text))
	}
	return cells
}

// plot places a value and its interval on a scale, in percent.
type plot struct {
	Value, Low, High float64
	HasInterval      bool
	// Class says that the value is thin, or lies off the scale.
	Class string
}

func newPlot(s scale, e compare.Estimate) *plot {
	low, high := e.Bounds()
	p := &plot{Value: s.At(e.Value), HasInterval: compare.Finite(high - low)}
	if p.HasInterval {
		p.Low = s.At(low)
		p.High = s.At(high)
	}
	switch {
	case e.Value < s.Low:
		p.Class = "below"
	case e.Value > s.High:
		p.Class = "above"
	case e.Thin():
		p.Class = "doubtful"
	}
	return p
}

// plotScale covers the values that cover does, and their intervals. It leaves out the vast ones of thin estimates, if there are others.
func plotScale(estimates []compare.Estimate, cover func(...float64) scale) scale {
	var values []float64
	for _, e := range estimates {
		values = append(values, e.Value)
	}
	usual := cover(values...)
	allThin := !slices.ContainsFunc(estimates, func(e compare.Estimate) bool { return !e.Thin() })
	ends := []float64{usual.Low, usual.High}
	for _, e := range estimates {
		if usual.holds(e.Value) && (allThin || !e.Thin()) {
			low, high := e.Bounds()
			ends = append(ends, max(low, usual.Low-usual.span()), min(high, usual.High+usual.span()))
		}
	}
	return scaleOf(ends...)
}

func estimateCells(e compare.Estimate) []cell {
	low, high := e.Bounds()
	return intervalCells(e.Value, low, high)
}

// describe spells an estimate in a phrase.
func describe(e compare.Estimate, weighted bool) string {
	figures := estimateCells(e)
	text := fmt.Sprintf("%s (%s) from %s", figures[0].Text, figures[1].Text, fault.Count(e.Episodes, "episode"))
	if weighted {
		text += ", effective sample size " + round(e.Evidence, 1)
	}
	return text
}

// intervalCells spells a value and its interval, as finely as the interval's nearer end calls for.
func intervalCells(value, low, high float64) []cell {
	detail := math.Inf(1)
	for _, reach := range []float64{value - low, high - value} {
		if reach > 1e-12*math.Abs(value) {
			detail = min(detail, reach)
		}
	}
	interval := cell{Text: "–", Class: "number quiet"}
	if !math.IsNaN(high - low) {
		interval.Text = figure(low, detail) + " to " + figure(high, detail)
	}
	return []cell{number(figure(value, detail)), interval}
}

func episodesCell(e compare.Estimate) cell {
	c := number(humanize.Comma(e.Episodes))
	if e.Thin() {
		c.Tag = "thin"
	}
	return c
}

type section struct {
	title  string
	states []state
}

// valueList shows values with their intervals, plotted on one scale.
func valueList(keys keyFormat, weighted bool, sections ...section) list {
	var estimates []compare.Estimate
	marked := false
	for _, part := range sections {
		for _, s := range part.states {
			estimates = append(estimates, s.Now)
			marked = marked || s.Best != ""
		}
	}
	axis := plotScale(estimates, scaleWithoutOutliers)
	l := list{Head: append(keys.head(), numbers("value", "95% interval", "episodes")...), Ticks: axis.ticks(0)}
	if weighted {
		l.Head = append(l.Head, number("effective sample size"))
	}
	if marked {
		l.Head = append(l.Head, cell{Text: "best action"})
	}
	for _, part := range sections {
		for i, s := range part.states {
			row := listRow{Plot: newPlot(axis, s.Now)}
			if i == 0 {
				row.Heading = part.title
			}
			row.Cells = slices.Concat(keys.cells(s.Key), estimateCells(s.Now), []cell{episodesCell(s.Now)})
			if weighted {
				row.Cells = append(row.Cells, number(round(s.Now.Evidence, 1)))
			}
			if marked {
				row.Cells = append(row.Cells, cell{Text: string(s.Best)})
			}
			l.Rows = append(l.Rows, row)
		}
	}
	return l
}
