package episode

import (
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// closure says what is known to follow the rows of an episode.
type closure int

const (
	notClosed closure = iota
	closedByFlag
	closedByPause
)

// cut assembles the rows of an id that can hold several episodes.
func (a *Assembler) cut(rows []int32) error {
	needed := column.Bit(a.HasOrder) * NoOrder
	if a.Stream && (a.FinalRow || a.RewardOnArrival) { // steps tell a final row from a first one
		needed |= NoStep
	}
	if at := a.firstWith(rows, needed); at >= 0 {
		// There is no telling which episode the row belongs to.
		a.idRange.Open = false
		a.reject(NullOrder, rows[at], rows)
		return nil
	}
	tied := a.sortByOrder(rows)
	a.checkOrder(rows)
	if tied {
		rows = a.dropRepeats(rows)
	}
	if n := len(rows); a.Stream && a.FinalRow && !a.HasStep && n > 1 && a.has(rows[n-2], ends) && !a.has(rows[n-1], ends) {
		a.note(LoneRow, rows[n-1])
	}
	a.tied = tied
	a.idRange.StartsMidEpisode = a.startsMidEpisode(rows[0])
	for len(rows) > 0 {
		n, closed := a.nextCut(rows)
		last := a.rows.word(Order, rows[n-1])
		// A row past the clock may yet turn out to be wrong, so it closes no episode.
		if a.ahead(last) || a.Mode == Nightly && closed == closedByPause && !a.pauses(last, a.Clock) {
			a.measure(rows)
			a.bound(rows, closed)
			return a.carry(rows)
		}
		closesStream := n == len(rows) && a.Idle == 0 && a.Stream && a.standsAlone(rows)
		open, err := a.piece(rows[:n], closed)
		if open || err != nil {
			return err
		}
		a.countRepeats(last)
		a.idRange.Open = false
		a.idRange.EndedAtFlag = closesStream
		rows = rows[n:]
	}
	return nil
}

func (a *Assembler) pauses(last, next int64) bool {
	return next > last && uint64(next-last) > uint64(a.Idle)
}

// startsMidEpisode reports whether a row that starts a part of a stream could belong to the episode before.
func (a *Assembler) startsMidEpisode(row int32) bool {
	return a.Stream && a.HasStep && a.rows.word(Step, row) > a.FirstStep
}

// standsAlone reports whether an episode of a stream, in order, has ended so that no later row with a first step can belong to it.
func (a *Assembler) standsAlone(rows []int32) bool {
	last := rows[len(rows)-1]
	flag := slices.IndexFunc(rows, func(row int32) bool { return a.has(row, ends) })
	if flag < 0 || !a.HasStep {
		return flag >= 0 && (a.FinalFlag != Before || rows[flag] != last)
	}
	step := a.rows.word(Step, last)
	return a.has(last, NoStep) || step > a.FirstStep || step == a.FirstStep && a.rows.word(Step, rows[0]) == step
}

// bound sets in the entry of an id's episode, whose rows are in order, how late a new row could be and still belong to it.
func (a *Assembler) bound(rows []int32, closed closure) {
	if a.Books == nil || !a.Cuts() {
		return
	}
	e := &a.entry
	e.Tied = a.tied && a.Stream
	e.StartsMidEpisode = a.startsMidEpisode(rows[0])
	e.EndedAtFlag = a.Stream && a.standsAlone(rows)
	n := len(rows)
	switch {
	case !a.HasOrder && (e.EndedAtFlag || closed == closedByFlag):
		e.Until = math.MinInt64
	case !e.EndedAtFlag && a.Idle > 0 && closed != closedByFlag:
		e.Until = e.Last + min(a.Idle, Forever-1-max(e.Last, 0))
	case !e.EndedAtFlag && closed != closedByFlag:
		e.Until = Forever - 1
	case a.rows.OrderKeys.Len() > 0:
		e.Until = e.Last
	case !a.HasStep && a.OnRepeat == Keep,
		a.HasStep && n > 1 && a.rows.word(Order, rows[n-2]) < e.Last && a.rows.word(Step, rows[n-1]) > a.FirstStep:
		e.Until = e.Last - 1 // a tie from a later file is no repeat, and so starts the next episode
	default:
		e.Until = e.Last
	}
	e.EndedAtFlag = e.EndedAtFlag && a.Idle == 0
}

// span is the least and the greatest order of the rows. Without an order, the least is past the Until of any stream.
func (a *Assembler) span(rows []int32) (least, most int64) {
	orders := a.rows.Words[Order]
	if len(orders) == 0 && len(rows) > 0 {
		return 0, 0
	}
	least, most = math.MaxInt64, math.MinInt64
	for _, row := range rows {
		least = min(least, int64(orders[row]))
		most = max(most, int64(orders[row]))
	}
	return least, most
}

// nextCut returns the length of the first episode of rows, which are in order.
func (a *Assembler) nextCut(rows []int32) (int, closure) {
	flags := a.rows.Words[Flags]
	orders := a.rows.Words[Order]
	flagged := false
	for n, row := range rows {
		if a.Idle > 0 {
			next := a.Clock
			if n+1 < len(rows) {
				next = int64(orders[rows[n+1]])
			}
			if a.pauses(int64(orders[row]), next) {
				return n + 1, closedByPause
			}
		}
		flagged = flagged || a.Stream && flags[row]&ends != 0
		if flagged && n+1 < len(rows) && !a.belongsAfterFlag(rows, n) {
			return n + 1, closedByFlag
		}
	}
	return len(rows), notClosed
}

// belongsAfterFlag reports whether the row after rows[n] is a copy of it, or its final row.
func (a *Assembler) belongsAfterFlag(rows []int32, n int) bool {
	firstFlag := a.has(rows[n], ends) && (n == 0 || !a.has(rows[n-1], ends))
	if !a.HasStep {
		return a.FinalFlag == Before && firstFlag
	}
	if a.has(rows[n], NoStep) || a.has(rows[n+1], NoStep) {
		return false
	}
	step := a.rows.word(Step, rows[n])
	switch a.rows.word(Step, rows[n+1]) - step {
	case 0:
		return step != a.rows.word(Step, rows[0])
	case 1:
		return (a.FinalRow || a.RewardOnArrival) && firstFlag
	}
	return false
}
