package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Inspection says what a log holds.
type Inspection struct {
	Columns []Column `json:"columns"`
	// Proposals are guesses at the roles that were neither given nor found by name.
	Proposals []Proposal `json:"proposals,omitempty"`
	// Problem says why the log cannot be counted with these roles.
	Problem string `json:"problem,omitempty"`
	// Layout says how rows make episodes, and Order how they lie in the files.
	Layout   string    `json:"layout,omitempty"`
	Order    string    `json:"order,omitempty"`
	Findings []Finding `json:"findings"`
	// Summary is that of a run with each proposal and each finding's first choice.
	Summary Summary `json:"summary"`
}

// Column is a column of a log.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Proposal is a Value for a Flag, with a Reason.
type Proposal = reader.Proposal

// Inspect reads a log as Run would, and reports its findings instead of stopping at them.
func Inspect(ctx context.Context, opts Options) (*Inspection, error) {
	return readLog(ctx, spec.Inspect, opts, inspect)
}

func inspect(ctx context.Context, ws *workspace, opts Options) (*Inspection, error) {
	in := &inspector{ws: ws, opts: opts, Inspection: Inspection{Findings: []Finding{}}}
	for {
		again, err := in.try(ctx)
		if err != nil {
			return nil, err
		}
		if !again {
			return &in.Inspection, nil
		}
	}
}

// inspector reads a log again for as long as a proposal or a choice changes the options. Each is made only once.
type inspector struct {
	Inspection
	ws   *workspace
	opts Options
}

// try inspects the log with the options so far, and reports whether it has changed them.
func (in *inspector) try(ctx context.Context) (again bool, err error) {
	in.ws.notes = nil
	p, err := planLog(ctx, in.ws, sink.Values, &in.opts)
	if p.layout == nil || errors.Is(err, reader.ErrSampled) {
		return false, err
	}
	in.describeLog(p)
	if errors.Is(err, ErrUsage) {
		return in.propose(ctx, p.layout, err)
	}
	var done *pass
	if err == nil {
		done, err = execute(ctx, in.ws, p)
	}
	if stopped, ok := errors.AsType[*FindingsError](err); ok {
		if in.choose(stopped.Findings) {
			return true, nil
		}
		in.Problem = err.Error()
		return false, nil
	}
	if err != nil {
		return false, err
	}
	found := findings(ctx, done)
	if in.choose(found) {
		done.spill.Close()
		return true, nil
	}
	for _, f := range found {
		done.header.Settings.Set(f.Flag, f.Choices[0])
	}
	in.Findings = append(in.Findings, found...)
	return false, in.count(ctx, done)
}

func (in *inspector) describeLog(p *plan) {
	in.Summary = newSummary(in.ws, p, &p.header, sink.Summary{Objects: len(p.log.Objects)})
	in.Columns = nil
	for _, f := range p.log.Fields {
		if f.Name != reader.FileColumn {
			in.Columns = append(in.Columns, Column{f.Name, f.Type.String()})
		}
	}
}

// propose answers the problem of roles that could not be bound.
func (in *inspector) propose(ctx context.Context, layout *reader.Layout, problem error) (again bool, err error) {
	if in.Proposals == nil {
		in.Proposals, err = layout.Propose(ctx, &in.opts.Settings)
		again = len(in.Proposals) > 0 && in.opts.Records == nil
	}
	if !again {
		in.Problem = problem.Error()
	}
	return again, err
}

// choose applies the first choice of one finding, and reports whether the log must be read again, after which the others may be gone.
// It skips choices that a pass makes by default, and all for records, which can be read only once.
func (in *inspector) choose(found []Finding) bool {
	for _, f := range found {
		isDefault := slices.Contains([]string{"on-truncated", "on-unfinished", "on-invalid"}, f.Flag)
		repeated := slices.ContainsFunc(in.Findings, func(earlier Finding) bool { return earlier.What == f.What })
		if isDefault || repeated || in.opts.Records != nil {
			continue
		}
		if f.Flag == "stream" { // it replaces --episode none
			in.opts.Episode = nil
		}
		in.opts.Set(f.Flag, f.Choices[0])
		in.Findings = append(in.Findings, f)
		return true
	}
	return false
}

func (in *inspector) count(ctx context.Context, done *pass) error {
	if err := checkSomeLeft(ctx, done); err != nil {
		in.Problem = err.Error()
	}
	result, err := deliver(ctx, done)
	if err != nil {
		return err
	}
	defer result.Close()
	in.Summary = result.Summary
	in.Layout, in.Order = describeLayout(done)
	return nil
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
