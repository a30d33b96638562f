package reader

import (
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// AddFailures sets, for each role whose expression has failed in a row, where and why.
func (s *Scanner) AddFailures(failures map[string]error) {
	for role, failure := range s.failures {
		if failures[role] == nil {
			failures[role] = failure
		}
	}
}

// describeStep names the row that a step of the batch comes from.
func (s *Scanner) describeStep(o *Object, step int) string {
	_, row := episode.SplitRowRef(s.batch.Words[episode.RowRef][step])
	return fmt.Sprintf("%s row %d", o.Path, row+1)
}

// holds evaluates a condition. A failure stops the run, as a null there is false and so would pass in silence.
func (s *Scanner) holds(o *Object, role string, f *formula.Formula, n int, columns []*column.Vector) ([]uint64, error) {
	holds, failure := f.Holds(n, columns)
	if failure == nil {
		return holds, nil
	}
	advice := "; to allow for that, write (CONDITION) ?? false"
	if failure.Overflow {
		advice = ""
	}
	return nil, fault.Data("%s: --%s fails: %w%s", s.describeStep(o, failure.Row), role, failure, advice)
}

// noteFailures keeps the first failure of each role that is no condition. The row is null, and so becomes a finding,
// which gives this as its cause. first is the batch's first row in the object.
func (s *Scanner) noteFailures(o *Object, first int64) {
	for role, formulas := range s.byRole {
		for _, f := range formulas {
			if f.Failures() != nil && s.failures[role] == nil {
				s.noteFailure(o, first, role, f.Failures())
			}
		}
	}
}

func (s *Scanner) noteFailure(o *Object, first int64, role string, failures []*formula.Failure) {
	isID := role == "episode" || role == "stream"
	countsIfFiltered := slices.Contains([]string{"order", "step"}, role)
	for i, failure := range failures {
		switch {
		case failure == nil:
		case isID: // which has a value for each row, also where rows hold lists
			s.failures[role] = fmt.Errorf("%w, in %s row %d", failure, o.Path, first+int64(i)+1)
			return
		case countsIfFiltered || s.flags[i]&episode.Filtered == 0:
			s.failures[role] = fmt.Errorf("%w, in %s", failure, s.describeStep(o, i))
			return
		}
	}
}
