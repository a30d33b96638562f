package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/histogram"
)

// distribution is a histogram as a page draws it.
type distribution struct {
	Title string
	// Unit names what is counted.
	Unit           string
	Count, Tallest int64
	Min, Mean, Max string
	Bars           []bar
	Ticks          []tick
}

type bar struct {
	Label string
	Count int64
	// Height is in percent of the tallest.
	Height float64
}

// newDistribution draws a histogram. One of whole numbers gets bars of at least one number each.
func newDistribution(title, unit string, h histogram.Histogram, whole bool) distribution {
	detail := scale{h.Min, h.Max}.span() / 10
	d := distribution{Title: title, Unit: unit, Count: h.Count, Min: figure(h.Min, detail), Mean: figure(h.Mean, detail), Max: figure(h.Max, detail)}
	if whole {
		d.Min = round(h.Min, 1)
		d.Max = round(h.Max, 1)
	}
	if d.Min == d.Max {
		return d
	}
	h = coarsen(h, whole, 12+int(2*math.Sqrt(float64(h.Count)))) // few numbers fill only a few bars
	d.Tallest = slices.Max(h.Bins)
	for i, count := range h.Bins {
		d.Bars = append(d.Bars, bar{binLabel(&h, i, whole), count, scale{0, float64(d.Tallest)}.At(float64(count))})
	}
	axis := scale{h.Edge(0), h.Edge(len(h.Bins))}
	if whole {
		d.Ticks = scale{axis.Low - 0.5, axis.High - 0.5}.ticks(1) // a number stands under the middle of its bar
	} else {
		d.Ticks = axis.ticks(0)
	}
	return d
}

// coarsen joins bins in pairs until there are few enough, and none is narrower than a whole number.
func coarsen(h histogram.Histogram, whole bool, most int) histogram.Histogram {
	for len(h.Bins) > most || whole && h.Width < 1 {
		odd := int(h.First & 1)
		joined := make([]int64, (odd+len(h.Bins)+1)/2)
		for i, count := range h.Bins {
			joined[(odd+i)/2] += count
		}
		h.Width *= 2
		h.First >>= 1
		h.Bins = joined
	}
	return h
}

func binLabel(h *histogram.Histogram, i int, whole bool) string {
	low, high := h.Edge(i), h.Edge(i+1)
	switch {
	case !whole:
		return fmt.Sprint(round(low, h.Width/10), " to ", round(high, h.Width/10))
	case h.Width > 1:
		return fmt.Sprint(round(low, 1), " to ", round(high-1, 1))
	}
	return round(low, 1)
}

// binOf is the bin that holds one of the histogram's numbers.
func binOf(h *histogram.Histogram, f float64) int { return int(int64(math.Floor(f/h.Width)) - h.First) }
