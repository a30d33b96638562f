package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
)

// compute makes a command of one of the library's entry points.
func (a *app) compute(c *cobra.Command, command spec.Command, entry func(context.Context, pipeline.Options) (*pipeline.Result, error)) *cobra.Command {
	a.optionFlags(c, command)
	return a.command(c, cobra.ArbitraryArgs, func(ctx context.Context, _ []string) error {
		result, err := entry(ctx, a.opts)
		if err != nil {
			return err
		}
		defer result.Close()
		evaluation, err := result.Evaluation()
		if err == nil { // a merge of evaluations
			return a.presentEvaluation(evaluation)
		}
		return a.finish(ctx, result.Table, result.Summary, describe(&result.Summary))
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
	a.formatFlag(c)
	return a.compute(c, spec.Run, pipeline.Run)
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
	a.formatFlag(c)
	return a.compute(c, spec.Merge, pipeline.Merge)
}

func (a *app) update() *cobra.Command {
	c := &cobra.Command{
		Use:   "update INPUT... -o OUT",
		Short: "Bring a result up to date with its log, night after night",
		Long: `Bring OUT up to date with the log, or create it. It remembers its settings, adds new
rows, and recomputes the days that late rows and changed files touch. It carries open
episodes until their end flag comes or --idle has passed.

` + rolesHelp,
		Example: `  batch update s3://logs/events -o s3://results/values.parquet --idle 30m --state page
  batch update s3://logs/events -o s3://results/values.parquet`,
	}
	return a.compute(c, spec.Update, pipeline.Update)
}

func (a *app) annotate() *cobra.Command {
	c := &cobra.Command{
		Use:   "annotate INPUT... [-o OUT]",
		Short: "Give each step of a log its return, value and advantage",
		Long: `Write a row for each counted step, in input order, with its return, value and
advantage. The value is that of the step's state in the log's other episodes,
or comes from the table or the linear fit that --values names.

` + rolesHelp,
		Example: `  batch annotate logs --gamma 0.99 --copy action -o steps.parquet
  batch annotate rollouts --state prompt_id --outcome score -o advantages.parquet
  batch annotate new-logs --values values.parquet --lambda 0.95 -o scored.parquet`,
	}
	a.formatFlag(c)
	return a.compute(c, spec.Annotate, pipeline.Annotate)
}
