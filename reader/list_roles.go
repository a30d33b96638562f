package reader

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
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
	terms := formula.Terms(source)
	if !y.log.hasColumn(source) && len(terms) == 1 {
		term = terms[0]
	}
	// A list of structs is as long as each of its fields.
	member := slices.IndexFunc(y.log.Fields, func(f column.Field) bool { return f.Struct == term.Source && f.Type.Depth > 0 })
	if member >= 0 && term.Name == "" {
		term.Source = y.log.Fields[member].Name
	}
	c := y.newCompiler(y.log.Fields)
	list := c.formula("steps", term.Source)
	switch {
	case c.err != nil:
		return c.err
	case list.Type.Depth == 0:
		return fault.Usage("--steps %s is %v, not a list; for text, compute one, such as --steps \"channel=split(path, ' > ')\"", source, list.Type)
	case term.Name == "" && y.log.hasColumn(term.Source):
		y.stepList = term.Source
		return nil
	case term.Name == "" || y.log.hasColumn(term.Name):
		return fault.Usage("a list that --steps computes needs a name that no column has, as in --steps NAME=EXPR")
	}
	y.stepList = term.Name
	y.computedSteps = term
	y.log.Fields = append(y.log.Fields, column.Field{Name: term.Name, Type: list.Type})
	return nil
}

// stepListColumn returns the index in the log's fields of the list of --steps, or -1.
func (y *Layout) stepListColumn() int {
	return slices.IndexFunc(y.log.Fields, func(f column.Field) bool { return y.stepList != "" && f.Name == y.stepList })
}

// rewardIsList reports whether some reward needs lists, and gives no single number for a row.
func (y *Layout) rewardIsList() bool {
	return slices.ContainsFunc(y.metrics, func(metric formula.Term) bool { return given(metric.Source) && y.needsLists(metric.Source) })
}

func (y *Layout) needsLists(reward string) bool {
	whole, err := y.compileFormula(reward, y.log.Fields)
	if err == nil && whole.Type.Depth == 0 {
		// The lists that it reads may be absent from these files.
		return y.needs.Lists && len(y.listsOf(whole)) == 0 && len(y.rewardSiblings()) > 0
	}
	each, err := y.compileFormula(reward, stepFields(y.log.Fields))
	return err == nil && len(y.listsOf(each)) > 0
}

// rewardSiblings returns the fields of any list of structs that the reward names. They are as long as it is, even where it is absent.
func (y *Layout) rewardSiblings() (lists []int) {
	for c, f := range y.log.Fields {
		top, _, _ := strings.Cut(f.Struct, ".")
		if f.Type.Depth > 0 && top != "" && strings.Contains(y.Roles.Reward, top+".") {
			lists = append(lists, c)
		}
	}
	return lists
}

// listedStep returns a list of integers with a step's name that has no other role, or "".
// An update does not start to use one that earlier files were read without.
func (y *Layout) listedStep() string {
	found := y.log.candidates(naming.Usual["step"]...)
	if y.needs.Recalled || len(found) != 1 {
		return ""
	}
	name := found[0]
	stateParts := strings.Split(strings.Join(y.Roles.State, ","), ",")
	t := y.log.fieldNamed(name).Type
	if slices.Contains(stateParts, name) || y.Roles.Reward == name || t.Depth != 1 || !t.Elem().Is(column.Int, column.Uint) {
		return ""
	}
	return name
}

// findListOrder divides the order into the parts that sort a row's steps, and those before them, which place or time the row.
// Asked is the order as it was given, even where rows need none.
func (y *Layout) findListOrder(f *finder, asked []string) {
	r := &y.Roles
	all := asked
	if len(asked) == 0 {
		all = slices.Compact(slices.Concat(r.Order, y.listedTimes(f)))
	}
	var leading []string
	for _, term := range y.terms("order", all) {
		if givenList(all) && y.sortsSteps(term.Source) {
			y.ListOrder = append(y.ListOrder, term.Source)
		} else if y.ListOrder == nil {
			leading = append(leading, term.Source)
		}
	}
	switch {
	case y.ListOrder != nil:
		r.Order = all
		if len(y.rowOrder) > 0 && (len(leading) > 0 || !y.HasOrder) {
			y.rowOrder = leading
		}
	case len(asked) > 0 && len(r.Order) == 0: // or else the same roles would find a list by name
		r.Order = []string{None}
	}
}

// listedTimes returns the list that has an order's name and plainly holds points in time, if there is one.
func (y *Layout) listedTimes(f *finder) []string {
	isTimes := func(field column.Field) bool {
		if field.Type.Depth != 1 || field.Name == y.Roles.Reward || mayBeElapsed(field) {
			return false
		}
		t := field.Type.Elem()
		return t.IsInstant() || t.Is(column.Text) || t.IsNumber()
	}
	found := y.log.candidatesOf(isTimes, naming.Usual["order"]...)
	if len(found) == 0 || len(f.problems) > 0 {
		return nil
	}
	return []string{y.asOrder(f.only("order", found))}
}

// UnusedTimes names a list of times by which the steps would be sorted, had the order not been recalled, or is "".
func (y *Layout) UnusedTimes() string {
	if !y.Lists || given(y.Roles.Step) || y.ListOrder != nil {
		return ""
	}
	return strings.Join(y.listedTimes(&finder{log: y.log}), ",")
}

// sortsSteps reports whether a part of the order reads a list. One that does not compile counts too, so that its error is reported.
func (y *Layout) sortsSteps(source string) bool {
	if y.needs.Recalled {
		return slices.Contains(y.needs.ListOrder, source)
	}
	f, err := y.compileFormula(source, stepFields(y.log.Fields))
	return err != nil || len(y.listsOf(f)) > 0
}

// stepFields is the fields as one step sees them when a row holds an episode.
func stepFields(fields []column.Field) []column.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		if fields[i].Type.Depth > 0 {
			fields[i].Type.Depth--
		}
	}
	return fields
}

// stepView returns the fields as the formulas of one step see them.
func (y *Layout) stepView() []column.Field {
	if y.Lists {
		return stepFields(y.log.Fields)
	}
	return y.log.Fields
}
