package report

import (
	"math"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/resulttest"
)

var (
	null    = math.NaN()
	inf     = math.Inf(1)
	textKey = resulttest.TextKey
	intKey  = resulttest.IntKey
	row     = resulttest.NewRow
	check   = resulttest.Check
)

func save(t *testing.T, key []column.Field, rows ...resulttest.Row) string {
	return resulttest.Save(t, resulttest.Header(key...), rows...)
}

// open makes the page of a result, and its HTML. The baseline may be "".
func open(t *testing.T, result, baseline string) (*page, string) {
	return openWith(t, compare.Options{Result: result, Baseline: baseline})
}

func openWith(t *testing.T, opts compare.Options) (*page, string) {
	t.Helper()
	c, err := compare.Open(t.Context(), resulttest.Store, opts)
	check(t, err)
	p, err := newPage(t.Context(), c)
	check(t, err)
	var html strings.Builder
	check(t, p.render(&html))
	// The last is what html/template writes for a value that it distrusts.
	for _, flaw := range []string{"NaN%", ">NaN", "ZgotmplZ"} {
		if strings.Contains(html.String(), flaw) {
			t.Errorf("the page holds %q", flaw)
		}
	}
	return p, html.String()
}

func says(t *testing.T, html string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(html, phrase) {
			t.Errorf("the page does not say %q", phrase)
		}
	}
}

// texts returns one column of a list.
func texts(l list, column int) (all []string) {
	for _, r := range l.Rows {
		all = append(all, r.Cells[column].Text)
	}
	return all
}

// tableTexts returns one column of the page's table.
func tableTexts(p *page, name string) (all []string) {
	for c, column := range p.Table.Columns {
		if column.Name == name {
			for _, r := range p.Table.Rows {
				all = append(all, r[c])
			}
		}
	}
	return all
}
