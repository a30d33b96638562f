package estimate

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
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
}

// Estimate is a value and its 95% interval. A figure that is not known, or not finite, is nil.
type Estimate struct {
	Name   string   `json:"name"`
	Value  *float64 `json:"value"`
	StdErr *float64 `json:"stderr"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
}

func newEvaluation(all *Evaluator) *Evaluation {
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
func unsupported(all *Evaluator) []string {
	const leastEpisodes, sigmas, slack = 30, 4, 0.01
	reasons := []string{}
	if size := all.Weighted.EffectiveSize(); size == 0 {
		return append(reasons, "no logged episode is one that the policy could have produced")
	} else if size < leastEpisodes {
		reasons = append(reasons, fmt.Sprintf("its %s are worth only %.1f of the policy's, and an interval needs %d", fault.Count(all.Logged.Episodes, "episode"), size, leastEpisodes))
	}
	if ratio := all.Ratios.Value(); math.Abs(ratio-1) > max(sigmas*all.Ratios.StdErr(), slack) {
		return append(reasons, fmt.Sprintf("the ratio of the policy's probability to the propensity averages %.3g, not 1: the policy takes actions that the log never does, or the propensities are wrong", ratio))
	}
	if weight := all.Weights.Value(); math.Abs(weight-1) > max(sigmas*all.Weights.StdErr(), slack) {
		reasons = append(reasons, fmt.Sprintf("the weights of episodes average %.3g, not 1: the episodes that matter most to the policy are too rare in the log", weight))
	}
	return reasons
}

// table has a row for each estimate.
func (e *Evaluation) table(header *sink.Header) *sink.Table {
	fields := []column.Field{{Name: "estimate", Type: column.String}}
	for _, name := range []string{"value", "stderr", "low", "high"} {
		fields = append(fields, column.Field{Name: name, Type: column.Float64, Nullable: true})
	}
	return &sink.Table{Header: header, Fields: fields, Scan: func(_ context.Context, use func([]*column.Vector) error) error {
		columns := column.New(column.Types(fields)...)
		for _, row := range e.Estimates {
			columns[0].AppendBytes([]byte(row.Name))
			for i, figure := range []*float64{row.Value, row.StdErr, row.Low, row.High} {
				columns[1+i].AppendFloat(*cmp.Or(figure, new(math.NaN())))
			}
		}
		return use(columns)
	}}
}
