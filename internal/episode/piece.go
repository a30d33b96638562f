package episode

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// piece judges the rows of one episode: it counts, drops or carries them.
func (j *Judge) piece(rows []int32, closed closure) (open bool, err error) {
	var p problem
	if at := j.firstWith(rows, unplaced|Ragged); at >= 0 && j.has(rows[at], unplaced) {
		p.note(NullPlace, rows[at])
	} else if at >= 0 {
		p.note(RaggedLists, rows[at])
	}
	sort := j.sortByOrder
	if j.HasStep {
		sort = j.sortByStep
	}
	uneven := sort(rows)
	if j.Mode != Finish && !j.Lists && closed == notClosed && !j.complete(rows) {
		return true, j.carry(rows)
	}
	switch {
	case !uneven:
	case j.HasStep:
		rows = j.oneRowPerStep(rows, &p)
	case !j.Cuts():
		rows = j.dropRepeats(rows)
		fallthrough
	default:
		j.countTies(rows)
	}
	return false, j.settle(rows, closed, p)
}

// complete reports whether sorted rows are sure to be all of an episode.
func (j *Judge) complete(rows []int32) bool {
	flagged := slices.IndexFunc(rows, func(row int32) bool { return j.has(row, ends) })
	if flagged < 0 {
		return false
	}
	last := rows[len(rows)-1]
	if j.HasStep {
		steps := j.rows.Words[Step]
		placed := slices.DeleteFunc(append(j.ties[:0], rows...), func(row int32) bool { return j.has(row, unplaced) })
		j.ties = placed
		if len(placed) == 0 {
			return false
		}
		for i, row := range placed[1:] {
			if steps[row]-steps[placed[i]] > 1 {
				return false
			}
		}
		if first := int64(steps[placed[0]]); first > j.FirstStep {
			j.addHeadless(1, first)
			return false
		}
	}
	if j.FinalRow || j.RewardOnArrival {
		onLast := rows[flagged] == last || j.HasStep && j.rows.word(Step, rows[flagged]) == j.rows.word(Step, last)
		if onLast && j.AwaitFinalRow {
			j.Awaiting++
			return false
		}
		j.FlagOnFinalRow += int64(column.Bit(onLast))
	}
	return true
}

// settle counts or drops an episode whose rows are in sequence.
func (j *Judge) settle(rows []int32, closed closure, p problem) error {
	// Lists with one more state than rewards leave no doubt about which step a reward belongs to.
	listedFinal := j.has(rows[len(rows)-1], Final)
	hasFinal := j.FinalRow || j.RewardOnArrival || listedFinal
	onArrival := j.RewardOnArrival && !listedFinal
	n, ending := j.findEnd(rows, hasFinal, closed)
	last := rows[n-1]
	if at := slices.IndexFunc(rows[n:], func(row int32) bool { return !j.has(row, Filtered) }); at >= 0 {
		p.note(AfterEnd, rows[n+at])
	}
	kept := j.unfiltered(rows)
	if len(kept) == 0 {
		return nil
	}

	choice, cause := End, Causes
	switch ending {
	case EndedTruncated:
		choice, cause = j.OnTruncated, WasTruncated
	case EndedUnfinished:
		choice, cause = j.OnUnfinished, NeverEnded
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
	unweighted := j.checkValues(steps, rewarded, &p)
	if choice == Bootstrap && j.has(final, NoKey) {
		p.note(NullKey, final)
	}
	if p.found {
		j.sight(p.cause, p.row)
		j.drop(len(kept))
		return nil
	}
	if cause != Causes {
		j.sight(cause, last)
	}
	if choice == Drop {
		j.drop(len(kept))
		return nil
	}
	if unweighted != nil {
		return unweighted
	}
	j.gather(steps, rewarded)
	j.describe(&j.steps, 0, len(steps), ending, last)
	j.episode.Cut = choice == Bootstrap
	j.episode.CutKey = j.rows.Words[Key][final]
	return j.fold(len(kept))
}

// findEnd returns how many of the rows belong to the episode, and how it ended.
func (j *Judge) findEnd(rows []int32, hasFinal bool, closed closure) (int, Ending) {
	flags := j.rows.Words[Flags]
	for at, row := range rows {
		if flags[row]&ends == 0 {
			continue
		}
		n, seen := at+1, flags[row]
		if hasFinal && n < len(rows) {
			j.FlagBeforeFinalRow = true
			n, seen = n+1, seen|flags[rows[n]]
		}
		if seen&Terminated != 0 {
			return n, EndedTerminated
		}
		return n, EndedTruncated
	}
	switch {
	case closed == closedByPause || j.Idle > 0 && !j.HasEnd:
		return len(rows), EndedIdle
	case j.HasEnd:
		return len(rows), EndedUnfinished
	}
	return len(rows), EndedWithInput
}

// checkValues notes null keys and rewards, and returns the error of a step that cannot be weighted.
func (j *Judge) checkValues(steps, rewarded []int32, p *problem) (unweighted error) {
	if j.sound {
		return nil
	}
	flags := j.rows.Words[Flags]
	rewards := j.rows.Floats(Reward)
	for i, row := range steps {
		switch {
		case flags[row]&NoKey != 0:
			p.note(NullKey, row)
		case !(math.Abs(rewards[rewarded[i]]) <= math.MaxFloat64):
			p.note(NullReward, rewarded[i])
		case flags[row]&(NoPolicy|BadPropensity) != 0 && unweighted == nil:
			unweighted = &PolicyError{j.rows.Words[Place][row], j.rows.Words[Key][row], j.has(row, NoPolicy), j.rows.Floats(Ratio)[row]}
		}
	}
	return unweighted
}

func (j *Judge) gather(steps, rewarded []int32) {
	from, to := &j.rows.Words, &j.steps.Words
	to[Key], to[Reward] = column.Gather(to[Key], from[Key], steps), column.Gather(to[Reward], from[Reward], rewarded)
	if len(from[Ratio]) > 0 {
		to[Ratio] = column.Gather(to[Ratio], from[Ratio], steps)
	}
}

// reject drops all rows for a cause that shows at one of them.
func (j *Judge) reject(cause Cause, row int32, rows []int32) {
	j.sight(cause, row)
	j.drop(len(rows))
}
