package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// diffSummary is what --json prints.
type diffSummary struct {
	Output string `json:"output,omitempty"`
	// Changes counts all keys, whichever rows --where and --top keep.
	Changes  *compare.Counts  `json:"changes"`
	Relation compare.Relation `json:"relation"`
	Notes    []string         `json:"notes,omitempty"`
}

func (a *app) diff() *cobra.Command {
	c := &cobra.Command{
		Use:   "diff (OLD NEW | RESULT --by NAME --against SEGMENT) [-o OUT]",
		Short: "Test which values differ between results or segments",
		Long: `Print a row for each key: both values, their difference with its 95% interval, and a verdict.
The verdicts rose and fell allow for the number of keys, so noise alone rarely gives any.`,
		Example: `  batch diff last-week.parquet this-week.parquet
  batch diff last-night.parquet tonight.parquet --where "verdict == 'fell'" --format csv
  batch diff values.parquet --by arm --against control`,
	}
	var opts compare.Options
	a.outputFlag(c, "write the table as Parquet to this `FILE` or s3:// URL, and do not print it")
	a.formatFlag(c)
	compareFlags(c, &opts)
	a.rowFlags(c, "difference")
	return a.command(c, cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		if len(args) == 1 && opts.Baseline == "" && opts.Against == "" {
			return fault.Usage("diff needs two results, or one with --by and --against")
		}
		comparison, err := a.compare(ctx, opts, args)
		if err != nil {
			return err
		}
		table, err := display.Select(comparison.Table(), a.view)
		if err != nil {
			return err
		}
		s := diffSummary{Output: a.opts.Output, Changes: &comparison.Counts, Relation: comparison.Relation, Notes: comparison.Notes()}
		switch {
		case s.Output != "":
			err = sink.Save(ctx, a.opts.Store(), s.Output, table)
		case a.json: // the counts come before the table
			err = comparison.Each(ctx, func(*compare.Change) error { return nil })
		}
		if err != nil {
			return err
		}
		if err := a.printOutcome(ctx, table, s); err != nil { // this too sets the counts
			return err
		}
		var l lines
		l.addChanges(s.Changes)
		l.add("test", "%s", strings.Join(comparison.Assumptions(), "\n"))
		if s.Output != "" {
			l.add("result", "%s", s.Output)
		}
		l.addNotes(s.Notes)
		a.summarize(l)
		return nil
	})
}

// compareFlags adds the flags that diff and report share.
func compareFlags(c *cobra.Command, opts *compare.Options) {
	c.Flags().StringVar(&opts.Baseline, "baseline", "", "compare with this earlier `RESULT`, which is the same as OLD")
	pickFlags(c, &opts.Pick)
	c.Flags().StringVar(&opts.Against, "against", "", "compare each other segment of --by with this `SEGMENT`")
}

// compare opens the results of the arguments [OLD] RESULT.
func (a *app) compare(ctx context.Context, opts compare.Options, args []string) (*compare.Comparison, error) {
	opts.Result = args[len(args)-1]
	if len(args) == 2 {
		if opts.Baseline != "" {
			return nil, fault.Usage("both %s and --baseline %s name the earlier result; give one", args[0], opts.Baseline)
		}
		opts.Baseline = args[0]
	}
	return compare.Open(ctx, a.opts.Store(), opts)
}

func (l *lines) addChanges(n *compare.Counts) {
	l.add("changes", "%s", spell(", ", tally{n.Moved(), "moved by more than noise"}, tally{n.WithinNoise, "within noise"},
		tally{n.Unchanged, "unchanged"}, tally{n.NotTestable, "not testable"}, tally{n.New, "new"}, tally{n.Gone, "gone"}))
}
