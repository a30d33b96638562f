package report

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/sink"
)

const (
	// shortList is how many states a list shows, such as that of the best.
	shortList = 10
	// longList is how many states of each list the table holds, beside the tableRows with the most evidence.
	longList  = 200
	tableRows = 5000
)

// state is one row of the page.
type state struct {
	*compare.Change
	// Best is set in a table of action values, on the best action of each state.
	Best standing
}

func (s *state) clone() state {
	change := *s.Change
	change.Key = bytes.Clone(s.Key)
	return state{&change, s.Best}
}

// page is what the template shows.
type page struct {
	*compare.Comparison
	Header *sink.Header
	// Title and BaselineTitle are the shortest names that tell the two files apart.
	Title, BaselineTitle string
	// Noun is what a row of the result is called.
	Noun string
	// Total is the number of picked keys in the result or its baseline.
	Total int64

	// Views has the charts of each metric and segment, but for Uncharted of them.
	Views     []*view
	Uncharted int
	// Changes is nil without a baseline.
	Changes *changes
	// History is nil unless update has seen several days.
	History *history
	Table   table
}

func newPage(ctx context.Context, c *compare.Comparison) (*page, error) {
	h := c.Result.Header
	p := &page{Comparison: c, Header: h, Noun: "state"}
	if h.ActionParts > 0 {
		p.Noun = "state-action pair"
	}
	p.Title, p.BaselineTitle = titles(c)
	if c.Baseline != nil {
		p.Changes = newChanges(hasMetrics(h))
	}
	views, err := p.makeViews(ctx)
	if err != nil {
		return nil, err
	}

	mostEvidence := top{limit: tableRows}
	splitter := breakdown.NewSplitter(h)
	var group breakdown.Group
	current := views[group]
	err = eachState(ctx, c, func(s *state) {
		p.Total++
		mostEvidence.offer(rank{score: max(s.Now.Evidence, s.Before.Evidence)}, s)
		if p.Changes != nil {
			p.Changes.add(s)
		}
		next, stateKey := splitter.Split(s.Key)
		if next != group { // the rows of a group are adjacent
			group = next
			current = views[group]
		}
		if current != nil && s.Verdict != compare.Gone {
			current.add(s, stateKey)
		}
	})
	if err != nil {
		return nil, err
	}

	listed := mostEvidence.first(tableRows)
	for _, v := range p.Views {
		v.finish(p)
		listed = slices.Concat(listed, v.best.first(longList), v.worst.first(longList))
	}
	if p.Changes != nil {
		listed = append(listed, p.Changes.listed()...)
	}
	p.Table = newTable(c, listed)
	return p, p.addHistory(ctx)
}

// stateFormat leaves out the metric and the segment.
func (p *page) stateFormat() keyFormat { return keyFormat{fields: p.Key, skip: p.Header.Labels} }

// Listed is how many keys the table holds.
func (p *page) Listed() int64 { return int64(len(p.Table.Rows)) }

// Weighted reports whether evidence is an effective sample size, and not a number of episodes.
func (p *page) Weighted() bool { return p.Header.Settings.Weighting != "" }

// ThinMeans defines the word.
func (p *page) ThinMeans() string {
	if p.Weighted() {
		return fmt.Sprint("an effective sample size under ", compare.EnoughEpisodes)
	}
	return fmt.Sprint("fewer than ", compare.EnoughEpisodes, " episodes")
}
