package episode

import (
	"errors"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// ErrHorizon says that an episode may have rows before Rules.Horizon.
var ErrHorizon = errors.New("an episode reaches back to rows that were not read")

// piece assembles the rows of one episode: it counts, drops or carries them.
func (a *Assembler) piece(rows []int32, closed closure) (open bool, err error) {
	a.measure(rows)
	a.bound(rows, closed)
	var p problem
	if at := a.firstWith(rows, unordered|Ragged); at >= 0 && a.has(rows[at], unordered) {
		p.note(NullOrder, rows[at])
	} else if at >= 0 {
		p.note(RaggedLists, rows[at])
	}
	sort := a.sortByOrder
	if a.HasStep {
		sort = a.sortByStep
	}
	if a.Doubts.Step && a.Cuts() && a.HasOrder {
		a.checkSteps(rows)
	}
	uneven := sort(rows)
	if !a.HasStep && !a.Cuts() && !p.found {
		a.checkOrder(rows)
	}
	if a.ahead(a.entry.Last) || a.Mode != Finish && !a.Lists && closed == notClosed && !a.complete(rows) {
		return true, a.carry(rows)
	}
	if a.outside() {
		a.leaveOut(rows)
		return false, nil
	}
	if a.Horizon != nil && a.entry.From < *a.Horizon+a.Idle {
		return false, ErrHorizon
	}
	if a.Books != nil && (uneven || a.EventID > 0) {
		a.Tally = &a.unentered
	}
	if a.EventID > 0 {
		// A flag cuts a stream even if its row repeats an event. How that episode ended must not depend on what follows it.
		if a.Stream && slices.ContainsFunc(rows, func(row int32) bool { return a.has(row, ends) }) {
			closed = closedByFlag
		}
		rows = a.oneRowPerEvent(rows)
	}
	switch {
	case !uneven:
	case a.HasStep:
		rows = a.oneRowPerStep(rows, &p)
	case !a.Cuts():
		rows = a.dropRepeats(rows)
		a.countRepeats(Forever)
		fallthrough
	default:
		a.countTies(rows)
	}
	return false, a.countOrDrop(rows, closed, p)
}

// complete reports whether sorted rows are sure to be all of an episode.
func (a *Assembler) complete(rows []int32) bool {
	if a.EventID > 0 && !a.Stream { // the flag of a repeated event ends nothing, but it does cut a stream
		counts := a.Rows
		rows = a.oneRowPerEvent(slices.Clone(rows))
		a.Rows = counts
	}
	flagged := slices.IndexFunc(rows, func(row int32) bool { return a.has(row, ends) })
	if flagged < 0 {
		return false
	}
	last := rows[len(rows)-1]
	if a.HasStep {
		steps := a.rows.Words[Step]
		placed := slices.DeleteFunc(append(a.ties[:0], rows...), func(row int32) bool { return a.has(row, unordered) })
		a.ties = placed
		if len(placed) == 0 {
			return false
		}
		for i, row := range placed[1:] {
			if steps[row]-steps[placed[i]] > 1 {
				return false
			}
		}
		if first := int64(steps[placed[0]]); first > a.FirstStep {
			a.addHeadless(1, first)
			return false
		}
	}
	if a.FinalRow || a.RewardOnArrival {
		onLast := rows[flagged] == last || a.HasStep && a.rows.word(Step, rows[flagged]) == a.rows.word(Step, last)
		if onLast && a.AwaitFinalRow {
			a.Awaiting++
			return false
		}
		a.FlagOnFinalRow += int64(column.Bit(onLast))
	}
	return true
}

// countOrDrop counts or drops an episode whose rows are in sequence.
func (a *Assembler) countOrDrop(rows []int32, closed closure, p problem) error {
	// Lists with one more state than rewards leave no doubt about which step a reward belongs to.
	listedFinal := a.has(rows[len(rows)-1], Final)
	hasFinal := a.FinalRow || a.RewardOnArrival || listedFinal
	onArrival := a.RewardOnArrival && !listedFinal
	n, ending := a.findEnd(rows, hasFinal, closed)
	last := rows[n-1]
	a.enterEnded(last, ending)
	if at := slices.IndexFunc(rows[n:], func(row int32) bool { return !a.has(row, Filtered) }); at >= 0 {
		p.note(AfterEnd, rows[n+at])
	}
	kept := a.unfiltered(rows)
	if len(kept) == 0 {
		return nil
	}

	choice, cause := End, Causes
	switch ending {
	case EndedTruncated:
		choice, cause = a.OnTruncated, WasTruncated
	case EndedUnfinished:
		choice, cause = a.OnUnfinished, NeverEnded
	}
	// The steps are the kept rows, less a last one that gives only a state.
	steps, final := kept, kept[len(kept)-1]
	if hasFinal && !onArrival {
		final = last
	}
	if (hasFinal || choice == Bootstrap) && final == kept[len(kept)-1] {
		steps = kept[:len(kept)-1]
	}
	rewarded := steps
	if onArrival {
		rewarded = kept[1:]
	}
	unweighted := a.checkValues(steps, rewarded, &p)
	if choice == Bootstrap && a.has(final, NoKey) {
		p.note(NullKey, final)
	}
	if p.found {
		a.note(p.cause, p.row)
		a.drop(len(kept))
		return nil
	}
	if cause != Causes {
		a.note(cause, last)
	}
	if choice == Drop {
		a.drop(len(kept))
		return nil
	}
	if unweighted != nil {
		return unweighted
	}
	count := len(steps)
	if choice == Bootstrap {
		steps = append(steps[:count:count], final)
		rewarded = append(rewarded[:count:count], final)
	}
	a.gather(steps, rewarded)
	a.describe(&a.steps, 0, count, ending, last, choice == Bootstrap)
	if len(steps) < len(kept) && !listedFinal {
		for _, words := range a.rows.Extra {
			a.episode.Final = append(a.episode.Final, words[final])
		}
	}
	return a.fold(len(kept))
}

// findEnd returns how many of the rows belong to the episode, and how it ended.
func (a *Assembler) findEnd(rows []int32, hasFinal bool, closed closure) (int, Ending) {
	flags := a.rows.Words[Flags]
	for at, row := range rows {
		if flags[row]&ends == 0 {
			continue
		}
		n := at + 1
		seen := flags[row]
		if hasFinal && n < len(rows) {
			a.FlagBeforeFinalRow = true
			seen |= flags[rows[n]]
			n++
		}
		if seen&Terminated != 0 {
			return n, EndedTerminated
		}
		return n, EndedTruncated
	}
	switch {
	case closed == closedByPause || a.Idle > 0 && !a.HasEnd:
		return len(rows), EndedIdle
	case a.HasEnd:
		return len(rows), EndedUnfinished
	}
	return len(rows), EndedWithInput
}

// checkValues notes null keys and rewards, and returns the error of a step that cannot be weighted.
func (a *Assembler) checkValues(steps, rewarded []int32, p *problem) (unweighted error) {
	if a.clean {
		return nil
	}
	flags := a.rows.Words[Flags]
	rewards := a.rows.Floats(Reward)
	for i, row := range steps {
		switch {
		case flags[row]&NoKey != 0:
			p.note(NullKey, row)
		case !(math.Abs(rewards[rewarded[i]]) <= math.MaxFloat64):
			p.note(NullReward, rewarded[i])
		case flags[row]&(NoPolicy|BadPropensity) != 0 && unweighted == nil:
			unweighted = &PolicyError{a.rows.Words[RowRef][row], a.rows.Words[Key][row], a.has(row, NoPolicy), a.rows.Floats(Ratio)[row]}
		}
	}
	return unweighted
}

// gather copies the columns of an episode to a.steps. Rewards come from the rows in rewarded.
func (a *Assembler) gather(steps, rewarded []int32) {
	from, to := &a.rows.Words, &a.steps.Words
	to[Key] = column.Gather(to[Key], from[Key], steps)
	to[Reward] = column.Gather(to[Reward], from[Reward], rewarded)
	if len(from[Ratio]) > 0 {
		to[Ratio] = column.Gather(to[Ratio], from[Ratio], steps)
	}
	if a.KeepRefs {
		to[RowRef] = column.Gather(to[RowRef], from[RowRef], steps)
	}
	if a.KeepRefs && a.HasStep {
		to[Step] = column.Gather(to[Step], from[Step], steps)
	}
	extra := column.Grow(&a.steps.Extra, len(a.rows.Extra))
	for c, words := range a.rows.Extra {
		picks := steps
		if c < a.ExtraRewards {
			picks = rewarded
		}
		extra[c] = column.Gather(extra[c], words, picks)
	}
}

// reject drops all rows for a cause that shows at one of them.
func (a *Assembler) reject(cause Cause, row int32, rows []int32) {
	a.measure(rows)
	if a.outside() {
		a.leaveOut(rows)
		return
	}
	a.enter()
	a.note(cause, row)
	a.drop(len(rows))
}

// leaveOut accounts for an episode outside of the window.
func (a *Assembler) leaveOut(rows []int32) {
	a.enter()
	a.Rows.Filtered += int64(len(rows))
}
