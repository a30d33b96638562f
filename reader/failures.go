package reader

import (
	"cmp"
	"errors"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// AddFailures sets, for each role whose expression has failed on a value, a reason why.
func (p *program) AddFailures(failures map[string]error) {
	for role, formulas := range p.byRole {
		for _, f := range formulas {
			failures[role] = cmp.Or(failures[role], f.Failure)
		}
	}
}

// checkConditions refuses a failure in a condition, where a null is false and so would pass in silence.
func (p *program) checkConditions(o *Object, n int, columns []*column.Vector) error {
	for _, role := range [...]string{"terminated", "truncated", "where"} {
		for _, f := range p.byRole[role] {
			if errors.Is(f.Failure, formula.ErrOverflow) { // == would hide its null
				return fault.Data("%s: --%s fails: %w", o.Path, role, f.Failure)
			}
			if err := f.NullFailure(n, columns); err != nil {
				return fault.Data("%s: --%s fails: %w; to allow for that, end it with ?? false", o.Path, role, err)
			}
		}
	}
	return nil
}

// checkLosses refuses a changed value where it could join what is distinct. A reward may be rounded.
func (p *program) checkLosses(o *Object) error {
	for _, role := range [...]string{"episode", "stream", "order", "state", "action"} {
		for _, f := range p.byRole[role] {
			if f.Loss != nil {
				return fault.Data("%s: --%s: %w", o.Path, role, f.Loss)
			}
		}
	}
	return nil
}
