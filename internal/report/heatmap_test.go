package report

import (
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/sink"
)

func simulatedMap(t *testing.T, environment string) *heatMap {
	log := play(t, t.TempDir(), simulate.Options{Environment: environment, Episodes: 20_000})
	p, _ := open(t, run(t, sink.Settings{}, log), "")
	return p.HeatMap
}

func TestBlackjackIsDrawnAsInTheBook(t *testing.T) {
	m := simulatedMap(t, "blackjack")
	equal(t, "panels", []string{m.Panels[0].Title, m.Panels[1].Title}, []string{"usable_ace = true", "usable_ace = false"})
	equal(t, "dealer", m.Horizontal.Labels, []string{"A", "2", "3", "4", "5", "6", "7", "8", "9", "10"})
	rows := m.Panels[1].Rows
	equal(t, "sums", []string{rows[0].Label, rows[9].Label}, []string{"21", "12"})
	near(t, "21 against a 10", rows[0].Cells[9].Value, 0.89, 0.05)
	near(t, "19 against a 10", rows[2].Cells[9].Value, -0.74, 0.1)
}

func TestGridworldIsDrawnAsInTheBook(t *testing.T) {
	rows := simulatedMap(t, "gridworld").Panels[0].Rows
	for r, values := range [][]float64{{0, -14, -20, -22}, {-14, -18, -20, -20}, {-20, -20, -18, -14}, {-22, -20, -14, 0}} {
		for c, want := range values {
			near(t, "a cell", rows[r].Cells[c].Value, want, 1)
		}
	}
	equal(t, "top row", rows[0].Label, "0")
	equal(t, "states in a corner", rows[0].Cells[0].States, 0)
}

func TestLongAxisIsBinned(t *testing.T) {
	var rows []row
	for x := range 100 {
		rows = append(rows, row{[]any{x, 0.5}, float64(x), 0, int64(1 + x%4)}, row{[]any{x, 1.5}, -50, 0, 30})
	}
	p, _ := open(t, save(t, []column.Field{{Name: "x", Type: column.Int32}, {Name: "y", Type: column.Float64}}, rows...), "")
	m := p.HeatMap
	equal(t, "second column", m.Horizontal.Labels[1], "4 to 7")
	bottom := m.Panels[0].Rows[1]
	equal(t, "bottom row", bottom.Label, "0.5")
	near(t, "weighted mean", bottom.Cells[1].Value, (4*1+5*2+6*3+7*4)/10.0, 1e-12)
}

func TestTooManyPanels(t *testing.T) {
	var rows []row
	for _, name := range "abcdefghi" {
		rows = append(rows, row{[]any{string(name), 1, 2}, 0, 0, 1})
	}
	_, html := open(t, save(t, []column.Field{textKey[0], {Name: "a", Type: column.Int32}, {Name: "b", Type: column.Int32}}, rows...), "")
	says(t, html, "The map is left out")
}

func TestShade(t *testing.T) {
	mixed, negative := heatMap{Scale: scale{-1, 2}}, heatMap{Scale: scale{-22, -14}}
	equal(t, "shades", []int{mixed.Shade(-1), mixed.Shade(0), mixed.Shade(9), negative.Shade(-22), negative.Shade(-14)}, []int{-50, 0, 100, -100, 0})
}
