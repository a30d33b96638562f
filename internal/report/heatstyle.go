package report

import (
	"math"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
)

// orient follows Sutton and Barto: rows count downward and all else upward, true comes first, and a dealer's 1 is an ace.
func (m *heatMap) orient() {
	if !named(m.Vertical, "row") {
		for _, p := range m.Panels {
			slices.Reverse(p.Rows)
		}
	}
	if len(m.others) > 0 && m.others[0].Type.Is(column.Bool) {
		m.Panels = slices.Concat(m.Panels[len(m.Panels)/2:], m.Panels[:len(m.Panels)/2])
	}
	if m.Horizontal.Name == "dealer_card" && m.Horizontal.Labels[0] == "1" {
		m.Horizontal.Labels[0] = "A"
	}
}

func (m *heatMap) fitScale() {
	var founded, thin []float64
	for _, p := range m.Panels {
		for _, row := range p.Rows {
			for _, c := range row.Cells {
				switch {
				case c.States == 0:
					m.HasBlank = true
				case c.Thin():
					thin = append(thin, c.Value)
				default:
					founded = append(founded, c.Value)
				}
			}
		}
	}
	if m.Scale, m.HasThin = scaleOf(founded...), len(thin) > 0; m.Scale.Low == m.Scale.High {
		m.Scale = scaleOf(slices.Concat(founded, thin)...)
	}
}

// Shade is the strength of a value's colour in percent: negative for orange, and positive for blue.
// White is zero, or the end of the scale that is nearest to it.
func (m *heatMap) Shade(value float64) int {
	s := m.Scale
	white := min(max(0, s.Low), s.High)
	reach := max(s.High-white, white-s.Low)
	if reach < s.span()/4 { // the values differ by rounding at most
		return 0
	}
	return int(math.Round(100 * (min(max(value, s.Low), s.High) - white) / reach))
}

// Legend samples the scale.
func (m *heatMap) Legend() (shades []int) {
	const steps = 24
	for i := range steps + 1 {
		shades = append(shades, m.Shade(m.Scale.Low+m.Scale.span()/steps*float64(i)))
	}
	return shades
}

// Dense reports whether the cells are too small for numbers.
func (m *heatMap) Dense() bool {
	return len(m.Horizontal.Labels) > 12 || len(m.Vertical.Labels) > 24
}

// heading is a label for one or more columns.
type heading struct {
	Label string
	Span  int
}

// Headings labels the columns: every one, or a few if the map is dense.
func (m *heatMap) Headings() (headings []heading) {
	span := 1
	if m.Dense() {
		span = (len(m.Horizontal.Labels) + 4) / 5
	}
	for labels := range slices.Chunk(m.Horizontal.Labels, span) {
		headings = append(headings, heading{lowerEdge(labels[0]), len(labels)})
	}
	return headings
}

// RowHeading labels row i from the top: every one, or every fourth if the map is dense.
func (m *heatMap) RowHeading(i int, label string) string {
	if m.Dense() && len(m.Vertical.Labels) > 12 && i%4 != 0 {
		return ""
	}
	return lowerEdge(label)
}

func lowerEdge(label string) string {
	edge, _, _ := strings.Cut(label, " to ")
	return minus(edge)
}
