package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
)

func (a *app) evaluate() *cobra.Command {
	c := &cobra.Command{
		Use:   "evaluate INPUT... --policy POLICY | --target EXPR",
		Short: "Estimate what a policy would earn, from logs of another",
		Long:  "Estimate a policy's return per episode from logs of another policy, with 95% intervals.\n\n" + rolesHelp,
		Example: `  batch evaluate logs --policy policy.parquet --propensity propensity
  batch evaluate logs --policy policy.parquet --q q.parquet --gamma 0.99
  batch evaluate logs --target new_model_probability --clip 20`,
	}
	var q string
	a.optionFlags(c, spec.Evaluate)
	c.Flags().StringVar(&q, "q", "", "add the doubly robust estimate, with the action values in this `RESULT`")
	return a.command(c, cobra.ArbitraryArgs, func(ctx context.Context, _ []string) error {
		e, err := pipeline.Evaluate(ctx, a.opts, q)
		if err != nil {
			return err
		}
		return a.presentEvaluation(e)
	})
}

func (a *app) presentEvaluation(e *pipeline.Evaluation) (err error) {
	a.progress.stop()
	s := &e.Summary
	var l lines
	own := &s.Settings
	l.add("roles", "%s", spellFlags(&pipeline.Settings{Roles: own.Roles, Gamma: own.Gamma, Per: own.Per, Horizon: own.Horizon, Return: own.Return}))
	l.addCounts(&s.Summary)
	l.addUnit(s)
	switch {
	case a.json:
		err = printJSON(e)
	case s.Partial:
		l.add("result", "%s (partial: finish it with batch merge)", s.Output)
	default:
		err = writeLines(stdout{}, describeEvaluation(e))
	}
	l.addNotes(s.Notes)
	a.summarize(l)
	return err
}

func describeEvaluation(e *pipeline.Evaluation) string {
	if len(e.Groups) == 0 {
		whole := pipeline.EvaluationGroup{Episodes: e.Summary.Episodes.Counted}
		whole.Estimates = e.Estimates
		whole.EffectiveSize = e.EffectiveSize
		whole.Unsupported = e.Unsupported
		return describeEstimates(whole)
	}
	var sections []string
	for _, group := range e.Groups {
		labels := breakdown.Group{Metric: group.Labels[breakdown.Metric], By: group.Labels[breakdown.By], Segment: group.Labels[breakdown.Segment]}
		sections = append(sections, "== "+labels.Title(display.Safe)+"\n"+describeEstimates(group))
	}
	return strings.Join(sections, "\n\n")
}

func describeEstimates(e pipeline.EvaluationGroup) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	number := func(f *float64) string { return display.Number(*cmp.Or(f, new(math.NaN()))) }
	// Writes to a strings.Builder cannot fail.
	_, _ = fmt.Fprintln(table, "estimate\treturn\tstderr\tlow\thigh")
	for _, row := range e.Estimates {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.Name, number(row.Value), number(row.StdErr), number(row.Low), number(row.High))
	}
	_ = table.Flush()
	fmt.Fprintf(&text, "\neffective sample size: %.1f of %s", e.EffectiveSize, pipeline.Count(e.Episodes, "episode"))
	for _, reason := range e.Unsupported {
		fmt.Fprintf(&text, "\nThe log cannot support these estimates: %s.", reason)
	}
	return text.String()
}
