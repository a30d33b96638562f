package reader

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// UnsortedAdvice is for any fault of a list that sorts steps, which the user may never have asked for.
const UnsortedAdvice = "if the lists are in the order of their steps, use --order none"

// numberFinalStates gives a step to each final state whose list of steps is only as long as that of rewards.
func (s *Scanner) numberFinalStates() {
	b := &s.batch
	steps := s.lists.steps // the default numbering is unused when the log has steps
	copy(steps, b.Words[episode.Step])
	for run, end := range b.Ends {
		const unnumbered = episode.Final | episode.NoStep
		last := int(end) - 1
		if s.flags[last]&unnumbered == unnumbered && last > b.Start(run) {
			steps[last] = steps[last-1] + 1
			s.flags[last] &^= episode.NoStep
		}
	}
	b.Words[episode.Step] = steps
}

// sortSteps numbers a row's steps by the order, if that ever goes back in its lists.
// Such a row is invalid if a step has no order or a state no reward, as there is no telling where that belongs.
func (s *Scanner) sortSteps() error {
	b := &s.batch
	l := &s.lists
	s.parts = appendValues(s.parts[:0], s.listOrder, s.in.eval)
	for i, f := range s.listOrder {
		// Times that cannot be read would all be null, and so seem to be in order.
		failure := f.FirstFailure()
		if failure != nil {
			return fault.Data("%s: --order fails: %w; %s", s.describeStep(failure.Row), failure, UnsortedAdvice)
		}
		s.mark(s.parts[i].Missing(), episode.NoStep)
	}
	s.encodeOrder(&l.sorted, s.parts)
	for run, end := range b.Ends {
		start := b.Start(run)
		l.places = slices.DeleteFunc(column.Sequence(l.places, start, int(end)), func(row int32) bool { return s.flags[row]&episode.NoStep != 0 })
		switch {
		case slices.IsSortedFunc(l.places, l.sorted.CompareOrder):
			for row := start; row < int(end); row++ {
				s.flags[row] &^= episode.NoStep
			}
		case s.flags[end-1]&episode.Final != 0:
			s.flags[end-1] = s.flags[end-1]&^episode.NoStep | episode.Ragged
		default:
			slices.SortStableFunc(l.places, l.sorted.CompareOrder)
			for step, row := range l.places {
				l.steps[row] = uint64(step)
			}
		}
	}
	return nil
}

// flagLastSteps moves the end flags of each row from the end of its lists to its last step.
func (s *Scanner) flagLastSteps() {
	b := &s.batch
	steps := b.Words[episode.Step]
	for run, end := range b.Ends {
		last := int(end) - 1
		flags := s.flags[last] & s.lists.rowFlags
		for row := b.Start(run); row < int(end); row++ {
			if s.flags[row]&episode.NoStep == 0 && (s.flags[last]&episode.NoStep != 0 || int64(steps[row]) > int64(steps[last])) {
				last = row
			}
		}
		s.flags[end-1] &^= flags
		s.flags[last] |= flags
	}
}
