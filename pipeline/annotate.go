package pipeline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/annotate"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// Annotate makes a table with a row for each counted step of a log, in input order: its return, value and advantage.
// The values come from the result at opts.Values, or else from the log's other episodes.
// Without opts.Output, each scan of the table reads the log again.
func Annotate(ctx context.Context, opts Options) (*Result, error) {
	return readLog(ctx, spec.Annotate, opts, annotateLog)
}

func annotateLog(ctx context.Context, ws *workspace, opts Options) (*Result, error) {
	p, err := planAnnotation(ctx, ws, &opts)
	if err != nil {
		return nil, err
	}
	result, err := compute(ctx, ws, p)
	if err != nil || opts.Output == "" {
		return result, err
	}
	defer result.Close()
	written, err := sink.Open(ctx, ws.store, opts.Output)
	if err != nil {
		return nil, err
	}
	return &Result{Summary: result.Summary, Table: &written.Table}, nil
}

func planAnnotation(ctx context.Context, ws *workspace, opts *Options) (*plan, error) {
	p := newPlan(sink.Annotations, episode.Finish, opts)
	p.annotation = new(annotate.Job)
	ws.budget.stepCopy = annotate.StepSize
	values, err := openValues(ctx, ws, opts)
	if err != nil {
		return nil, err
	}
	if values != nil {
		p.features = values.Header.Features
		ws.opener.Earlier = values.Header.LogColumns // so that CSV and JSON take the same types
		if err := inheritSettings(p.settings(), values); err != nil {
			return nil, err
		}
	}
	if err := p.settings().Resolve(p.mode); err != nil {
		return nil, err
	}
	if err := p.settings().CheckAnnotation(); err != nil {
		return nil, err
	}
	if err := p.createOutputs(ctx, ws, opts); err != nil {
		return nil, err
	}
	if err := p.findLog(ctx, ws, opts); err != nil {
		return nil, err
	}
	if values != nil && hasNoRewards(p, opts) {
		scoreOnly(ws, p, opts, values.Header)
	}
	if err := p.bind(ctx, ws); err != nil {
		return nil, err
	}
	if values != nil {
		if err := useValues(ctx, p, opts, values); err != nil {
			return nil, err
		}
	}
	p.annotation.Copier, err = p.layout.NewCopier(opts.Copy, ws.budget.taskRows, ws.budget.window)
	if err != nil {
		return nil, err
	}
	if err := p.numberFiles(); err != nil {
		return nil, err
	}
	for _, file := range p.files {
		p.annotation.Files = append(p.annotation.Files, file.Name)
	}
	return p, nil
}

// openValues returns nil without --values.
func openValues(ctx context.Context, ws *workspace, opts *Options) (*sink.Result, error) {
	if opts.Records != nil && opts.Output == "" {
		return nil, fault.Usage("annotations of Records need an Output, as their table reads the log again")
	}
	if opts.Values == "" {
		return nil, nil
	}
	values, err := sink.Open(ctx, ws.store, opts.Values)
	if err != nil {
		return nil, err
	}
	if kind := values.Header.Kind; !sink.IsResult(kind) {
		return nil, fault.Usage("--values %s is a file of the kind %q, not a table of values or a linear fit", opts.Values, kind)
	}
	if lack := values.Header.Lack(); lack != "" {
		ws.note("in %s, %s", opts.Values, lack)
	}
	return values, nil
}

// inheritSettings fills in those that the values were computed with. Roles may differ, as another log may have other names. Returns may not.
func inheritSettings(s *Settings, values *sink.Result) error {
	stored := values.Header.Settings.For(spec.Annotate)
	if len(s.Episode)+len(s.Stream) > 0 {
		stored.Episode, stored.Stream = nil, nil
	}
	if s.IsLinear() && !stored.IsLinear() {
		return fault.Usage("%s is a table of states, so --features does not apply", values.Location)
	}
	*s = stored.Overlay(s)
	if err := s.Resolve(episode.Finish); err != nil {
		return err
	}
	returnsOf := func(s *Settings) *Settings {
		return &Settings{Gamma: s.Gamma, Horizon: s.Horizon, Per: s.Per, Return: s.Return}
	}
	if name, now, before := returnsOf(s).Difference(returnsOf(&stored)); name != "" {
		return fault.Usage("%s was computed with --%s %s, not %s, so its values are of other returns; leave the flag out", values.Location, name, before, now)
	}
	return nil
}

// hasNoRewards reports whether the user has switched the reward off, or has named none and the log lacks the stored one.
func hasNoRewards(p *plan, opts *Options) bool {
	if opts.Outcome != "" {
		return false
	}
	return opts.Reward == spec.None || opts.Reward == "" && p.log.LacksRewards(&p.settings().Roles)
}

// scoreOnly plans for a log without rewards. How its episodes ended then makes no difference.
func scoreOnly(ws *workspace, p *plan, opts *Options, stored *sink.Header) {
	s := p.settings()
	s.Reward = stored.Settings.Reward
	s.Roles = p.log.WithoutRewards(s.Roles, stored.Shape.Lists)
	s.OnTruncated = cmp.Or(opts.OnTruncated, episode.End)
	s.OnUnfinished = cmp.Or(opts.OnUnfinished, episode.End)
	p.annotation.Rewardless = true
	ws.note("the log is read without rewards, so reward, return and advantage are null")
}

// useValues checks that the values go with the log, and has its keys read in types that hold theirs too.
func useValues(ctx context.Context, p *plan, opts *Options, values *sink.Result) (err error) {
	h, stored := &p.header, values.Header
	own, theirs := column.Names(h.Key), column.Names(stored.Key)
	renamed := len(opts.State)+len(opts.Action) > 0 && len(own) == len(theirs) && h.ActionParts == stored.ActionParts && h.Labels == stored.Labels
	if !slices.Equal(own, theirs) && !renamed {
		return fault.Usage("%s is keyed by %s, and the log by %s; give --state the same parts, in the same order", values.Location, strings.Join(theirs, ", "), strings.Join(own, ", "))
	}
	if stored.Kind == sink.Linear {
		if err := spec.CheckFeatures(h.Features, stored.Features, "the log", values.Location); err != nil {
			return err
		}
		if err := h.CheckTicks(&stored.Schema, "the log", values.Location); err != nil {
			return err
		}
		p.annotation.Model, err = estimate.ReadLinearModel(ctx, values)
		return err
	}
	for i, f := range h.Key {
		other := stored.Key[i].Type
		wide, fits := column.Widen(f.Type, other)
		if !fits || column.DifferInWidth(f.Type, other) {
			return fault.Usage("%s is %v in %s and %v in the log, so equal states would not match; give them one type", f.Name, other, values.Location, f.Type)
		}
		h.Key[i].Type = wide
	}
	p.annotation.Table = values
	if err := h.CheckTicks(&stored.Schema, "the log", values.Location); err != nil {
		return err
	}
	return p.widenKey()
}
