package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/overlap"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

// Evaluation estimates what a policy would earn per episode. All but Groups is for the first metric, over all segments.
type Evaluation struct {
	// Estimates starts with the mean return of the logged policy.
	Estimates []Estimate `json:"estimates"`
	// EffectiveSize is the number of episodes of the target policy that the log is worth.
	EffectiveSize float64 `json:"effective_sample_size"`
	// Unsupported gives the reasons, if any, for which the log cannot support the estimates.
	Unsupported []string `json:"unsupported"`
	// Groups has the same for each metric and segment. It is empty without named rewards and By.
	Groups  []EvaluationGroup `json:"groups,omitempty"`
	Summary Summary           `json:"summary"`
}

// EvaluationGroup has the Labels, Episodes, Estimates, EffectiveSize and Unsupported of one metric and segment.
type EvaluationGroup = estimate.Group

// Estimate is a value and its 95% interval. A figure that is not known, or not finite, is nil.
type Estimate = estimate.Estimate

// Evaluate estimates the return of opts.Policy or opts.Target from a log of another policy.
// If q names a result of action values, it adds the doubly robust estimate.
func Evaluate(ctx context.Context, opts Options, q string) (*Evaluation, error) {
	return readLog(ctx, spec.Evaluate, opts, func(ctx context.Context, ws *workspace, opts Options) (*Evaluation, error) {
		return evaluate(ctx, ws, opts, q)
	})
}

func evaluate(ctx context.Context, ws *workspace, opts Options, q string) (*Evaluation, error) {
	if !opts.OffPolicy() {
		return nil, fault.Usage("evaluate needs --policy or --target")
	}
	if q != "" && opts.Policy == "" {
		return nil, fault.Usage("--q needs --policy, for the probabilities of the actions that were not taken")
	}
	p, err := planLog(ctx, ws, sink.Evaluation, &opts)
	if err != nil {
		return nil, err
	}
	p.header.MadeFrom = map[string]overlap.Sample{}
	if own := p.policy.own; own != nil {
		p.header.MadeFrom["policy"] = own.Header.Sample
	}
	if q != "" {
		p.baselines, err = readBaselines(ctx, ws, p, q)
		if err != nil {
			return nil, err
		}
	}
	result, err := compute(ctx, ws, p)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	return result.Evaluation()
}

// Evaluation returns the estimates in a result of Evaluate, or in a merge of such results.
func (r *Result) Evaluation() (*Evaluation, error) {
	if r.Table == nil {
		return nil, fault.Usage("the result has no table, so it is not an evaluation")
	}
	if kind := r.Table.Header.Kind; kind != sink.Evaluation {
		return nil, fault.Usage("the result is of the kind %q, not an evaluation", kind)
	}
	e := &Evaluation{Summary: r.Summary}
	e.Summary.Details = nil
	return e, json.Unmarshal(r.Summary.Details, e)
}

// sharedBaselines returns the baselines with which all priors were computed, or nil if they had none.
func sharedBaselines(ctx context.Context, priors []*ledger.Prior) (shared *estimate.Baselines, err error) {
	var digest string
	for i, prior := range priors {
		shared, err = estimate.StoredBaselines(ctx, prior.Result)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			digest = shared.Digest()
		} else if shared.Digest() != digest {
			return nil, fault.Data("%s and %s were computed with different --q, so they cannot be added up", priors[0].Location, prior.Location)
		}
	}
	return shared, nil
}

// readBaselines reads action values. One that is missing counts as zero, which costs variance but adds no bias.
func readBaselines(ctx context.Context, ws *workspace, p *plan, location string) (*estimate.Baselines, error) {
	result, err := sink.OpenValues(ctx, ws.store, location)
	if err != nil {
		return nil, err
	}
	p.header.MadeFrom["q"] = result.Header.Sample
	types, err := commonKeyTypes(&p.header, result)
	if err != nil {
		return nil, err
	}
	if err := result.CheckKeyUnits(&p.header, "the log"); err != nil {
		return nil, err
	}
	if err := p.layout.SetKeyTypes(types); err != nil {
		return nil, err
	}
	metrics, err := matchMetrics(ctx, result, p.layout.Metrics())
	if err != nil {
		return nil, err
	}
	b := new(estimate.Baselines)
	for _, metric := range metrics {
		baseline, err := readBaseline(ctx, result, metric, types, p.layout.Policy)
		if err != nil {
			return nil, err
		}
		b.ByMetric = append(b.ByMetric, baseline)
	}
	return b, nil
}

// commonKeyTypes returns the types that hold the states and actions of both a log and action values.
func commonKeyTypes(log *sink.Header, q *sink.Result) ([]column.Type, error) {
	own, theirs := log.Key[log.Labels:], q.Header.Key[q.Header.Labels:]
	mismatch := fault.Usage("--q %s is keyed by %s; it must hold action values keyed by %s, from batch run --action", q.Location,
		strings.Join(column.Names(theirs), ", "), strings.Join(column.Names(own), ", "))
	if q.Header.ActionParts != log.ActionParts || len(theirs) != len(own) {
		return nil, mismatch
	}
	var types []column.Type
	for i, f := range own {
		if column.DifferInWidth(f.Type, theirs[i].Type) {
			return nil, fault.Usage("%s is %v in --q %s and %v in the log, where the same numbers are not equal; give them one type", f.Name, theirs[i].Type, q.Location, f.Type)
		}
		wide, fits := column.Widen(f.Type, theirs[i].Type)
		isState := i < len(own)-log.ActionParts
		if !fits || isState && f.Name != theirs[i].Name {
			return nil, mismatch
		}
		types = append(types, wide)
	}
	return types, nil
}

// matchMetrics returns the metric of q that serves each reward. One reward goes with one metric, whatever their names.
func matchMetrics(ctx context.Context, q *sink.Result, rewards []string) ([]string, error) {
	metrics, err := listMetrics(ctx, q)
	if err != nil {
		return nil, err
	}
	if !q.Header.HasMetric() {
		metrics = []string{""}
	}
	if len(rewards) == 1 && len(metrics) == 1 {
		return metrics, nil
	}
	if slices.ContainsFunc(rewards, func(name string) bool { return !slices.Contains(metrics, name) }) {
		return nil, fault.Usage("--q %s must have a metric with the name of each reward; give the same --reward NAME=EXPR to batch run and to batch evaluate", q.Location)
	}
	return rewards, nil
}

// readBaseline reads the action values of one metric, over all segments, with their keys in those types.
func readBaseline(ctx context.Context, q *sink.Result, metric string, types []column.Type, target *policy.Policy) (*estimate.Baseline, error) {
	wanted, err := chooseLabels(ctx, q, metric)
	if err != nil {
		return nil, err
	}
	baseline := &estimate.Baseline{Q: make([]float64, target.Entries()), V: make([]float64, target.States())}
	finder := policy.Finder{Policy: target}
	labels := q.Header.Labels
	var rows []int32
	var own []byte
	return baseline, q.ScanKeyed(ctx, append(column.Types(q.Header.Key[:labels]), types...), func(key, rest []*column.Vector) error {
		rows = column.Sequence(rows, 0, key[0].Len())
		pairs, probabilities := finder.Find(key[labels:], rows)
		for i, pair := range pairs {
			own = column.AppendRowKey(own[:0], key[:labels], i)
			value := rest[sink.Value].FloatOrNaN(i)
			if bytes.Equal(own, wanted) && probabilities[i] > 0 && math.Abs(value) <= math.MaxFloat64 {
				baseline.Q[pair.Entry()] = value
				baseline.V[pair.State()] += probabilities[i] * value
			}
		}
		return nil
	})
}
