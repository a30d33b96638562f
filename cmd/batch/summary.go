package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/pipeline"
	"github.com/mcbatch/mcbatch/sink"
)

// lines is a summary: lines of text, each with a label in a column of its own.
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

// spell joins counts and their names. Of those that are zero, it keeps only the first.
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
	r := &s.Rows
	e := &s.Episodes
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

// keyCount spells the rows of a table by what they are.
func keyCount(keys int64, kind string, s *pipeline.Settings) string {
	unit := "state"
	switch {
	case kind == sink.Annotations:
		unit = "annotated step"
	case s.IsLinear():
		unit = "weight"
	case len(s.Action) > 0:
		unit = "state-action pair"
	}
	return pipeline.Count(keys, unit)
}

func inOutput(output string) string {
	if output == "" {
		return ""
	}
	return " in " + output
}

// spellFlags gives settings as a shell would take them.
func spellFlags(s *pipeline.Settings) string {
	var words []string
	for _, flag := range s.Flags() {
		if len(flag.Values) == 0 {
			words = append(words, "--"+flag.Name)
		}
		for _, value := range flag.Values {
			words = append(words, "--"+flag.Name, quote(value))
		}
	}
	return strings.Join(words, " ")
}

// quote quotes a word for a shell. Where double quotes are safe, they keep an expression such as event == 'purchase' readable.
func quote(word string) string {
	if strings.Contains(word, "'") && !strings.ContainsAny(word, "\"$`\\!") {
		return `"` + word + `"`
	}
	return shellescape.Quote(word)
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
	result := keyCount(s.Keys, s.Kind, &s.Settings) + " from "
	if s.Total == nil {
		result += pipeline.Count(int64(s.Objects), "file")
	} else {
		result += fmt.Sprintf("%s and %s in all", pipeline.Count(int64(s.Total.Objects), "file"), pipeline.Count(s.Total.Episodes.Counted, "episode"))
	}
	result += inOutput(s.Output)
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

// describeMethod says how the values of a result were estimated.
func describeMethod(s *pipeline.Summary) string {
	if s.Kind != sink.Annotations {
		return s.Settings.Estimator()
	}
	method := s.Settings.Estimator() + ", with each step's own episode left out"
	if s.Settings.Values != "" {
		method = "the values of " + display.Safe(s.Settings.Values)
	}
	if s.Settings.Lambda != nil {
		method += fmt.Sprint("; generalised advantages, lambda ", *s.Settings.Lambda)
	}
	return method
}

// addHeldOut adds the held-out errors of a linear fit.
func (l *lines) addHeldOut(kind string, details json.RawMessage) {
	const most = 10
	var fit estimate.LinearDetails
	if kind != sink.Linear || json.Unmarshal(details, &fit) != nil {
		return
	}
	for _, e := range fit.HeldOut[:min(len(fit.HeldOut), most)] {
		labels := ""
		if len(e.Labels) > 0 {
			labels = display.Safe(strings.TrimSpace(strings.Join(e.Labels, " "))) + ": "
		}
		l.add("held out", "%smean squared error %.4g, and %.4g for a constant, on %s", labels, e.Error, e.Constant, pipeline.Count(e.Steps, "step"))
	}
	if rest := len(fit.HeldOut) - most; rest > 0 {
		l.add("held out", "and %d more, which --json gives", rest)
	}
}

func (l *lines) addUnit(s *pipeline.Summary) {
	if s.ByUnit {
		l.add("unit", "%s, and not the episode, is the sample for stderr and the intervals", cmp.Or(s.Settings.Unit, strings.Join(s.Settings.Stream, ",")))
	}
}
