package report

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the page's own files
	"encoding/base64"
	"html/template"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

// page is what the template shows.
type page struct {
	*sink.Result
	// Noun is what a row of the result is called.
	Noun          string
	Survey        *survey
	Extremes      []list
	Distributions []distribution
	HeatMap       *heatMap
	Table         table

	// The rest is set only with a baseline.
	Comparison                 *comparison
	Differences                []difference
	Moved, Unproven, New, Gone list
}

func newPage(ctx context.Context, result, baseline *sink.Result) (_ *page, err error) {
	h, key := result.Header, result.Header.Key
	p := &page{Result: result, Noun: "state", Survey: newSurvey(&h.Summary.Returns)}
	if h.ActionParts > 0 {
		p.Noun = "state-action pair"
	}
	describe := func(now, _ *sink.Row) state {
		return state{key: now.Key, Now: newEstimate(h, now.Value, now.Stats)}
	}
	if baseline != nil {
		if key, err = commonKey(result, baseline); err != nil {
			return nil, err
		}
		if p.Comparison, err = newComparison(ctx, result, baseline, column.Types(key)); err != nil {
			return nil, err
		}
		describe = p.Comparison.judge
	}
	v := p.Survey
	err = join(ctx, result, baseline, column.Types(key), func(now, before *sink.Row) {
		s := describe(now, before)
		v.add(&s)
	})
	if err != nil {
		return nil, err
	}

	listed := slices.Concat(v.mostEvidence.first(tableRows), v.best.first(longList), v.worst.first(longList))
	if c := p.Comparison; c != nil {
		p.Differences = differences(h, baseline.Header)
		p.Moved, p.Unproven = changeList("Largest moves", key, &c.moved), changeList("Largest differences", key, &c.unproven)
		p.New, p.Gone = changeList("New", key, &c.appeared), changeList("Gone", key, &c.gone)
		listed = slices.Concat(listed, c.moved.first(longList), c.unproven.first(longList), c.appeared.first(longList), c.gone.first(longList))
	}
	p.Table = newTable(key, listed, h.Settings.Weighting != "", baseline != nil)
	best, worst := v.extremes()
	p.Extremes = extremeLists(key, best, worst)
	p.Distributions = []distribution{
		newDistribution("Values", p.Noun, v.values, false),
		newDistribution("Returns", "episode", h.Summary.Returns, false),
		newDistribution("Episode lengths", "episode", h.Summary.Lengths, true),
	}
	p.HeatMap, err = newHeatMap(ctx, &result.Table)
	return p, err
}

// Total is the number of states in the result or its baseline.
func (p *page) Total() int64 {
	if p.Comparison != nil {
		return p.Header.Summary.Keys + p.Comparison.Gone
	}
	return p.Header.Summary.Keys
}

// Listed is how many of them the table holds.
func (p *page) Listed() int64 { return int64(len(p.Table.Rows)) }

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// layout is parsed on first use, so that other commands do not pay for it.
var layout = sync.OnceValue(func() *template.Template {
	digest := sha256.Sum256([]byte(script))
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":          func() template.CSS { return template.CSS(style) },
		"script":         func() template.JS { return template.JS(script) },
		"scriptDigest":   func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
		"enoughEpisodes": func() int { return enoughEpisodes },
		"tableRows":      func() int64 { return tableRows },
		"longList":       func() int { return longList },
		"base":           path.Base,
		"comma":          humanize.Comma,
		"count":          pipeline.Count,
		"numeric":        isNumeric,
		"percent":        percent,
		"readable":       readable,
		"round":          round,
	}).Parse(signature + markup))
})

func (p *page) render(w io.Writer) error { return layout().Execute(w, p) }
