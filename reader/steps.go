package reader

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// findStepList finds the list of --steps. One that is computed becomes a column of the log, which the scanner fills.
func (y *Layout) findStepList() error {
	if y.Roles.Steps == "" && y.log.fieldNamed(y.Roles.Outcome).Type.Depth > 0 { // an outcome on every step
		y.Roles.Steps = y.Roles.Outcome
	}
	source := y.Roles.Steps
	if !given(source) {
		return nil
	}
	term := formula.Term{Source: source}
	if terms := formula.Terms(source); y.log.fieldNamed(source).Name != source && len(terms) == 1 {
		term = terms[0]
	}
	// A list of structs is as long as each of its fields.
	if c := slices.IndexFunc(y.log.Fields, func(f column.Field) bool { return f.Struct == term.Source && f.Type.Depth > 0 }); c >= 0 && term.Name == "" {
		term.Source = y.log.Fields[c].Name
	}
	c := y.newCompiler(y.log.Fields)
	list := c.formula("steps", term.Source)
	switch {
	case c.err != nil:
		return c.err
	case list.Type.Depth == 0:
		return fault.Usage("--steps %s is %v, not a list; for text, compute one, such as --steps \"channel=split(path, ' > ')\"", source, list.Type)
	case term.Name == "" && y.log.fieldNamed(term.Source).Name == term.Source:
		y.stepList = term.Source
		return nil
	case term.Name == "" || y.log.fieldNamed(term.Name).Name == term.Name:
		return fault.Usage("a list that --steps computes needs a name that no column has, as in --steps NAME=EXPR")
	}
	y.stepList, y.computedSteps = term.Name, term
	y.log.Fields = append(y.log.Fields, column.Field{Name: term.Name, Type: list.Type})
	return nil
}

// stepListColumn returns the index in the log's fields of the list of --steps, or -1.
func (y *Layout) stepListColumn() int {
	return slices.IndexFunc(y.log.Fields, func(f column.Field) bool { return y.stepList != "" && f.Name == y.stepList })
}

// computeStepList returns the columns with the computed list in its place. A row in which it fails has a null list, and so is a finding.
func (s *Scanner) computeStepList(n int, columns []*column.Vector) []*column.Vector {
	if s.stepsFormula == nil {
		return columns
	}
	s.lists.computed = append(s.lists.computed[:0], columns...)
	s.lists.computed[s.layout.stepListColumn()] = s.stepsFormula.Eval(n, columns)
	return s.lists.computed
}
