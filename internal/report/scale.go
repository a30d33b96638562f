package report

import (
	"math"
	"strconv"
	"strings"
)

// scale lays a range of numbers along a chart, and rounds them to what matters in that range.
type scale struct{ Low, High float64 }

// scaleOf covers the numbers that are finite.
func scaleOf(numbers ...float64) scale {
	s := scale{math.Inf(1), math.Inf(-1)}
	for _, f := range numbers {
		if finite(f) {
			s = scale{min(s.Low, f), max(s.High, f)}
		}
	}
	if s.Low > s.High {
		return scale{}
	}
	return s
}

// span is the width of the range, or a stand-in if it has none.
func (s scale) span() float64 {
	size := max(-s.Low, s.High)
	switch span := min(s.High-s.Low, math.MaxFloat64); {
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

// Short keeps three digits of the span, and Long four.
func (s scale) Short(f float64) string { return round(f, s.span()/100) }
func (s scale) Long(f float64) string  { return round(f, s.span()/1000) }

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

// ticks marks up to six round numbers, at least least apart.
func (s scale) ticks(least float64) (ticks []tick) {
	rough := max(s.span()/5, least)
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power >= rough {
			step = factor * power
		}
	}
	for i := range 6 {
		if f := (math.Ceil(s.Low/step) + float64(i)) * step; f <= s.High {
			ticks = append(ticks, tick{s.At(f), round(f, step)})
		}
	}
	return ticks
}
