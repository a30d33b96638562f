package reader

import (
	"cmp"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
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
			if err := f.Loss(false, noRow); err != nil {
				return fault.Data("%s: --%s fails: %w", o.Path, role, err)
			}
			if err := f.NullFailure(n, columns); err != nil {
				return fault.Data("%s: --%s fails: %w; to allow for that, end it with ?? false", o.Path, role, err)
			}
		}
	}
	return nil
}

func noRow(int) bool { return false }

// checkLosses refuses values that were changed to fit a type. Only numbers that are added up may be rounded.
func (s *Scanner) checkLosses(o *Object) error {
	filtered := func(row int) bool { return s.flags[row]&episode.Filtered != 0 }
	for _, role := range []struct {
		name  string
		exact bool
		skip  func(row int) bool
	}{
		{"episode", true, noRow}, {"stream", true, noRow}, {"order", true, noRow}, {"step", true, noRow},
		{"state", true, filtered}, {"action", true, filtered}, {"reward", false, filtered}, {"propensity", false, filtered},
	} {
		for _, f := range s.byRole[role.name] {
			if err := f.Loss(role.exact, role.skip); err != nil {
				return fault.Data("%s: --%s fails: %w", o.Path, role.name, err)
			}
		}
	}
	return nil
}
