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
	y := p.layout
	return y != nil && (y.Defers || len(y.Labels) > 0 || !p.settings().PlainReturns())
}

// metrics returns the names of the rewards, if they have any.
func (p *plan) metrics() []string {
	if p.layout == nil || p.layout.Metrics()[0] == "" {
		return nil
	}
	return p.layout.Metrics()
}

// transform is for a plan that transforms.
func (p *plan) transform(c *codecs) reader.Transform {
	return reader.Transform{Discounts: p.discounts, TableKey: c.tableKey, WholeEpisodes: p.header.Kind == sink.Evaluation}
}

// bindWithoutLog compiles the roles of a plan that reads only priors, if their open rows are still to be transformed.
// The header must have the union of their schemas.
func (p *plan) bindWithoutLog(ctx context.Context, ws *workspace) error {
	stored, settings := p.header.Schema, p.header.Settings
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
		h.PolicyDigest, h.OpaqueKeys = stored.PolicyDigest, stored.OpaqueKeys
	}
	var err error
	if h.Schema, err = h.Union(&stored, "this job", p.priors[0].Location); err != nil {
		return err
	}
	return p.widenKey()
}

// widenKey has the log's keys read with the types of the header, which priors may have widened.
func (p *plan) widenKey() error {
	if p.settings().IsLinear() { // it has none
		return nil
	}
	return p.layout.SetKeyTypes(column.Types(p.header.Key[p.header.Labels:]))
}
