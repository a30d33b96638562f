package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/pipeline"
)

func (a *app) improve() *cobra.Command {
	c := &cobra.Command{
		Use:   "improve Q [-o POLICY]",
		Short: "Make a better policy from action values",
		Long: "Make a policy from a result of batch run --action. In each state, an action with too few episodes keeps its logged share,\n" +
			"and the best of the others gets the rest.",
		Example: `  batch improve q.parquet -o policy.parquet
  batch improve q.parquet --epsilon 0.1 --min-episodes 1 -o policy.parquet`,
	}
	var opts pipeline.Improvement
	a.outputFlag(c, "write the policy to this `FILE` or s3:// URL, and do not print it")
	a.formatFlag(c)
	c.Flags().Float64Var(&opts.Epsilon, "epsilon", 0, "share this `PROBABILITY` among the actions tried in each state")
	c.Flags().Int64Var(&opts.MinEpisodes, "min-episodes", pipeline.DefaultMinEpisodes, "an action with fewer than `N` episodes keeps its logged share; 1 is the plain greedy step")
	c.Flags().StringVar(&opts.Metric, "metric", "", "improve the reward of this `NAME`, where Q has several")
	return a.command(c, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		opts.Q = args[0]
		opts.Output = a.opts.Output
		opts.Resources = a.opts.Resources
		if opts.MinEpisodes == 0 { // the library would take it for the default
			opts.MinEpisodes = 1
		}
		result, err := pipeline.Improve(ctx, opts)
		if err != nil {
			return err
		}
		defer result.Close()
		var l lines
		l.add("policy", "%s%s", pipeline.Count(result.Summary.Keys, "state"), inOutput(opts.Output))
		l.addNotes(result.Summary.Notes)
		return a.finish(ctx, result.Table, result.Summary, l)
	})
}
