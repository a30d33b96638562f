package reader

import (
	"slices"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// BinnedState returns the state with each part of floats put in bins, or "" if there is none that is not binned yet.
func (y *Layout) BinnedState() string {
	c := y.newCompiler(y.stepView())
	var parts []string
	binned := false
	for _, term := range c.terms("state", y.Roles.State) {
		part := c.argument(term.Source)
		f := c.formula("state", term.Source)
		if f != nil && f.Type.Kind == column.Float && !strings.HasPrefix(part, "bin(") {
			part = "bin(" + part + ", 0.1)"
			binned = true
		}
		parts = append(parts, part)
	}
	if !binned {
		return ""
	}
	return strings.Join(parts, ",")
}

// PlainReward returns the reward as an operand if it is a column, with or without a default of 0, and else "".
// An expression can also be null because it fails on a value, which a default would hide.
func (y *Layout) PlainReward() string {
	for _, f := range y.log.Fields {
		operand := formula.QuoteColumn(f.Name)
		if slices.Contains([]string{f.Name, operand + " ?? 0"}, y.Roles.Reward) {
			return operand
		}
	}
	return ""
}

// DefaultedRewards returns the named rewards with a default of 0 for each that is a column, or "" if none is.
func (y *Layout) DefaultedRewards() string {
	var terms []string
	changed := false
	for _, metric := range y.metrics {
		if metric.Name != "" && y.log.hasColumn(metric.Source) {
			metric.Source = formula.QuoteColumn(metric.Source) + " ?? 0"
			changed = true
		}
		terms = append(terms, metric.Name+"="+metric.Source)
	}
	if !changed {
		return ""
	}
	return strings.Join(terms, ",")
}

// adviseClock names a column that --idle could go by, or else shows how to compute one.
func (y *Layout) adviseClock() string {
	for _, f := range y.log.Fields {
		if f.Type.IsInstant() && mayBeEventTime(f) {
			return "--order " + shell.Quote(f.Name)
		}
	}
	return `--order "from_unix(ts, 'ms')" for a number or --order 'date(ts)' for text`
}
