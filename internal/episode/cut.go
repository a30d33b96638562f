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

// cut judges the rows of an id that can hold several episodes.
func (j *Judge) cut(rows []int32) error {
	needed := column.Bit(j.HasOrder) * NoOrder
	if j.Stream && (j.FinalRow || j.RewardOnArrival) { // steps tell a final row from a first one
		needed |= NoStep
	}
	if at := j.firstWith(rows, needed); at >= 0 {
		// There is no telling which episode the row belongs to.
		j.claim.Open = false
		j.reject(NullPlace, rows[at], rows)
		return nil
	}
	if tied := j.sortByOrder(rows); tied {
		rows = j.dropRepeats(rows)
	}
	if j.Mode == Nightly && j.Stream && j.HasStep && j.Idle == 0 {
		rows = j.dropStrayEnd(rows)
	}
	if n := len(rows); j.Stream && j.FinalRow && !j.HasStep && n > 1 && j.has(rows[n-2], ends) && !j.has(rows[n-1], ends) {
		j.sight(LoneRow, rows[n-1])
	}
	until := int64(math.MinInt64)
	for len(rows) > 0 {
		n, closed := j.nextCut(rows)
		last := rows[n-1]
		open, err := j.piece(rows[:n], closed)
		if err != nil {
			return err
		}
		if open {
			earliest, _ := j.span(rows)
			until = min(until, earliest-1)
			break
		}
		until, rows = j.lastLateOrder(last), rows[n:]
		j.claim.Open, j.claim.Clean = false, j.Idle == 0 && len(rows) == 0 && j.has(last, ends)
	}
	if j.Mode == Nightly {
		j.claim.Until = until
	}
	return nil
}

// dropStrayEnd deals with new rows that start in mid-episode. If an earlier update has counted this
// stream, they belong to its last episode. The claim asks whether one has, and the next pass knows.
func (j *Judge) dropStrayEnd(rows []int32) []int32 {
	object, _ := SplitPlace(j.rows.Words[Place][rows[0]])
	stray := func() bool { return len(rows) > 0 && j.rows.word(Step, rows[0]) > j.FirstStep }
	switch {
	case !j.New[object] || !stray():
	case j.Settled == nil:
		j.claim.Stray = true
	case j.Settled.Find(j.id) != nil:
		for ; stray(); rows = rows[1:] {
			j.discard(Late, rows[0])
		}
	}
	return rows
}

// span is the least and the greatest order of the rows. Without an order, the least is past the Until of any stream.
func (j *Judge) span(rows []int32) (least, most int64) {
	orders := j.rows.Words[Order]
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
func (j *Judge) lastLateOrder(last int32) int64 {
	order := j.rows.word(Order, last)
	switch {
	case !j.HasOrder:
		return math.MinInt64
	case !j.Stream || !j.has(last, ends):
		return order + j.Idle
	case j.rows.Tails.Len() == 0 && (j.OnRepeat == Keep && !j.HasStep || j.HasStep && j.Idle == 0 && j.rows.word(Step, last) > j.FirstStep):
		// A tie is the next episode's first row, or else dropStrayEnd will see that it is not.
		return order - 1
	}
	return order
}

// nextCut returns the length of the first episode of rows, which are in order.
func (j *Judge) nextCut(rows []int32) (int, closure) {
	flags := j.rows.Words[Flags]
	orders := j.rows.Words[Order]
	flagged := false
	for n, row := range rows {
		if j.Idle > 0 {
			next := j.Clock
			if n+1 < len(rows) {
				next = int64(orders[rows[n+1]])
			}
			if next-int64(orders[row]) > j.Idle {
				return n + 1, closedByPause
			}
		}
		flagged = flagged || j.Stream && flags[row]&ends != 0
		if flagged && n+1 < len(rows) && !j.belongsAfterFlag(rows, n) {
			return n + 1, closedByFlag
		}
	}
	return len(rows), notClosed
}

// belongsAfterFlag reports whether the row after rows[n] is a copy of it, or its final row.
func (j *Judge) belongsAfterFlag(rows []int32, n int) bool {
	firstFlag := j.has(rows[n], ends) && (n == 0 || !j.has(rows[n-1], ends))
	if !j.HasStep {
		return j.FinalFlag == Before && firstFlag
	}
	if j.has(rows[n], NoStep) || j.has(rows[n+1], NoStep) {
		return false
	}
	step := j.rows.word(Step, rows[n])
	switch j.rows.word(Step, rows[n+1]) - step {
	case 0:
		return step != j.rows.word(Step, rows[0])
	case 1:
		return (j.FinalRow || j.RewardOnArrival) && firstFlag
	}
	return false
}
