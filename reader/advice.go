package reader

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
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
		operand := quoteColumn(f.Name)
		if slices.Contains([]string{f.Name, operand + " ?? 0"}, y.Roles.Reward) {
			return operand
		}
	}
	return ""
}
