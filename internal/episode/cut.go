package episode

import (
	"math"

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
	if a.Mode == Nightly && a.Stream && a.HasStep && a.Idle == 0 {
		rows = a.dropStrayEnd(rows)
	}
	if n := len(rows); a.Stream && a.FinalRow && !a.HasStep && n > 1 && a.has(rows[n-2], ends) && !a.has(rows[n-1], ends) {
		a.note(LoneRow, rows[n-1])
	}
	until := int64(math.MinInt64)
	for len(rows) > 0 {
		n, closed := a.nextCut(rows)
		last := rows[n-1]
		open, err := a.piece(rows[:n], closed)
		if err != nil {
			return err
		}
		if open {
			earliest, _ := a.span(rows)
			until = min(until, earliest-1)
			break
		}
		until, rows = a.lastLateOrder(last), rows[n:]
		a.idRange.Open, a.idRange.EndedAtFlag = false, a.Idle == 0 && len(rows) == 0 && a.has(last, ends)
	}
	if a.Mode == Nightly {
		a.idRange.Until = until
	}
	return nil
}

// dropStrayEnd deals with new rows that start in mid-episode. If an earlier update has counted this
// stream, they belong to its last episode. The IDRange asks whether one has, and the next pass knows.
func (a *Assembler) dropStrayEnd(rows []int32) []int32 {
	object, _ := SplitRowRef(a.rows.Words[RowRef][rows[0]])
	stray := func() bool { return len(rows) > 0 && a.rows.word(Step, rows[0]) > a.FirstStep }
	switch {
	case !a.New[object] || !stray():
	case a.Settled == nil:
		a.idRange.StartsMidEpisode = true
	case a.Settled.Find(a.id) != nil:
		for ; stray(); rows = rows[1:] {
			a.discard(Late, rows[0])
		}
	}
	return rows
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

// lastLateOrder is the latest order at which a new row would change the episode that ended at that row.
func (a *Assembler) lastLateOrder(last int32) int64 {
	order := a.rows.word(Order, last)
	switch {
	case !a.HasOrder:
		return math.MinInt64
	case !a.Stream || !a.has(last, ends):
		return order + a.Idle
	case a.rows.OrderKeys.Len() == 0 && (a.OnRepeat == Keep && !a.HasStep || a.HasStep && a.Idle == 0 && a.rows.word(Step, last) > a.FirstStep):
		// A tie is the next episode's first row, or else dropStrayEnd will see that it is not.
		return order - 1
	}
	return order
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
			if next-int64(orders[row]) > a.Idle {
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
