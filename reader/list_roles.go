package reader

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
)

// rewardIsList reports whether the reward needs lists, and gives no single number for a row.
func (y *Layout) rewardIsList() bool {
	whole, err := y.compileFormula(y.Roles.Reward, y.log.Fields)
	if err == nil && whole.Type.Depth == 0 {
		// The lists that it reads may be absent from these files.
		return y.needs.Lists && len(y.listsOf(whole)) == 0 && len(y.rewardSiblings()) > 0
	}
	each, err := y.compileFormula(y.Roles.Reward, stepFields(y.log.Fields))
	return err == nil && len(y.listsOf(each)) > 0
}

// rewardSiblings returns the fields of any list of structs that the reward names. They are as long as it is, even where it is absent.
func (y *Layout) rewardSiblings() (lists []int) {
	for c, f := range y.log.Fields {
		if top, _, _ := strings.Cut(f.Struct, "."); f.Type.Depth > 0 && top != "" && strings.Contains(y.Roles.Reward, top+".") {
			lists = append(lists, c)
		}
	}
	return lists
}

// findListedStep takes for the step a list of integers with a usual name, unless earlier files were read without one.
func (y *Layout) findListedStep() {
	r, found := &y.Roles, y.log.candidates(usualNames["step"]...)
	if r.Step != "" || y.needs.Recalled || len(found) != 1 || slices.Contains(r.State, found[0]) || r.Reward == found[0] {
		return
	}
	if t := y.log.typeOf(found[0]); t.Depth == 1 && t.Elem().Is(column.Int, column.Uint) {
		r.Step = found[0]
	}
}

// findListedOrder takes for the order a list with a usual name, and sees whether the order reads lists.
// Numbers named time are as likely to be the time that a step took, or that is left.
func (y *Layout) findListedOrder() {
	r, found := &y.Roles, y.log.candidatesOf(func(t column.Type) bool { return t.Depth == 1 }, usualNames["order"]...)
	if len(r.Order) == 0 && !y.needs.Recalled && len(found) == 1 && !slices.Contains(r.State, found[0]) && r.Reward != found[0] {
		name := strings.TrimSuffix(strings.ToLower(found[0][strings.LastIndexByte(found[0], '.')+1:]), "s")
		if t := y.log.typeOf(found[0]).Elem(); t.IsInstant() || t.Is(column.Text) || t.IsNumber() && name != "time" {
			r.Order = []string{asOrder(found[0], t)}
		}
	}
	c := y.newCompiler(stepFields(y.log.Fields))
	order, _ := c.composite("order", r.Order)
	y.SortsLists = len(y.listsOf(order...)) > 0 || c.err != nil // a misspelled one must not be left unread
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
