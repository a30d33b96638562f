package report

import (
	"bytes"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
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
	// Figure marks a column that is not searched, and is first sorted downward.
	Figure bool `json:"figure"`

	text func(*state) string
}

func figure(name string, of func(*state) float64) tableColumn {
	return tableColumn{Name: name, Numeric: true, Figure: true, text: func(s *state) string { return display.Number(of(s)) }}
}

func tally(name string, of func(*state) int64) tableColumn {
	return tableColumn{Name: name, Numeric: true, Figure: true, text: func(s *state) string { return humanize.Comma(of(s)) }}
}

// newTable lists the states in order of key, each once.
func newTable(key []column.Field, states []state, weighted, compared bool) table {
	columns := []tableColumn{
		figure("value", func(s *state) float64 { return s.Now.Value }),
		figure("low", func(s *state) float64 { return s.Now.Value - s.Now.Margin() }),
		figure("high", func(s *state) float64 { return s.Now.Value + s.Now.Margin() }),
		tally("episodes", func(s *state) int64 { return s.Now.Episodes }),
		tally("count", func(s *state) int64 { return s.Now.Count }),
	}
	if weighted {
		columns = append(columns, tally("ess", func(s *state) int64 { return int64(math.Round(s.Now.Evidence)) }))
	}
	if compared {
		columns = append(columns,
			figure("baseline", func(s *state) float64 { return s.Before.Value }),
			figure("change", func(s *state) float64 { return s.Change() }),
			tableColumn{Name: "verdict", text: func(s *state) string { return string(s.Verdict) }})
	}
	if thin := func(s state) bool { return s.Verdict != gone && s.Now.Thin() }; slices.ContainsFunc(states, thin) {
		columns = append(columns, tableColumn{Name: "evidence", text: func(s *state) string {
			if thin(*s) {
				return "thin"
			}
			return "enough"
		}})
	}

	t := table{Rows: [][]string{}}
	for _, f := range key {
		t.Columns = append(t.Columns, tableColumn{Name: readable(f.Name), Key: true, Numeric: isNumeric(f.Type)})
	}
	t.Columns = append(t.Columns, columns...)
	slices.SortFunc(states, func(a, b state) int { return bytes.Compare(a.key, b.key) })
	for _, s := range slices.CompactFunc(states, func(a, b state) bool { return bytes.Equal(a.key, b.key) }) {
		row := keyParts(key, s.key)
		for _, c := range columns {
			row = append(row, c.text(&s))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func isNumeric(t column.Type) bool { return t.IsNumber() && !t.Is(column.Bool, column.Null) }
