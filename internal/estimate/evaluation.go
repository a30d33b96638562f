package estimate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/interval"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// Evaluation estimates what a policy would earn per episode.
type Evaluation struct {
	// PolicyEstimates is for the first metric, over all segments.
	PolicyEstimates
	// Groups has those of each metric and segment. It is empty without named rewards and segments.
	Groups []Group `json:"groups,omitempty"`
}

// Group is the part of an evaluation for one metric and segment.
type Group struct {
	// Labels has the values of metric, by and segment, as far as those apply.
	Labels   map[string]string `json:"labels"`
	Episodes int64             `json:"episodes"`
	PolicyEstimates
}

// PolicyEstimates has the estimates of one return, and what they rest on.
type PolicyEstimates struct {
	// Estimates starts with the mean return of the logged policy.
	Estimates []Estimate `json:"estimates"`
	// EffectiveSize is the number of episodes of the target policy that the log is worth.
	EffectiveSize float64 `json:"effective_sample_size"`
	// Unsupported gives the reasons, if any, for which the log cannot support the estimates.
	Unsupported []string `json:"unsupported"`
}

// Estimate is a value and its 95% interval. A figure that is not known, or not finite, is nil.
type Estimate struct {
	Name   string   `json:"name"`
	Value  *float64 `json:"value"`
	StdErr *float64 `json:"stderr"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
}

func finite(f float64) *float64 {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil
	}
	return &f
}

func newEstimates(all *evaluator, h *sink.Header, metric string, robust bool, note func(format string, args ...any)) PolicyEstimates {
	basis := reducer.Basis{Returns: h.Range(metric), ByUnit: h.ByUnit()}
	var logged, weighted interval.Estimate
	all.Logged.Estimate(&logged, &basis)
	basis.OffPolicy = true
	all.Weighted.Estimate(&weighted, &basis)
	// The steps show wrong propensities long before the weights of whole episodes do, which vary far more.
	ratios := asWeights(&all.Ratios)
	if ratios.Excessive() {
		weighted.Weights = ratios
	}

	e := PolicyEstimates{EffectiveSize: all.Weighted.EffectiveSize(), Unsupported: unsupported(all, &weighted, ratios)}
	if len(e.Unsupported) == 0 && weighted.Weights.Lacking() {
		note("the weights average %.3g, not 1, so the intervals are widened for the episodes that the log may lack", weighted.Weights.Mean)
	}
	// All estimates of the policy rest on the same weights.
	unnormalized := func(stats *reducer.Stats) *interval.Estimate {
		estimate := new(interval.Estimate)
		stats.Estimate(estimate, &basis)
		estimate.Samples = weighted.Samples
		estimate.Weights = weighted.Weights
		estimate.Weights.Kind = interval.Unnormalized
		return estimate
	}
	e.add("logged", &logged)
	e.add("ordinary", unnormalized(&all.Ordinary))
	e.add("weighted", &weighted)
	e.add("per-decision", unnormalized(&all.PerDecision))
	e.add("weighted per-decision", &interval.Estimate{Value: all.weightedPerDecision(), StdErr: math.NaN()})
	if robust {
		e.add("doubly robust", unnormalized(&all.DoublyRobust))
	}
	return e
}

// asWeights describes stats whose values are themselves weights.
func asWeights(s *reducer.Stats) interval.Weights {
	return interval.Weights{Kind: interval.Normalized, Mean: s.Value(), StdErr: s.StdErr(), Episodes: float64(s.Episodes)}
}

func (e *PolicyEstimates) add(name string, estimate *interval.Estimate) {
	low, high := estimate.Bounds()
	e.Estimates = append(e.Estimates, Estimate{name, finite(estimate.Value), finite(estimate.StdErr), finite(low), finite(high)})
}

// unsupported says why the estimates have no intervals, or very wide ones.
func unsupported(all *evaluator, weighted *interval.Estimate, ratios interval.Weights) []string {
	const leastSamples = 30
	reasons := []string{}
	add := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	if all.Weighted.EffectiveSize() == 0 {
		add("no logged episode is one that the policy could have produced")
		return reasons
	}
	if weighted.Samples < leastSamples-1e-6 {
		add("its %s are worth only %.1f independent ones of the policy; an interval takes %d, and a steady estimate %d",
			fault.Count(all.Logged.Episodes, "episode"), weighted.Samples, interval.MinWeightedSamples, leastSamples)
	}
	unclipped := asWeights(&all.Weights)
	doubt := weighted.Doubt()
	switch {
	case ratios.Excessive():
		add("the ratio of the policy's probability to the propensity averages %.3g, not 1: the propensities are too small, or the policy's too large", ratios.Mean)
	case doubt == interval.ExcessWeight:
		add("the weights of episodes average %.3g, not 1: the propensities are too small, or the policy's too large", weighted.Weights.Mean)
	case ratios.Deficient():
		add("the ratio of the policy's probability to the propensity averages %.3g, not 1: the policy takes actions that the log never does, or seldom, or the propensities are too large", ratios.Mean)
	case unclipped.Deficient():
		add("the weights of episodes average %.3g, not 1: the episodes that matter most to the policy are too rare in the log", unclipped.Mean)
	case all.Clip != 0 && weighted.Weights.Deficient():
		add("the weights of episodes average %.3g, not 1: --clip %v has cut those that matter most to the policy", weighted.Weights.Mean, all.Clip)
	}
	if doubt == interval.NoRange {
		add("all its episodes have the return %v, which says nothing of how far others may lie", weighted.Returns.Min)
	}
	return reasons
}

// table has a row for each estimate of each group.
func (e *Evaluation) table(header *sink.Header) *sink.Table {
	labels := header.Key[:header.Labels]
	fields := append(slices.Clone(labels), column.Field{Name: "estimate", Type: column.String})
	for _, name := range []string{"value", "stderr", "low", "high"} {
		fields = append(fields, column.Field{Name: name, Type: column.Float64, Nullable: true})
	}
	groups := e.Groups
	if len(labels) == 0 {
		groups = []Group{{PolicyEstimates: e.PolicyEstimates}}
	}
	return &sink.Table{Header: header, Fields: fields, Scan: func(_ context.Context, use func([]*column.Vector) error) error {
		columns := column.New(column.Types(fields)...)
		for _, group := range groups {
			for _, row := range group.Estimates {
				for i, label := range labels {
					columns[i].AppendBytes([]byte(group.Labels[label.Name]))
				}
				row.appendTo(columns[len(labels):])
			}
		}
		return use(columns)
	}}
}

func (e Estimate) appendTo(columns []*column.Vector) {
	columns[0].AppendBytes([]byte(e.Name))
	for i, figure := range []*float64{e.Value, e.StdErr, e.Low, e.High} {
		columns[1+i].AppendFloat(*cmp.Or(figure, new(math.NaN())))
	}
}
