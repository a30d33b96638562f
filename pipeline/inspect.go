package pipeline

import (
	"context"
	"errors"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Inspection says what a log holds.
type Inspection struct {
	Columns []Column `json:"columns"`
	// Problem says why the roles could not be settled. The log's rows were then not read.
	Problem string `json:"problem,omitempty"`
	// Layout says how rows make episodes, and Order how they lie in the files.
	Layout   string    `json:"layout,omitempty"`
	Order    string    `json:"order,omitempty"`
	Findings []Finding `json:"findings"`
	// Summary has the roles that were found. Its counts take each finding's first choice.
	Summary Summary `json:"summary"`
}

// Column is a column of a log.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Inspect reads a log as Run would, and reports its findings instead of stopping at them.
func Inspect(ctx context.Context, opts Options) (*Inspection, error) {
	return readLog(ctx, spec.Inspect, opts, inspect)
}

func inspect(ctx context.Context, ws *workspace, opts Options) (*Inspection, error) {
	p, err := planLog(ctx, ws, sink.Values, &opts)
	if err != nil && (p.layout == nil || !errors.Is(err, ErrUsage)) {
		return nil, err
	}
	found := &Inspection{Findings: []Finding{}, Summary: newSummary(ws, p, &p.header, sink.Summary{Objects: len(p.log.Objects)})}
	for _, f := range p.log.Fields {
		if f.Name != reader.FileColumn {
			found.Columns = append(found.Columns, Column{f.Name, f.Type.String()})
		}
	}
	if err != nil {
		found.Problem = err.Error()
		return found, nil
	}
	done, err := execute(ctx, ws, p)
	if err != nil {
		return nil, err
	}
	result, err := deliver(ctx, done)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	found.Summary = result.Summary
	found.Findings = append(found.Findings, findings(ctx, done)...)
	found.Layout, found.Order = describeLayout(done)
	return found, nil
}

func describeLayout(p *pass) (layout, order string) {
	layout = "a row per step"
	switch {
	case p.rules.Lists:
		layout = "a row per episode, with lists"
	case p.rules.Stream:
		layout += ", in streams that are cut into episodes"
	}
	order = "by input order"
	switch {
	case len(p.header.ListOrder) > 0:
		order = "by order"
	case p.rules.Lists:
		order = "by their lists"
	case p.rules.HasStep:
		order = "by step"
	case p.rules.HasOrder:
		order = "by order, with " + Count(p.tally.Rows.Tied, "tie")
	}
	order = "steps go " + order
	switch {
	case p.rules.Cuts():
	case p.guess:
		order += "; the rows of each episode lie together"
	default:
		order += "; episodes are interleaved, shuffled or repeated"
	}
	return layout, order
}
