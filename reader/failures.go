package reader

import (
	"context"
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
func (s *Scanner) describeStep(step int) string {
	_, row := episode.SplitRowRef(s.batch.Words[episode.RowRef][step])
	return fmt.Sprintf("%s row %d", s.in.object.Path, row+1)
}

// holds evaluates a condition. A failure stops the run, as a null there is false and so would pass in silence.
func (s *Scanner) holds(role string, f *formula.Formula) ([]uint64, error) {
	holds, failure := f.Holds(s.in.rows, s.in.columns)
	if failure == nil {
		return holds, nil
	}
	advice := "; to allow for that, write (CONDITION) ?? false"
	if failure.Overflow {
		advice = ""
	}
	return nil, fault.Data("%s: --%s fails: %w%s", s.describeStep(failure.Row), role, failure, advice)
}

// noteFailures keeps the first failure of each role that is no condition. The row is null, and so becomes a finding,
// which gives this as its cause.
func (s *Scanner) noteFailures() {
	for role, formulas := range s.byRole {
		for _, f := range formulas {
			if f.Failures() != nil && s.failures[role] == nil {
				s.noteFailure(role, f.Failures())
			}
		}
	}
}

func (s *Scanner) noteFailure(role string, failures []*formula.Failure) {
	isID := role == "episode" || role == "stream"
	countsIfFiltered := slices.Contains([]string{"order", "step"}, role)
	for i, failure := range failures {
		switch {
		case failure == nil:
		case isID: // which has a value for each row, also where rows hold lists
			s.failures[role] = fmt.Errorf("%w, in %s row %d", failure, s.in.object.Path, s.in.first+int64(i)+1)
			return
		case countsIfFiltered || s.flags[i]&episode.Filtered == 0:
			s.failures[role] = fmt.Errorf("%w, in %s", failure, s.describeStep(i))
			return
		}
	}
}

// IDAt spells the id of a row, for a message, as rows carry only a hash of it. It returns "" if the row cannot be read again.
func (p *Plan) IDAt(ctx context.Context, ref uint64) string {
	return p.describeRow(ctx, ref, func(s *Scanner, c chunk) []*column.Vector { return appendValues(nil, s.id, c.eval) })
}

// RewardAt is IDAt for the columns that the reward reads.
func (p *Plan) RewardAt(ctx context.Context, ref uint64) string {
	return p.describeRow(ctx, ref, func(s *Scanner, c chunk) (read []*column.Vector) {
		if s.reward == nil {
			return nil
		}
		for _, input := range s.reward.Inputs {
			read = append(read, c.columns[input])
		}
		return read
	})
}

// describeRow reads a row again, and spells its values in the vectors that pick makes of its chunk.
func (p *Plan) describeRow(ctx context.Context, ref uint64, pick func(*Scanner, chunk) []*column.Vector) (text string) {
	object, row := episode.SplitRowRef(ref)
	s, err := p.layout.NewScanner()
	if err != nil {
		return ""
	}
	for holder := range p.splitsFrom(ctx, object, row) {
		err := s.source.scan(ctx, holder, func(c chunk) error {
			if row >= c.first+int64(c.rows) {
				return nil
			}
			picked := pick(s, c)
			if len(picked) > 0 {
				text = column.RowText(picked, int(row-c.first))
			}
			return errStopped
		})
		if err != nil {
			break
		}
	}
	return text
}
