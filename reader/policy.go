package reader

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// findActions takes the log's action columns from the policy, unless they were given.
func (y *Layout) findActions() error {
	if y.needs.Policy == nil || len(y.Roles.Action) > 0 {
		return nil
	}
	var err error
	y.policyActions = y.needs.PolicyActions
	if !slices.ContainsFunc(y.policyActions, isComputed) {
		y.policyActions = nil
		err = y.findActionColumns()
	}
	if y.needs.Pairs {
		y.Roles.Action = y.policyActions
		y.policyActions = nil
	}
	return err
}

// isComputed is true of a role that is more than names of columns.
func isComputed(role string) bool { return strings.ContainsAny(role, "=([?+-*/%<>!") }

func (y *Layout) findActionColumns() error {
	p, err := y.compile()
	if err != nil {
		return err
	}
	names, err := y.needs.Policy.Actions(p.keyFields)
	if err != nil {
		return err
	}
	for _, name := range names {
		// A result, and so a policy made from it, renames a column whose name it uses itself.
		found := y.log.candidates(strings.ToLower(name), strings.ToLower(strings.TrimPrefix(name, "state_")))
		if y.log.hasColumn(name) {
			found = []string{name}
		}
		if len(found) != 1 {
			return fault.Usage("the policy %s has the action column %s, and the log has no one column of that name; if it is a part of the state, give the --state that the policy was made with. %s", y.needs.Policy.Location, name, y.log.describeColumns())
		}
		if found[0] != name {
			name += "=" + formula.QuoteColumn(found[0])
		}
		y.policyActions = append(y.policyActions, name)
	}
	return nil
}

// bindPolicy matches the policy's columns with the state and the action.
func (y *Layout) bindPolicy() (err error) {
	stateParts := len(y.Key) - y.ActionParts
	state, action := y.Key[:stateParts], y.Key[stateParts:]
	if y.ActionParts == 0 {
		action = y.policyFields
	}
	ticks := y.Ticks()
	for _, f := range y.needs.Policy.Fields() {
		own := ticks[f.Name]
		if own != 0 && f.Tick != 0 && own != f.Tick {
			return spec.TickClash(f.Name, own, "the log", f.Tick, y.needs.Policy.Location)
		}
	}
	for _, f := range action {
		if f.Type.Kind != column.Float || f.Type.Bits != 64 || y.needs.Policy.FitsSingles(f.Name) {
			continue
		}
		// Such an action would seem to be one that the policy never takes.
		o := y.log.withFloat32(f.Name)
		if o != nil {
			return fault.Data("the action %s is float32 in %s and float64 elsewhere, where the same numbers are not equal; rewrite the log with one type", f.Name, o.Path)
		}
	}
	y.Policy, err = y.needs.Policy.Bind(state, action)
	return err
}

// withFloat32 returns an object that has a column of float32 with that name of its own, or nil.
func (l *Log) withFloat32(name string) *Object {
	for _, o := range l.Objects {
		if slices.ContainsFunc(o.fields, func(f column.Field) bool {
			return f.Type.Kind == column.Float && f.Type.Bits == 32 && f.OwnName() == name
		}) {
			return o
		}
	}
	return nil
}
