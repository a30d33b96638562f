package report

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/display"
)

// table is the data that the page's script sorts and searches. Its figures read as those of batch show.
type table struct {
	Columns []tableColumn `json:"columns"`
	// Rows has a text for each column.
	Rows [][]string `json:"rows"`
}

type tableColumn struct {
	Name    string `json:"name"`
	Key     bool   `json:"key"`
	Numeric bool   `json:"numeric"`
	// Figure marks a column that plain words do not search, and that is first sorted downward.
	Figure bool `json:"figure"`
	// Exact has every digit of each row's figure, if the text is rounded.
	Exact []string `json:"exact,omitempty"`

	text  func(*state) string
	exact func(*state) float64
}

func figureColumn(name string, of func(*state) float64) tableColumn {
	return tableColumn{Name: name, Numeric: true, Figure: true, exact: of, text: func(s *state) string { return display.Number(of(s)) }}
}

func countColumn(name string, of func(*state) int64) tableColumn {
	return tableColumn{Name: name, Numeric: true, Figure: true, text: func(s *state) string { return humanize.Comma(of(s)) }}
}

// evidence says nothing of a state that the result lacks.
func evidence(s *state) string {
	switch {
	case s.Verdict == compare.Gone:
		return "none"
	case s.Now.Thin():
		return "thin"
	}
	return "enough"
}

// figureColumns lists the columns that follow the key.
func figureColumns(c *compare.Comparison, states []state) []tableColumn {
	columns := []tableColumn{
		figureColumn("value", func(s *state) float64 { return s.Now.Value }),
		figureColumn("low", func(s *state) float64 {
			low, _ := s.Now.Bounds()
			return low
		}),
		figureColumn("high", func(s *state) float64 {
			_, high := s.Now.Bounds()
			return high
		}),
		countColumn("episodes", func(s *state) int64 { return s.Now.Episodes }),
		countColumn("count", func(s *state) int64 { return s.Now.Count }),
	}
	if c.Result.Header.Settings.Weighting != "" {
		columns = append(columns, countColumn("ess", func(s *state) int64 { return int64(math.Round(s.Now.Evidence)) }))
	}
	if c.Result.Header.ActionParts > 0 {
		columns = append(columns, tableColumn{Name: "best", text: func(s *state) string { return string(s.Best) }})
	}
	if c.Baseline != nil {
		columns = append(columns,
			figureColumn("baseline", func(s *state) float64 { return s.Before.Value }),
			figureColumn("difference", func(s *state) float64 { return s.Difference() }),
			tableColumn{Name: "verdict", text: func(s *state) string { return string(s.Verdict) }})
	}
	if slices.ContainsFunc(states, func(s state) bool { return evidence(&s) == "thin" }) {
		columns = append(columns, tableColumn{Name: "evidence", text: evidence})
	}
	return columns
}

// newTable lists the states in order of key, each once.
func newTable(c *compare.Comparison, states []state) table {
	slices.SortFunc(states, func(a, b state) int { return bytes.Compare(a.Key, b.Key) })
	states = slices.CompactFunc(states, func(a, b state) bool { return bytes.Equal(a.Key, b.Key) })
	t := table{Rows: make([][]string, len(states))}
	for _, f := range c.KeyFields("best", "evidence") {
		t.Columns = append(t.Columns, tableColumn{Name: readable(f.Name), Key: true, Numeric: display.Numeric(f.Type)})
	}
	for i, s := range states {
		t.Rows[i] = keyFormat{fields: c.Key}.texts(s.Key)
	}
	for _, figures := range figureColumns(c, states) {
		for i := range states {
			t.Rows[i] = append(t.Rows[i], figures.text(&states[i]))
			if figures.exact != nil {
				figures.Exact = append(figures.Exact, strconv.FormatFloat(figures.exact(&states[i]), 'g', -1, 64))
			}
		}
		t.Columns = append(t.Columns, figures)
	}
	return t
}
