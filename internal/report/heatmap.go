package report

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// heatMap colours the cells of a grid by their values.
type heatMap struct {
	*grid
	// Panels is empty if there would be too many.
	Panels []panel
	// Scale covers the cells that are neither thin nor outliers, if any is.
	Scale                                  scale
	HasThin, HasBlank, HasBest, HasOutlier bool
}

type panel struct {
	Title string
	Rows  []heatRow
}

type heatRow struct {
	heading
	Cells []heatCell
}

// heatCell holds the mean of its states' values, weighted by their evidence. Only a cell of one state has an interval.
type heatCell struct {
	compare.Estimate
	States int64
	Best   standing
	// Text and Details are set by finish.
	Text, Details string
}

func newHeatMap(g *grid) *heatMap {
	m := &heatMap{grid: g}
	for _, title := range g.titles {
		p := panel{Title: title}
		for _, h := range g.Vertical.Headings() {
			p.Rows = append(p.Rows, heatRow{h, make([]heatCell, len(g.Horizontal.Labels))})
		}
		m.Panels = append(m.Panels, p)
	}
	return m
}

// add takes a state with a finite value.
func (m *heatMap) add(s *state, stateKey []byte) {
	if len(m.Panels) == 0 {
		return
	}
	panel, row, col := m.locate(stateKey)
	c := &m.Panels[panel].Rows[row].Cells[col]
	c.States++
	if !m.Binned() {
		c.Estimate = s.Now
		c.Best = s.Best
		return
	}
	// Ordinary importance sampling has a value even where no episode has any weight.
	evidence := max(s.Now.Evidence, 1e-9)
	c.Evidence += evidence
	c.Value += (s.Now.Value - c.Value) * (evidence / c.Evidence)
}

// cells yields each cell with the names of its row and column.
func (m *heatMap) cells() iter.Seq2[string, *heatCell] {
	return func(yield func(string, *heatCell) bool) {
		for _, p := range m.Panels {
			for r, row := range p.Rows {
				for c := range row.Cells {
					place := fmt.Sprintf("%s = %s, %s = %s", readable(m.Vertical.Name), m.Vertical.Labels[r], readable(m.Horizontal.Name), m.Horizontal.Labels[c])
					if !yield(place, &row.Cells[c]) {
						return
					}
				}
			}
		}
	}
}

func (m *heatMap) finish(weighted bool) {
	m.fitScale()
	for place, c := range m.cells() {
		if c.States == 0 {
			m.HasBlank = true
			continue
		}
		m.HasThin = m.HasThin || c.Thin()
		m.HasBest = m.HasBest || c.Best != ""
		m.HasOutlier = m.HasOutlier || m.isOutlier(c.Value)
		c.Text = m.Scale.Label(c.Value)
		c.Details = place + ": " + m.describe(c, weighted)
	}
	m.orient()
}

func (m *heatMap) describe(c *heatCell, weighted bool) string {
	if m.Binned() {
		return figure(c.Value, m.Scale.span()/100) + " from " + fault.Count(c.States, "state")
	}
	text := describe(c.Estimate, weighted)
	if c.Best != "" {
		text += "; best action: " + string(c.Best)
	}
	return text
}

func (m *heatMap) fitScale() {
	var all, reliable []float64
	for _, c := range m.cells() {
		if c.States > 0 {
			all = append(all, c.Value)
		}
		if !c.Thin() {
			reliable = append(reliable, c.Value)
		}
	}
	m.Scale = scaleWithoutOutliers(reliable...)
	if m.Scale.Low == m.Scale.High {
		m.Scale = scaleWithoutOutliers(all...)
	}
}

// orient follows Sutton and Barto: rows count downward and all else upward, and true comes first.
func (m *heatMap) orient() {
	if !m.Vertical.named("row") {
		for _, p := range m.Panels {
			slices.Reverse(p.Rows)
		}
	}
	if len(m.others) > 0 && m.others[0].Type.Is(column.Bool) {
		m.Panels = slices.Concat(m.Panels[len(m.Panels)/2:], m.Panels[:len(m.Panels)/2])
	}
}

// Shade is the strength of a value's colour in percent: negative for orange, and positive for blue.
// White is zero, or the end of the scale that is nearest to it. Values off the scale have full strength.
func (m *heatMap) Shade(value float64) int {
	s := m.Scale
	white := min(max(0, s.Low), s.High)
	reach := max(s.High-white, white-s.Low)
	if reach < s.span()/4 { // the values differ by rounding at most
		return 0
	}
	return int(math.Round(100 * min(max((value-white)/reach, -1), 1)))
}

// Legend samples the scale.
func (m *heatMap) Legend() (shades []int) {
	const steps = 24
	for i := range steps + 1 {
		shades = append(shades, m.Shade(m.Scale.Low+m.Scale.span()/steps*float64(i)))
	}
	return shades
}

// isOutlier is false for a value so near the scale that its colour does not mislead.
func (m *heatMap) isOutlier(value float64) bool {
	return max(m.Scale.Low-value, value-m.Scale.High) > m.Scale.span()/10
}

// Class says how a cell is drawn.
func (m *heatMap) Class(c heatCell) string {
	var classes []string
	if c.Best != "" {
		classes = append(classes, "best")
	}
	if c.Best == clearlyBest {
		classes = append(classes, "clear")
	}
	if c.Thin() {
		classes = append(classes, "thin")
	}
	if m.isOutlier(c.Value) {
		classes = append(classes, "outlier")
	}
	return strings.Join(classes, " ")
}
