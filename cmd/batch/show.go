package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

func (a *app) show() *cobra.Command {
	c := &cobra.Command{
		Use:   "show RESULT",
		Short: "Print a result",
		Long:  "Print a result, with the 95% interval of each value as low and high. It prints the other files that batch writes too.",
		Example: `  batch show values.parquet --top 10 --min-episodes 30
  batch show values.parquet --where 'low > 0' --sort count --format csv
  batch show values.parquet --settings --sources`,
	}
	var settings, sources bool
	f := c.Flags()
	a.formatFlag(c)
	var pick breakdown.Pick
	pickFlags(c, &pick)
	a.rowFlags(c, "value")
	f.BoolVar(&settings, "settings", false, "print the settings and the summary instead")
	f.BoolVar(&sources, "sources", false, "print the files that were read instead")
	return a.command(c, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		result, err := sink.Open(ctx, a.opts.Store(), args[0])
		if err != nil {
			return err
		}
		if a.json {
			a.view.Format = "json"
		}
		if settings || sources {
			return a.showOrigin(ctx, result, settings, sources)
		}
		if err := pick.Apply(ctx, result); err != nil {
			return err
		}
		if err := display.Print(ctx, stdout{}, &result.Table, a.view); err != nil {
			return err
		}
		if lack := result.Header.Lack(); lack != "" && !a.quiet {
			say("note: %s", lack)
		}
		return nil
	})
}

// pickFlags adds the flags that choose rows by the leading columns of the key.
func pickFlags(c *cobra.Command, pick *breakdown.Pick) {
	f := c.Flags()
	f.StringVar(&pick.Metric, "metric", "", "keep only the reward of this `NAME`")
	f.StringVar(&pick.By, "by", "", "keep only the segments of this `NAME` in the column by; all keeps the totals")
	f.StringVar(&pick.Segment, "segment", "", "keep only this `SEGMENT`")
}

// rowFlags adds the flags that filter and sort a table.
func (a *app) rowFlags(c *cobra.Command, mainColumn string) {
	f := c.Flags()
	f.StringVar(&a.view.Sort, "sort", "", "sort by this `COLUMN`: keys upward, figures downward, unless it ends in :asc or :desc")
	f.Int64Var(&a.view.Top, "top", 0, "keep the first `N` rows, by "+mainColumn+" unless --sort is given")
	f.Int64Var(&a.view.MinEpisodes, "min-episodes", 0, "leave out rows with fewer than `N` episodes")
	f.StringVar(&a.view.Where, "where", "", "keep only the rows for which `EXPR` holds")
}

// showOrigin prints the settings of a result, the files that it read, or both.
func (a *app) showOrigin(ctx context.Context, result *sink.Result, settings, sources bool) error {
	if a.view.Format == "arrow" {
		return fault.Usage("--settings and --sources are not tables; print them with --json")
	}
	var l lines
	document := map[string]any{}
	if settings {
		h := result.Header
		document = map[string]any{"format": h.Format, "settings": h.Settings, "summary": h.Summary}
		if h.Details != nil {
			document["details"] = h.Details
		}
		l.addHeader(h)
	}
	if sources {
		blocks, err := result.Blocks(ctx)
		if err != nil {
			return err
		}
		list, err := result.Sources(ctx, blocks)
		if err != nil {
			return err
		}
		document["sources"] = list
		l.addSources(list)
	}
	if a.view.Format == "json" {
		return printJSON(document)
	}
	return writeLines(stdout{}, l.String())
}

func (l *lines) addHeader(h *sink.Header) {
	l.add("format", "%s, version %d", h.Kind, h.Format)
	l.add("settings", "%s", spellFlags(&h.Settings))
	if sink.IsResult(h.Kind) || h.Kind == sink.Annotations {
		l.addCounts(&h.Summary)
		l.addHeldOut(h.Kind, h.Details)
		l.add("result", "%s from %s", keyCount(h.Summary.Keys, h.Kind, &h.Settings), pipeline.Count(int64(h.Summary.Objects), "file"))
	}
	if lack := h.Lack(); lack != "" {
		l.add("note", "%s", lack)
	}
}

func (l *lines) addSources(sources []sink.Source) {
	for _, s := range sources {
		groups := ""
		for _, g := range s.Groups {
			groups += fmt.Sprintf(" %d-%d", g[0], g[1]-1)
		}
		l.add("source", "%s (%s, version %s, row groups%s)", display.Safe(s.Name), humanize.IBytes(uint64(s.Size)), s.Version, cmp.Or(groups, " none"))
	}
}
