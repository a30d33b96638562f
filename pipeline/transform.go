package pipeline

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// transforms reports whether episodes need a reader.Transformer on their way to the estimator.
func (p *plan) transforms() bool {
	return p.layout != nil && (p.layout.Defers || len(p.layout.Labels) > 0 || !p.settings().PlainReturns())
}

// metrics returns the names of the rewards, if they have any.
func (p *plan) metrics() []string {
	if p.layout == nil || p.layout.Metrics()[0] == "" {
		return nil
	}
	return p.layout.Metrics()
}

// transform configures the reader.Transformer of a plan that needs one.
func (p *plan) transform(c *codecs) reader.Transform {
	return reader.Transform{Discounts: p.discounts, TableKey: c.tableKey, WholeEpisodes: p.header.Kind == sink.Evaluation}
}

// bindWithoutLog compiles the roles of a plan that reads only priors, if their open rows are still to be transformed.
// The header must have the union of their schemas.
func (p *plan) bindWithoutLog(ctx context.Context, ws *workspace) error {
	stored := p.header.Schema
	settings := p.header.Settings
	if stored.Inputs == nil {
		return nil
	}
	if !stored.DeferredKey { // the rows have their ratios, so the policy need not be at hand
		p.settings().Policy = ""
	}
	if !stored.Shape.HasOrder && stored.ListOrder == nil && p.mode != episode.Nightly && settings.Window == 0 {
		p.settings().Order = []string{spec.None}
	}
	p.log = reader.WithoutRows()
	if err := p.bind(ctx, ws); err != nil {
		return err
	}
	h := &p.header
	h.Settings = settings
	if !stored.DeferredKey {
		h.PolicyDigest = stored.PolicyDigest
		h.OpaqueKeys = stored.OpaqueKeys
	}
	union, err := h.Union(&stored, "this job", p.priors[0].Location)
	if err != nil {
		return err
	}
	h.Schema = union
	return p.widenKey()
}

// widenKey has the log's keys read with the types of the header, which priors may have widened.
func (p *plan) widenKey() error {
	if p.settings().IsLinear() { // it has none
		return nil
	}
	return p.layout.SetKeyTypes(column.Types(p.header.Key[p.header.Labels:]))
}
