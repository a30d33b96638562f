package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// Evaluation estimates what a policy would earn per episode.
type Evaluation struct {
	// Estimates starts with the mean return of the logged policy.
	Estimates []Estimate `json:"estimates"`
	// EffectiveSize is the number of episodes of the target policy that the log is worth.
	EffectiveSize float64 `json:"effective_sample_size"`
	// Unsupported gives the reasons, if any, for which the log cannot support the estimates.
	Unsupported []string `json:"unsupported"`
	Summary     Summary  `json:"summary"`
}

// Estimate is a value and its 95% interval. A figure that is not known, or not finite, is nil.
type Estimate struct {
	Name   string   `json:"name"`
	Value  *float64 `json:"value"`
	StdErr *float64 `json:"stderr"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
}

// Evaluate estimates the return of opts.Policy from a log of another policy.
// If q names a result of action values, it adds the doubly robust estimate.
func Evaluate(ctx context.Context, opts Options, q string) (*Evaluation, error) {
	j, ctx, err := newJob(ctx, opts, episode.Finish)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if err := cmp.Or(
		rule(opts.Policy == "", "evaluate needs --policy"),
		rule(opts.Output != "" || opts.EpisodesOut != "" || opts.Partial || opts.Shard.Count > 0, "evaluate writes no file, and needs the whole log"),
	); err != nil {
		return nil, err
	}
	var guess *estimate.Baselines
	j.evaluator = func() *estimate.Evaluator { return &estimate.Evaluator{Gamma: *j.header.Settings.Gamma, Guess: guess} }
	if err = j.prepareLog(ctx); err == nil && q != "" {
		guess, err = j.baselines(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	p, err := j.execute(ctx)
	if err != nil {
		return nil, err
	}
	defer p.spill.Close()
	all := p.workers[0].evaluator
	for _, w := range p.workers[1:] {
		all.Merge(w.evaluator)
	}
	evaluation := newEvaluation(all)
	p.addNotes()
	evaluation.Summary = j.summary(p.summarize())
	return evaluation, nil
}

func newEvaluation(all *estimate.Evaluator) *Evaluation {
	e := &Evaluation{EffectiveSize: all.Weighted.EffectiveSize(), Unsupported: unsupported(all)}
	finite := func(f float64) *float64 {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return nil
		}
		return &f
	}
	add := func(name string, value, stdErr, episodes float64) {
		margin := reducer.Margin(stdErr, episodes)
		e.Estimates = append(e.Estimates, Estimate{name, finite(value), finite(stdErr), finite(value - margin), finite(value + margin)})
	}
	mean := func(name string, s *reducer.Stats) { add(name, s.Value(), s.StdErr(), e.EffectiveSize) }
	add("logged", all.Logged.Value(), all.Logged.StdErr(), float64(all.Logged.Episodes))
	mean("ordinary", &all.Ordinary)
	mean("weighted", &all.Weighted)
	mean("per-decision", &all.PerDecision)
	add("weighted per-decision", all.WeightedPerDecision(), math.NaN(), 0)
	if all.Guess != nil {
		mean("doubly robust", &all.DoublyRobust)
	}
	return e
}

// unsupported checks what must hold of the weights when the log covers the policy: they average one.
func unsupported(all *estimate.Evaluator) []string {
	const leastEpisodes, sigmas, slack = 30, 4, 0.01
	reasons := []string{}
	if size := all.Weighted.EffectiveSize(); size == 0 {
		return append(reasons, "no logged episode is one that the policy could have produced")
	} else if size < leastEpisodes {
		reasons = append(reasons, fmt.Sprintf("its %s are worth only %.1f of the policy's, and an interval needs %d", Count(all.Logged.Episodes, "episode"), size, leastEpisodes))
	}
	if ratio := all.Ratios.Value(); math.Abs(ratio-1) > max(sigmas*all.Ratios.StdErr(), slack) {
		return append(reasons, fmt.Sprintf("the ratio of the policy's probability to the propensity averages %.3g, not 1: the policy takes actions that the log never does, or the propensities are wrong", ratio))
	}
	if weight := all.Weights.Value(); math.Abs(weight-1) > max(sigmas*all.Weights.StdErr(), slack) {
		reasons = append(reasons, fmt.Sprintf("the weights of episodes average %.3g, not 1: the episodes that matter most to the policy are too rare in the log", weight))
	}
	return reasons
}

// baselines reads action values. One that is missing counts as zero, which costs variance but adds no bias.
func (j *job) baselines(ctx context.Context, location string) (*estimate.Baselines, error) {
	result, err := sink.OpenValues(ctx, j.store, location)
	if err != nil {
		return nil, err
	}
	h, types := &j.header, column.Types(j.header.Key)
	fits := result.Header.ActionParts == h.ActionParts && len(result.Header.Key) == len(h.Key)
	for i := 0; fits && i < len(types); i++ {
		own, theirs := types[i], result.Header.Key[i].Type
		if column.DifferInWidth(own, theirs) {
			return nil, fault.Usage("%s is %v in --q %s and %v in the log, where the same numbers are not equal; give them one type", h.Key[i].Name, theirs, location, own)
		}
		types[i], fits = column.Widen(own, theirs)
	}
	if !fits || !slices.Equal(column.Names(result.Header.Key)[:len(types)-h.ActionParts], column.Names(h.Key)[:len(types)-h.ActionParts]) {
		return nil, fault.Usage("--q %s is keyed by %s; it must hold action values keyed by %s, from batch run --action", location,
			strings.Join(column.Names(result.Header.Key), ", "), strings.Join(column.Names(h.Key), ", "))
	}
	if err := cmp.Or(result.CheckKeyUnits(h, "the log"), j.layout.SetKeyTypes(types)); err != nil {
		return nil, err
	}
	j.codec = j.layout.Codec
	target := j.layout.Policy
	b := &estimate.Baselines{Q: make([]float64, target.Entries()), V: make([]float64, target.States())}
	finder := policy.Finder{Policy: target}
	var rows []int32
	return b, result.ScanKeyed(ctx, types, func(key, rest []*column.Vector) error {
		rows = column.Sequence(rows, 0, key[0].Len())
		pairs, probabilities := finder.Find(key, rows)
		for i, pair := range pairs {
			if q := rest[sink.Value].FloatOrNaN(i); probabilities[i] > 0 && math.Abs(q) <= math.MaxFloat64 {
				b.Q[pair.Entry()] = q
				b.V[pair.State()] += probabilities[i] * q
			}
		}
		return nil
	})
}
