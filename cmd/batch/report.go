package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/report"
	"github.com/mcbatch/mcbatch/pipeline"
)

func (a *app) report() *cobra.Command {
	c := &cobra.Command{
		Use:   "report [OLD] RESULT -o PAGE.html",
		Short: "Write a result as one HTML page",
		Long: `Write a result as one HTML page that needs no network: the best and worst states, distributions,
a heat map where the key has two numeric parts, and a table to sort and search.
It makes the comparisons of batch diff, with the same arguments.`,
		Example: `  batch report values.parquet -o values.html
  batch report tonight.parquet --baseline last-night.parquet -o s3://reports/tonight.html
  batch report values.parquet --by arm --against control -o test.html`,
	}
	var opts compare.Options
	a.outputFlag(c, "write the page to this `FILE` or s3:// URL")
	compareFlags(c, &opts)
	return a.command(c, cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		if a.opts.Output == "" {
			return fault.Usage("report needs --output, the page to write")
		}
		comparison, err := a.compare(ctx, opts, args)
		if err != nil {
			return err
		}
		s, err := report.Write(ctx, a.opts.Store(), comparison, a.opts.Output)
		if err != nil {
			return err
		}
		var l lines
		l.add("page", "%s, with %s in its table", s.Output, pipeline.Count(int64(s.Listed), "row"))
		if s.Changes != nil {
			l.addChanges(s.Changes)
		}
		return a.finish(ctx, nil, s, l)
	})
}
