package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/report"
	"github.com/mcbatch/mcbatch/pipeline"
)

func (a *app) report() *cobra.Command {
	c := &cobra.Command{
		Use:   "report RESULT [--baseline OLD] -o PAGE.html",
		Short: "Write a result as one HTML page",
		Long: `Write a result as one HTML page that needs no network: the best and worst states, distributions,
a heat map where the key has two numeric parts, and a table to sort and search.`,
		Example: `  batch report values.parquet -o values.html
  batch report tonight.parquet --baseline last-night.parquet -o s3://reports/tonight.html`,
	}
	var opts report.Options
	a.outputFlag(c, "write the page to this `FILE` or s3:// URL")
	c.Flags().StringVar(&opts.Baseline, "baseline", "", "show which states have moved since this `RESULT`")
	return a.command(c, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if opts.Result, opts.Output = args[0], a.opts.Output; opts.Output == "" {
			return fault.Usage("report needs --output, the page to write")
		}
		s, err := report.Write(ctx, a.opts.Store(), opts)
		if err != nil {
			return err
		}
		var l lines
		l.add("page", "%s, with %s in its table", s.Output, pipeline.Count(int64(s.Listed), "row"))
		if n := s.Changes; n != nil {
			l.add("changes", "%s", spell(", ", tally{n.Moved(), "moved by more than noise"}, tally{n.WithinNoise, "within noise"},
				tally{n.Unchanged, "unchanged"}, tally{n.NotTestable, "not testable"}, tally{n.New, "new"}, tally{n.Gone, "gone"}))
		}
		if a.summarize(l); a.json {
			return printJSON(s)
		}
		return nil
	})
}
