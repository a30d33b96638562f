package report

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/compare"
)

// scale lays a range of numbers along a chart, and rounds them to what matters in that range.
type scale struct{ Low, High float64 }

// scaleOf covers the numbers that are finite.
func scaleOf(numbers ...float64) scale {
	s := scale{math.Inf(1), math.Inf(-1)}
	for _, f := range numbers {
		if compare.Finite(f) {
			s = scale{min(s.Low, f), max(s.High, f)}
		}
	}
	if s.Low > s.High {
		return scale{}
	}
	return s
}

// scaleWithoutOutliers leaves out the numbers that lie far outside the middle four fifths.
func scaleWithoutOutliers(numbers ...float64) scale {
	sorted := slices.Sorted(slices.Values(numbers))
	usual := middleOf(sorted)
	if usual.Low == usual.High { // most are equal, so the scale is for the others
		usual = middleOf(slices.Compact(slices.Clone(sorted)))
	}
	fences := scale{usual.Low - 4*usual.span(), usual.High + 4*usual.span()}
	return scaleOf(slices.DeleteFunc(sorted, func(f float64) bool { return !fences.holds(f) })...)
}

func middleOf(sorted []float64) scale {
	if len(sorted) < 4 {
		return scaleOf(sorted...)
	}
	trimmed := max(len(sorted)/10, 1)
	return scaleOf(sorted[trimmed : len(sorted)-trimmed]...)
}

func (s scale) holds(f float64) bool { return f >= s.Low && f <= s.High }

// span is the width of the range, or a stand-in if it has none.
func (s scale) span() float64 {
	size := max(-s.Low, s.High)
	span := min(s.High-s.Low, math.MaxFloat64)
	switch {
	case span > 1e-12*size:
		return span
	case size > 0:
		return size
	}
	return 1
}

// At is the place of a number, in percent.
func (s scale) At(f float64) float64 {
	return math.Round(1e4*min(max((f-s.Low)/s.span(), 0), 1)) / 100
}

// Label keeps three digits of the span or, for a number off the scale, of its distance from it.
func (s scale) Label(f float64) string { return round(f, max(s.span(), s.Low-f, f-s.High)/100) }

// figure keeps three digits of a number, and more if it takes them to show a change of the size of detail.
// It looks at no other number, so that a large one cannot round the small ones away.
func figure(f, detail float64) string {
	if !(detail > 0 && compare.Finite(detail)) {
		detail = math.Abs(f) / 10
	}
	if math.Abs(f) <= 1e-9*detail && compare.Finite(f) { // what rounding leaves of a zero
		return "0"
	}
	return round(f, min(math.Abs(f)/100, detail/10))
}

// round spells a number down to the leading digit of unit.
func round(f, unit float64) string {
	if math.IsNaN(f) {
		return "–"
	}
	if math.IsInf(f, 0) {
		return minus(strings.Replace(strconv.FormatFloat(f, 'f', 0, 64), "Inf", "∞", 1))
	}
	decimals := int(max(-math.Floor(math.Log10(unit)+1e-9), 0))
	if decimals > 7 || math.Abs(f) >= 1e15 {
		digits := min(max(math.Log10(math.Abs(f)/unit)+1, 1), 15)
		return minus(strconv.FormatFloat(f, 'g', int(digits), 64))
	}
	text := strconv.FormatFloat(f, 'f', decimals, 64)
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return minus(text)
}

type tick struct {
	At    float64
	Label string
}

// ticks marks up to six round numbers.
func (s scale) ticks(minStep float64) (ticks []tick) {
	rough := max(s.span()/5, minStep)
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power >= rough {
			step = factor * power
		}
	}
	for i := range 6 {
		f := (math.Ceil(s.Low/step) + float64(i)) * step
		if f <= s.High {
			ticks = append(ticks, tick{s.At(f), round(f, step)})
		}
	}
	return ticks
}
