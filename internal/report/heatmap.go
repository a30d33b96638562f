package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/sink"
)

const mostPanels = 8

// heatMap shows values over two numeric parts of the key, with a panel for each value of the other parts.
type heatMap struct {
	Vertical, Horizontal *dimension
	// Panels is empty if there would be too many.
	Panels []panel
	// Scale covers the cells that are not thin, if any is.
	Scale             scale
	HasThin, HasBlank bool

	others []*dimension
}

type panel struct {
	Title string
	Rows  []heatRow
}

type heatRow struct {
	Label string
	Cells []cell
}

// cell holds the mean of its states' values, weighted by their evidence.
type cell struct {
	estimate
	States int64
}

func (c *cell) add(value, evidence float64) {
	c.States++
	c.Evidence += evidence
	c.Value += (value - c.Value) * (evidence / c.Evidence)
}

// newHeatMap returns nil for a table that is empty or has no two numeric parts. It reads any other twice.
func newHeatMap(ctx context.Context, table *sink.Table) (*heatMap, error) {
	h := table.Header
	var parts, axes []*dimension
	for place, field := range h.Key {
		if parts = append(parts, newDimension(field, place)); parts[place].numeric() {
			axes = append(axes, parts[place])
		}
	}
	if len(axes) < 2 || h.Summary.Keys == 0 {
		return nil, nil
	}
	err := table.Scan(ctx, func(columns []*column.Vector) error {
		for _, d := range parts {
			d.load(columns)
			d.learn()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	m := new(heatMap)
	m.Vertical, m.Horizontal = chooseAxes(axes, len(h.Key)-h.ActionParts)
	m.others = slices.DeleteFunc(slices.Clone(parts), func(d *dimension) bool { return d == m.Vertical || d == m.Horizontal })
	panels := 1
	for _, d := range m.others {
		if panels *= len(d.texts); panels > mostPanels {
			return m, nil
		}
	}
	for _, d := range parts {
		d.seal()
	}
	m.layOut()
	if err := table.Scan(ctx, func(columns []*column.Vector) error { m.fill(h, parts, columns); return nil }); err != nil {
		return nil, err
	}
	m.orient()
	m.fitScale()
	return m, nil
}

// chooseAxes takes the two parts with the most values, a state's before an action's.
// The earlier is vertical, as in a matrix, unless their names say otherwise.
func chooseAxes(numeric []*dimension, stateParts int) (vertical, horizontal *dimension) {
	standing := func(d *dimension) rank { return rank{int(column.Bit(d.place >= stateParts)), float64(len(d.texts))} }
	slices.SortStableFunc(numeric, func(a, b *dimension) int { return standing(a).compare(standing(b)) })
	slices.SortFunc(numeric[:2], func(a, b *dimension) int { return cmp.Compare(a.place, b.place) })
	if named(numeric[0], "x", "col", "column") || named(numeric[1], "y", "row") {
		return numeric[1], numeric[0]
	}
	return numeric[0], numeric[1]
}

// named looks at the last word of a name, so that agent_row is a row.
func named(d *dimension, names ...string) bool {
	return slices.Contains(names, strings.ToLower(d.Name[strings.LastIndexAny(d.Name, "._")+1:]))
}

// layOut makes empty panels, in the order of the key.
func (m *heatMap) layOut() {
	titles := []string{""}
	for _, d := range m.others {
		var longer []string
		for _, title := range titles {
			for _, label := range d.Labels {
				longer = append(longer, fmt.Sprintf("%s, %s = %s", title, readable(d.Name), label))
			}
		}
		titles = longer
	}
	for _, title := range titles {
		p := panel{Title: strings.TrimPrefix(title, ", ")}
		for _, label := range m.Vertical.Labels {
			p.Rows = append(p.Rows, heatRow{label, make([]cell, len(m.Horizontal.Labels))})
		}
		m.Panels = append(m.Panels, p)
	}
}

func (m *heatMap) fill(h *sink.Header, parts []*dimension, columns []*column.Vector) {
	for _, d := range parts {
		d.load(columns)
	}
	values := columns[len(h.Key)+sink.Value]
	for i := range values.Len() {
		value, evidence, at := values.FloatOrNaN(i), h.Evidence(columns, i), 0
		if !finite(value) {
			continue
		}
		for _, d := range m.others {
			at = at*len(d.Labels) + d.level(i)
		}
		// Ordinary importance sampling has a value even where no episode has any weight.
		m.Panels[at].Rows[m.Vertical.level(i)].Cells[m.Horizontal.level(i)].add(value, max(evidence, 1e-9))
	}
}
