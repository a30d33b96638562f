package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/pipeline"
)

// compute makes a command of one of the library's entry points.
func (a *app) compute(c *cobra.Command, entry func(context.Context, pipeline.Options) (*pipeline.Result, error)) *cobra.Command {
	a.resourceFlags(c)
	return a.command(c, cobra.ArbitraryArgs, func(ctx context.Context, _ []string) error {
		result, err := entry(ctx, a.opts)
		if err != nil {
			return err
		}
		return a.present(ctx, result, describe(&result.Summary))
	})
}

const rolesHelp = `Columns with usual names (episode_id, step, timestamp, state, reward, terminated,
truncated ...) are found without flags. An EXPR is a column or an expression;
none switches an optional role off.`

func (a *app) run() *cobra.Command {
	c := &cobra.Command{
		Use:   "run INPUT... [-o OUT]",
		Short: "Compute a table of values from logs",
		Long:  "Compute a table of values from logs whose rows are in any order.\n\n" + rolesHelp,
		Example: `  batch run logs --gamma 0.99 -o values.parquet
  batch run s3://logs/2026 --visit every --state row,col --action action -o s3://results/q.parquet
  batch run events --stream user_id --idle 30m --state page --reward "event == 'purchase'"
  batch run logs --shard 0/8 -o shards/0.parquet`,
	}
	f := c.Flags()
	a.outputFlag(c, "write the result to this `FILE` or s3:// URL, and do not print it")
	a.formatFlag(c)
	f.StringVar(&a.opts.EpisodesOut, "episodes-out", "", "also write each episode's length and return to this `FILE`")
	a.logFlags(c)
	a.choiceFlags(c, "end", "drop", "bootstrap")
	a.estimatorFlags(c)
	choice(c, &a.opts.Method, "method", "Monte Carlo (the default) or batch TD(0)", "mc", "td")
	f.BoolVar(&a.opts.Partial, "partial", false, "carry the episodes that may go on elsewhere, for batch merge")
	a.shardFlag(c, "read part `I/N` of the input, with I from 0, into a partial result")
	a.firstStepFlag(c)
	f.BoolVar(&a.opts.CarryAll, "carry-all", false, "carry every episode, so that batch merge can drop redelivered ones")
	a.noAnnexFlag(c)
	return a.compute(c, pipeline.Run)
}

func (a *app) noAnnexFlag(c *cobra.Command) {
	c.Flags().BoolVar(&a.opts.NoAnnex, "no-annex", false, "leave out what a later merge would need")
}

func (a *app) merge() *cobra.Command {
	c := &cobra.Command{
		Use:   "merge RESULT... [-o OUT]",
		Short: "Add up the results of shards or nights",
		Long: `Add up results, and finish the episodes that they carry. The table equals that of
one run over all of their inputs, or the merge stops and says why.`,
		Example: `  batch merge shards -o values.parquet
  batch merge 'nights/*.parquet' --partial -o week.parquet
  batch merge shards --shard 0/4 -o stages/0.parquet`,
	}
	f := c.Flags()
	a.outputFlag(c, "write the result to this `FILE` or s3:// URL, and do not print it")
	a.formatFlag(c)
	a.choiceFlags(c, "end", "drop")
	f.BoolVar(&a.opts.Partial, "partial", false, "keep open episodes open, for a later merge")
	a.shardFlag(c, "do stage `J/M` of the merge; then merge the M results")
	f.BoolVar(&a.opts.DistinctEpisodes, "distinct-episodes", false, "equal ids in different results are different episodes")
	a.noAnnexFlag(c)
	return a.compute(c, pipeline.Merge)
}

func (a *app) update() *cobra.Command {
	c := &cobra.Command{
		Use:   "update INPUT... -o OUT",
		Short: "Add new files to a result, night after night",
		Long: `Add to OUT the files that it has not read yet, or create it. It remembers its
settings, and carries open episodes until their end flag comes or --idle has passed.

` + rolesHelp,
		Example: `  batch update s3://logs/events -o s3://results/values.parquet --idle 30m --state page
  batch update s3://logs/events -o s3://results/values.parquet`,
	}
	a.outputFlag(c, "the result to add to, a `FILE` or s3:// URL")
	a.logFlags(c)
	a.choiceFlags(c, "end", "drop")
	choice(c, &a.opts.OnLate, "on-late", "what to do, this time, with rows of episodes already counted", "drop")
	choice(c, &a.opts.OnChanged, "on-changed", "what to do, this time, with files that changed after they were read; new reads those that only seem to have moved", "skip", "new")
	c.Flags().Var(duration(&a.opts.KeepIDs), "keep-ids", "keep the ids of counted episodes for this `DURATION` of the log's time (default 7d)")
	a.firstStepFlag(c)
	a.estimatorFlags(c)
	return a.compute(c, pipeline.Update)
}
