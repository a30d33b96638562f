package pipeline

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// bind finds the roles of the log, and records them in the header.
func (p *plan) bind(ctx context.Context, ws *workspace) (err error) {
	s := p.settings()
	p.policy, err = loadPolicy(ctx, ws, s.Policy)
	if err != nil {
		return err
	}
	if len(s.State)+len(s.Features) == 0 {
		s.State = p.policy.roles().State
	}
	needs := p.needs()
	p.layout, err = p.log.Resolve(ctx, s.Roles, needs)
	s.Roles = p.layout.Roles // inspect shows those that were found, even after an error
	if err != nil {
		return err
	}
	for _, absence := range p.layout.Absences() {
		ws.note("column %s is missing from %s, where it is null", absence.Column, Count(int64(absence.Files), "file"))
	}
	p.header.Schema = p.schema(&needs)
	if s.Window > 0 && !p.header.Timed() {
		return fault.Usage("--window needs a timestamp to go by; give one with --order")
	}
	p.discounts, err = s.Discounts(p.layout.Metrics())
	if err != nil {
		return err
	}
	if p.listing != nil && s.OnRepeat != episode.Keep {
		if err := p.layout.CheckCopies(ctx, p.listing.Entries); err != nil {
			return err
		}
	}
	return p.policy.checkUnits(&p.header)
}

// needs is what the settings, the policy and the priors ask of the log.
func (p *plan) needs() reader.Needs {
	s := p.settings()
	needs := reader.Needs{
		Pauses:          s.Idle > 0,
		Sequence:        s.Alpha > 0 || s.Timed(),
		Times:           s.Timed(),
		Clock:           p.mode == episode.Nightly || s.Window > 0,
		Unit:            s.Unit,
		RewardOnArrival: s.RewardOnArrival,
		Pairs:           p.header.Kind == sink.Evaluation && s.Policy != "",
		Recalled:        len(p.priors) > 0,
		Reserved:        sink.Reserved(),
		Features:        p.features,
		Policy:          p.policy.table,
		// A computed state or action has the name of its role, which a column of the log may have too.
		PolicyActions: p.policy.roles().Action,
	}
	if needs.Recalled {
		earlier := p.priors[0].Header
		needs.Features = earlier.Features
		needs.Members = earlier.Members
		needs.Lists = earlier.Shape.Lists
		needs.ListOrder = earlier.ListOrder
		needs.Order = earlier.Order
		needs.Inputs = slices.Concat(earlier.Inputs, p.header.Inputs)
		needs.Inferred = p.header.Inferred
	}
	return needs
}

// schema describes the rows of the layout.
func (p *plan) schema(needs *reader.Needs) spec.Schema {
	y := p.layout
	schema := spec.Schema{
		Key: slices.Concat(y.Labels, y.Key), Labels: len(y.Labels), Segments: y.Segments, ActionParts: y.ActionParts,
		OpaqueKeys: needs.Pairs, DeferredKey: y.DefersKey,
		Shape: y.Shape, ID: column.Types(y.ID), Order: y.Order, Extra: y.Extra,
		LogColumns: y.Columns(), Ticks: y.Ticks(), Members: y.Members, ListOrder: y.ListOrder, Inferred: y.Inferred,
	}
	if p.settings().IsLinear() {
		schema.Key = y.Labels
		schema.OpaqueKeys = true
		schema.Features = y.Features
	}
	if p.transforms() {
		schema.Inputs = y.Inputs()
	}
	if y.Policy != nil && (!needs.Pairs || p.annex || needs.Recalled) {
		schema.PolicyDigest = y.Policy.Digest()
	}
	return schema
}
