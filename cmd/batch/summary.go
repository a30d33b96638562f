package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

// lines is labelled lines of text.
type lines []string

func (l *lines) add(label, format string, args ...any) {
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n"+strings.Repeat(" ", 10))
	*l = append(*l, fmt.Sprintf("%-10s%s", label, text))
}

func (l lines) String() string { return strings.Join(l, "\n") }

type tally struct {
	count int64
	name  string
}

// spell leaves out the tallies after the first that are zero.
func spell(separator string, tallies ...tally) string {
	var parts []string
	for i, t := range tallies {
		if i == 0 || t.count != 0 {
			parts = append(parts, humanize.Comma(t.count)+" "+t.name)
		}
	}
	return strings.Join(parts, separator)
}

func (l *lines) addCounts(s *sink.Summary) {
	r, e := &s.Rows, &s.Episodes
	l.add("rows", "%s = %s", spell(" + ", tally{r.Read, "read"}, tally{r.CarriedIn, "carried in"}),
		spell(" + ", tally{r.Counted, "counted"}, tally{r.CarriedOut, "carried out"}, tally{r.Repeated, "repeated"}, tally{r.Filtered, "filtered"}, tally{r.Dropped, "dropped"}))
	if s.FilteredReward != 0 {
		l.add("filtered", "--where removed a reward of %.6g in all", s.FilteredReward)
	}
	if r.Tied > 0 {
		l.add("ties", "%s with the order of the one before, placed by input order", pipeline.Count(r.Tied, "row"))
	}
	if r.AsLogged > 0 {
		l.add("policy", "%s in states that the policy lacks, where it acts as logged", pipeline.Count(r.AsLogged, "step"))
	}
	episodes := spell(", ", tally{e.Counted, "counted"}, tally{e.Filtered, "filtered"}, tally{e.Dropped, "dropped"}, tally{e.Truncated, "truncated"}, tally{e.Unfinished, "unfinished"}, tally{e.Invalid, "invalid"})
	if e.Counted > 0 {
		episodes += fmt.Sprintf("; mean return %.6g, mean length %.4g", s.Returns.Mean, s.Lengths.Mean)
	}
	l.add("episodes", "%s", episodes)
}

func (l *lines) addNotes(notes []string) {
	for _, note := range notes {
		l.add("note", "%s", note)
	}
}

func keyCount(s *pipeline.Summary) string {
	if s.Kind == sink.Annotations {
		return pipeline.Count(s.Keys, "annotated step")
	}
	if s.Settings.IsLinear() {
		return pipeline.Count(s.Keys, "weight")
	}
	if len(s.Settings.Action) > 0 {
		return pipeline.Count(s.Keys, "state-action pair")
	}
	return pipeline.Count(s.Keys, "state")
}

// spellFlags gives settings as a shell would take them.
func spellFlags(s *pipeline.Settings) string {
	var words []string
	for _, flag := range s.Flags() {
		if len(flag.Values) == 0 {
			words = append(words, "--"+flag.Name)
		}
		for _, value := range flag.Values {
			words = append(words, "--"+flag.Name, value)
		}
	}
	return shellescape.QuoteCommand(words)
}

func describe(s *pipeline.Summary) (l lines) {
	if s.UpToDate {
		l.add("result", "%s is up to date: there is nothing new to read", s.Output)
		l.addUpdate(s)
		l.addNotes(s.Notes)
		return l
	}
	if s.DryRun {
		l.addUpdate(s)
		l.add("result", "this was a dry run, so %s is as it was", s.Output)
		return l
	}
	l.add("method", "%s", describeMethod(s))
	l.add("roles", "%s", spellFlags(&pipeline.Settings{Roles: s.Settings.Roles}))
	l.addUpdate(s)
	l.addCounts(&s.Summary)
	l.addUnit(s)
	l.addHeldOut(s.Kind, s.Details)
	result := keyCount(s) + " from " + pipeline.Count(int64(s.Objects), "file")
	if s.Total != nil {
		result = fmt.Sprintf("%s from %s and %s in all", keyCount(s), pipeline.Count(int64(s.Total.Objects), "file"), pipeline.Count(s.Total.Episodes.Counted, "episode"))
	}
	if s.Output != "" {
		result += " in " + s.Output
	}
	if s.Partial && s.Total == nil {
		result += " (partial: finish it with batch merge)"
	}
	l.add("result", "%s", result)
	cost := fmt.Sprintf("%.2f s, %s read", s.Seconds, humanize.IBytes(uint64(s.BytesRead)))
	if s.BytesSpilled > 0 {
		cost += ", " + humanize.IBytes(uint64(s.BytesSpilled)) + " spilled"
	}
	l.add("took", "%s", cost)
	l.addNotes(s.Notes)
	return l
}

// present prints a result that has no output, and then the summary.
func (a *app) present(ctx context.Context, result *pipeline.Result, summary lines) error {
	defer result.Close()
	a.progress.stop()
	if err := a.emit(ctx, result.Table, result.Summary); err != nil {
		return err
	}
	a.summarize(summary)
	return nil
}

// emit writes to stdout: the table unless it has gone to an output, and with --json the summary.
func (a *app) emit(ctx context.Context, table *sink.Table, summary any) error {
	switch {
	case a.opts.Output != "" && a.json:
		return printJSON(summary)
	case a.opts.Output != "":
		return nil
	case !a.json:
		return display.Print(ctx, stdout{}, table, display.Options{Format: a.view.Format, Terminal: a.view.Terminal})
	}
	// The table goes inside the summary, so that the output stays one document.
	opening := bytes.TrimSuffix(display.JSON(summary, "  "), []byte("\n}"))
	if _, err := fmt.Fprintf(stdout{}, "%s,\n  \"table\": ", opening); err != nil {
		return err
	}
	if err := display.Print(ctx, stdout{}, table, display.Options{Format: "json"}); err != nil {
		return err
	}
	return writeLines(stdout{}, "}")
}

func (a *app) summarize(summary lines) {
	a.progress.stop()
	if !a.quiet {
		say("%s", summary)
	}
}
