package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/simulate"
	"github.com/mcbatch/mcbatch/pipeline"
)

func (a *app) simulate() *cobra.Command {
	c := &cobra.Command{
		Use:   "simulate ENV -o DIR",
		Short: "Write a log of random-walk, gridworld or blackjack",
		Long: `Write a log of one of Sutton and Barto's problems: random-walk, gridworld or blackjack.
The policy is uniform, but blackjack's sticks on 20 and 21. Each seed has its own episode ids
and its own file, which a second simulation with that seed replaces.`,
		Example: `  batch simulate blackjack --episodes 500000 -o logs
  batch simulate gridworld --policy policy.parquet --exploring-starts --seed 2 -o s3://logs/gridworld`,
		ValidArgs: simulate.Names(),
	}
	var opts simulate.Options
	f := c.Flags()
	a.outputFlag(c, "write to this `FOLDER`, local or s3://")
	f.Int64Var(&opts.Episodes, "episodes", 100_000, "play `N` episodes")
	f.Int64Var(&opts.Seed, "seed", 0, "the random seed, a `NUMBER`")
	f.StringVar(&opts.Policy, "policy", "", "follow the policy in this Parquet `FILE`, or "+simulate.Random)
	f.BoolVar(&opts.ExploringStarts, "exploring-starts", false, "start from any state, with any action")
	f.IntVar(&opts.MaxSteps, "max-steps", 1000, "truncate an episode after `N` steps")
	return a.command(c, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		opts.Environment = args[0]
		opts.Dir = a.opts.Output
		if opts.Dir == "" {
			return fault.Usage("simulate needs --output, the folder to write to")
		}
		s, err := simulate.Run(ctx, a.opts.Store(), opts)
		if err != nil {
			return err
		}
		var l lines
		l.add("log", "%s in %s", spell(", ", tally{s.Episodes, "episodes"}, tally{s.Truncated, "of them truncated"}, tally{s.Rows, "rows"}), s.Output)
		if s.Uncovered > 0 {
			l.add("note", "the policy lacks %s, where the usual policy was followed", pipeline.Count(s.Uncovered, "state"))
		}
		return a.finish(ctx, nil, s, l)
	})
}
