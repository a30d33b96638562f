package pipeline

import (
	"context"
	"errors"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/reader"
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
	opts.Output, opts.EpisodesOut, opts.Shard = "", "", Shard{}
	j, ctx, err := newJob(ctx, opts, episode.Finish)
	if err != nil {
		return nil, err
	}
	defer j.close()
	j.survey = true
	err = j.prepareLog(ctx)
	if err != nil && (j.layout == nil || !errors.Is(err, ErrUsage)) {
		return nil, err
	}
	found := &Inspection{Findings: []Finding{}, Summary: j.summary(j.header.Summary)}
	for _, f := range j.log.Fields {
		if f.Name != reader.FileColumn {
			found.Columns = append(found.Columns, Column{f.Name, f.Type.String()})
		}
	}
	if err != nil {
		found.Problem, found.Summary.Objects = err.Error(), len(j.log.Objects)
		return found, nil
	}
	p, err := j.execute(ctx)
	if err != nil {
		return nil, err
	}
	defer p.spill.Close()
	result, err := p.write(ctx)
	if err != nil {
		return nil, j.explain(ctx, err)
	}
	found.Summary, found.Findings = result.Summary, j.addExamples(ctx, append(found.Findings, p.findings()...))
	found.Layout, found.Order = p.describeLayout()
	return found, nil
}

func (p *pass) describeLayout() (layout, order string) {
	switch layout = "a row per step"; {
	case p.rules.Lists:
		layout = "a row per episode, with lists"
	case p.rules.Stream:
		layout += ", in streams that are cut into episodes"
	}
	switch order = "by input order"; {
	case len(p.header.ListOrder) > 0:
		order = "by order"
	case p.rules.Lists:
		order = "by their lists"
	case p.rules.HasStep:
		order = "by step"
	case p.rules.HasOrder:
		order = "by order, with " + Count(p.tally.Rows.Tied, "tie")
	}
	switch order = "steps go " + order; {
	case p.rules.Cuts():
	case p.guess:
		order += "; the rows of each episode lie together"
	default:
		order += "; episodes are interleaved, shuffled or repeated"
	}
	return layout, order
}
