package reader

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// LacksRewards reports whether the reward or the outcome names a column that the log does not have, in any letter case.
func (l *Log) LacksRewards(roles *Roles) bool {
	c := (&Layout{log: l}).newCompiler(l.Fields)
	return slices.ContainsFunc(slices.Concat(c.terms("reward", []string{roles.Reward}), c.terms("outcome", []string{roles.Outcome})), func(term formula.Term) bool {
		_, err := formula.Compile(term.Source, l.Fields)
		unknown, ok := errors.AsType[*formula.UnknownColumnError](err)
		return ok && given(term.Source) && !slices.ContainsFunc(l.Fields, func(f column.Field) bool { return strings.EqualFold(f.Name, unknown.Name) })
	})
}

// WithoutRewards returns roles that read the same steps as those of an earlier log, with a reward of zero for each metric.
// Lists says that a row held an episode there, which only its rewards may have shown.
func (l *Log) WithoutRewards(roles Roles, lists bool) Roles {
	var zeros []string
	for _, metric := range formula.Terms(roles.Reward) {
		zeros = append(zeros, strings.TrimPrefix(metric.Name+"=0", "="))
	}
	roles.Reward = strings.Join(zeros, ",")
	roles.Outcome = ""
	if !lists || given(roles.Steps) {
		return roles
	}
	y := &Layout{log: l}
	c := y.newCompiler(stepFields(l.Fields))
	c.composite("state", slices.Concat(roles.State, roles.Features))
	found := y.listsOf(c.byRole["state"]...)
	if len(found) > 0 {
		roles.Steps = l.Fields[found[0]].Name
	}
	return roles
}
