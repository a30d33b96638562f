package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
)

const maxPanels = 8

// grid is the layout that a page's heat maps share: two numeric parts of the key as axes, and a panel for each value of the others.
type grid struct {
	Vertical, Horizontal *dimension
	others               []*dimension
	// titles has one for each panel, in the order of the key. It is empty if there would be too many.
	titles []string
	// parts is scratch space for decoding a key.
	parts []*column.Vector
}

// newGrid reads the table, unless its key has no two numeric parts. Then it returns nil.
func newGrid(ctx context.Context, c *compare.Comparison) (*grid, error) {
	leading := c.Result.Header.Labels
	fields := c.Key[leading:]
	var dimensions, numeric []*dimension
	for position, field := range fields {
		d := &dimension{Field: field, position: position, texts: map[string]string{}}
		dimensions = append(dimensions, d)
		if d.numeric() {
			numeric = append(numeric, d)
		}
	}
	if len(numeric) < 2 {
		return nil, nil
	}
	err := c.Result.ScanKeyed(ctx, column.Types(c.Key), func(keys, _ []*column.Vector) error {
		for _, d := range dimensions {
			d.learn(keys[leading+d.position])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	g := &grid{parts: column.New(column.Types(fields)...)}
	g.Vertical, g.Horizontal = chooseAxes(numeric, len(fields)-c.Result.Header.ActionParts)
	g.others = slices.DeleteFunc(dimensions, func(d *dimension) bool { return d == g.Vertical || d == g.Horizontal })
	panels := 1
	for _, d := range g.others {
		panels *= len(d.texts)
		if panels > maxPanels {
			return g, nil
		}
		d.seal()
	}
	g.Vertical.seal()
	g.Horizontal.seal()
	g.titles = panelTitles(g.others)
	if g.Horizontal.Name == "dealer_card" && g.Horizontal.Labels[0] == "1" { // as in Sutton and Barto
		g.Horizontal.Labels[0] = "A"
	}
	return g, nil
}

// chooseAxes takes the two parts with the most values, a state's before an action's.
// The earlier is vertical, as in a matrix, unless their names say otherwise.
func chooseAxes(numeric []*dimension, stateParts int) (vertical, horizontal *dimension) {
	order := func(d *dimension) rank { return rank{int(column.Bit(d.position >= stateParts)), float64(len(d.texts))} }
	slices.SortStableFunc(numeric, func(a, b *dimension) int { return order(a).compare(order(b)) })
	slices.SortFunc(numeric[:2], func(a, b *dimension) int { return cmp.Compare(a.position, b.position) })
	if numeric[0].named("x", "col", "column") || numeric[1].named("y", "row") {
		return numeric[1], numeric[0]
	}
	return numeric[0], numeric[1]
}

func panelTitles(dimensions []*dimension) []string {
	titles := []string{""}
	for _, d := range dimensions {
		var longer []string
		for _, title := range titles {
			for _, label := range d.Labels {
				longer = append(longer, strings.TrimPrefix(fmt.Sprintf("%s, %s = %s", title, readable(d.Name), label), ", "))
			}
		}
		titles = longer
	}
	return titles
}

// locate finds the cell of a key without leading columns.
func (g *grid) locate(stateKey []byte) (panel, row, col int) {
	column.Clear(g.parts)
	_, _ = column.AppendFromKey(g.parts, stateKey) // it was encoded from these types
	for _, d := range g.others {
		panel = panel*len(d.Labels) + d.level(g.parts)
	}
	return panel, g.Vertical.level(g.parts), g.Horizontal.level(g.parts)
}

// Binned reports whether a cell may hold several states.
func (g *grid) Binned() bool { return g.Vertical.Binned() || g.Horizontal.Binned() }

// Dense reports whether there are too many cells to show their numbers at first.
func (g *grid) Dense() bool { return len(g.Horizontal.Labels) > 12 || len(g.Vertical.Labels) > 24 }
