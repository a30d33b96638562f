package report

import (
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/resulttest"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/internal/spec"
)

func simulatedMap(t *testing.T, environment string) *heatMap {
	log := resulttest.Play(t, t.TempDir(), simulate.Options{Environment: environment, Episodes: 20_000})
	p, _ := open(t, resulttest.Run(t, spec.Settings{}, log), "")
	return p.Views[0].HeatMap
}

func TestBlackjackIsDrawnAsInTheBook(t *testing.T) {
	m := simulatedMap(t, "blackjack")
	resulttest.Equal(t, "panels", []string{m.Panels[0].Title, m.Panels[1].Title}, []string{"usable_ace = true", "usable_ace = false"})
	resulttest.Equal(t, "dealer", m.Horizontal.Labels, []string{"A", "2", "3", "4", "5", "6", "7", "8", "9", "10"})
	rows := m.Panels[1].Rows
	resulttest.Equal(t, "sums", []string{rows[0].Label, rows[9].Label}, []string{"21", "12"})
	resulttest.Near(t, "21 against a 10", rows[0].Cells[9].Value, 0.89, 0.05)
	resulttest.Near(t, "19 against a 10", rows[2].Cells[9].Value, -0.74, 0.1)
}

func TestGridworldIsDrawnAsInTheBook(t *testing.T) {
	rows := simulatedMap(t, "gridworld").Panels[0].Rows
	for r, values := range [][]float64{{0, -14, -20, -22}, {-14, -18, -20, -20}, {-20, -20, -18, -14}, {-22, -20, -14, 0}} {
		for c, want := range values {
			resulttest.Near(t, "a cell", rows[r].Cells[c].Value, want, 1)
		}
	}
	resulttest.Equal(t, "top row", rows[0].Label, "0")
	resulttest.Equal(t, "states in a corner", rows[0].Cells[0].States, 0)
}

func TestLongAxisIsBinned(t *testing.T) {
	var rows []resulttest.Row
	for x := range 100 {
		rows = append(rows, row([]any{x, 0.5}, float64(x), 0, int64(1+x%4)), row([]any{x, 1.5}, -50, 0, 30))
	}
	p, _ := open(t, save(t, []column.Field{{Name: "x", Type: column.Int32}, {Name: "y", Type: column.Float64}}, rows...), "")
	m := p.Views[0].HeatMap
	resulttest.Equal(t, "second column", m.Horizontal.Labels[1], "4 to 7")
	bottom := m.Panels[0].Rows[1]
	resulttest.Equal(t, "bottom row", bottom.Label, "0.5")
	resulttest.Near(t, "weighted mean", bottom.Cells[1].Value, (4*1+5*2+6*3+7*4)/10.0, 1e-12)
}

func TestTooManyPanels(t *testing.T) {
	var rows []resulttest.Row
	for _, name := range "abcdefghi" {
		rows = append(rows, row([]any{string(name), 1, 2}, 0, 0, 1))
	}
	_, html := open(t, save(t, []column.Field{textKey[0], {Name: "a", Type: column.Int32}, {Name: "b", Type: column.Int32}}, rows...), "")
	says(t, html, "The map is left out")
}

func TestShade(t *testing.T) {
	mixed, negative := heatMap{Scale: scale{-1, 2}}, heatMap{Scale: scale{-22, -14}}
	resulttest.Equal(t, "shades", []int{mixed.Shade(-1), mixed.Shade(0), mixed.Shade(9), negative.Shade(-22), negative.Shade(-14)}, []int{-50, 0, 100, -100, 0})
}

func TestOutlierLeavesTheMapItsColours(t *testing.T) {
	var rows []resulttest.Row
	for i := range 16 {
		rows = append(rows, row([]any{i / 4, float64(i%4) * 0.1}, 0.06*float64(i), 0.01, 100))
	}
	rows[0] = row([]any{0, 0.0}, -100, 0, 100)
	p, html := open(t, save(t, []column.Field{{Name: "row", Type: column.Int32}, {Name: "speed", Type: column.Float64}}, rows...), "")
	m := p.Views[0].HeatMap
	var shades []int
	for _, c := range m.cells() {
		shades = append(shades, m.Shade(c.Value))
	}
	resulttest.Equal(t, "colours", len(slices.Compact(shades)), 16)
	resulttest.Equal(t, "the outlier's colour", shades[0], -100)
	cells := m.Panels[0].Rows[0].Cells
	resulttest.Equal(t, "numbers", []string{cells[0].Text, cells[1].Text}, []string{"−100", "0.060"})
	resulttest.Equal(t, "the float axis", m.Horizontal.Labels, []string{"0", "0.1", "0.2", "0.3"})
	says(t, html, "off the scale")
}

func TestFloatLabelsStayDistinct(t *testing.T) {
	labels := shortenFloats([]string{"0.30000000000000004", "0.30000010000000005", "1500000"})
	resulttest.Equal(t, "labels", labels, []string{"0.3", "0.3000001", "1500000"})
}
