package episode

import (
	"math"
	"slices"
)

// Entry describes rows that an assembler is about to count, drop or carry together: as a rule, one episode.
type Entry struct {
	IDRange
	// Days lists the days on which the rows lie, in no set order and perhaps more than once.
	Days []Day
	// Day is that to whose period they belong.
	Day Day
	// Loose rows belong to no episode, and Late ones to an episode that cannot be recomputed.
	Loose, Late bool
	// Tied says that some rows of the id have equal orders, and TiedStart that the first two of these do.
	Tied, TiedStart bool
	// NewStart says that a row with the first order is new.
	NewStart bool
	// FilteredReward is as in a Tally.
	FilteredReward float64
}

// Books keeps the accounts of update, which has a table and a tally for each period.
type Books interface {
	// Enter returns the tally for the entry's rows. The next episode to be folded, if any, is the entry's.
	Enter(*Entry) *Tally
	// Follows is told when the entry's episode ended, if Rules.Sequenced is set. It is false if that is too late to count it.
	Follows(*Moment) bool
}

// dated reports whether an episode's times decide what becomes of it.
func (a *Assembler) dated() bool { return a.Books != nil || a.Window > 0 }

// ahead reports whether update must leave rows with that time open, as the log has not come so far.
func (a *Assembler) ahead(t int64) bool {
	return a.Mode == Nightly && a.Clock != NoClock && DayOf(t) > DayOf(a.Clock)
}

// outside reports whether the window leaves out the episode of the entry.
func (a *Assembler) outside() bool { return a.Window > 0 && !a.InWindow(DayOf(a.entry.Last)) }

// startEntry describes rows whose orders are those.
func (a *Assembler) startEntry(orders []uint64) {
	e := &a.entry
	days := e.Days[:0]
	*e = Entry{} // setting fields in place is several times as fast as copying a literal
	e.ID = a.id
	e.Until = Forever
	if len(orders) > 0 {
		e.From, e.Last = extremes(orders)
	}
	if !a.Timed {
		days = append(days, 0)
		e.Days = days
		return
	}
	e.Day = DayOf(e.Last)
	days = append(days, e.Day)
	if DayOf(e.From) != e.Day {
		for _, order := range orders {
			if day := DayOf(int64(order)); day != days[len(days)-1] {
				days = append(days, day)
			}
		}
	}
	e.Days = days
}

func extremes(orders []uint64) (least, most int64) {
	least, most = math.MaxInt64, math.MinInt64
	for _, order := range orders {
		least = min(least, int64(order))
		most = max(most, int64(order))
	}
	return least, most
}

// measureRun starts the entry of rows [first, end), which are a whole episode.
func (a *Assembler) measureRun(first, end int) {
	if a.Filters || a.Stream {
		rows := a.pick(first, end)
		a.measure(rows)
		a.bound(rows, closedByFlag)
		return
	}
	orders := a.rows.Words[Order]
	a.startEntry(orders[min(first, len(orders)):min(end, len(orders))])
}

// measure starts the entry of some rows, which are in order if the id is cut.
func (a *Assembler) measure(rows []int32) {
	if !a.dated() {
		return
	}
	a.orders = a.orders[:0]
	if orders := a.rows.Words[Order]; len(orders) > 0 {
		for _, row := range rows {
			a.orders = append(a.orders, orders[row])
		}
	}
	a.startEntry(a.orders)
	if a.Books == nil {
		return
	}
	e := &a.entry
	for i := 0; a.Filters && i < len(rows); i++ {
		if reward := a.rows.Floats(Reward)[rows[i]]; a.has(rows[i], Filtered) && math.Abs(reward) <= math.MaxFloat64 {
			e.FilteredReward += reward
		}
	}
	if !a.Stream {
		return
	}
	first := 1
	for a.HasOrder && first < len(rows) && a.orders[first] == a.orders[0] {
		first++
	}
	e.TiedStart = first > 1
	e.NewStart = slices.ContainsFunc(rows[:first], a.isNew)
}

func (a *Assembler) isNew(row int32) bool {
	object, _ := SplitRowRef(a.rows.Words[RowRef][row])
	return a.New[object]
}

// enter switches to the tally of the entry.
func (a *Assembler) enter() {
	if a.Books == nil {
		return
	}
	tally := a.Books.Enter(&a.entry)
	if a.Tally == &a.unentered {
		tally.Add(&a.unentered)
		a.unentered = Tally{}
	}
	a.Tally = tally
	if a.Filters {
		a.addFilteredReward(a.entry.FilteredReward)
	}
}

// enterEnded is enter for an episode that ended at that row. Alpha applies episodes as they end, so its periods go by that.
func (a *Assembler) enterEnded(last int32, ending Ending) {
	if a.Sequenced && a.Timed {
		a.entry.Day = DayOf(a.endOrder(last, ending))
	}
	a.enter()
}

// enterLoose is enter for a row of no episode.
func (a *Assembler) enterLoose(row int32) {
	a.measure([]int32{row})
	a.entry.Loose = true
	a.enter()
}

// IsLoose reports whether a row with those flags has no place in any episode.
func IsLoose(flags uint64) bool { return flags&Filtered != 0 && flags&unordered != 0 }

// dropLate drops the new rows that belong to episodes which are counted and cannot be recomputed. Flags mark some of
// them. The others are the rest of such an episode, and must not become a new one.
func (a *Assembler) dropLate(rows []int32) []int32 {
	a.sortByOrder(rows)
	flags := a.rows.Words[Flags]
	// While joined, a new row goes with the one before, unless there is a pause.
	joined := !a.Cuts()
	leading := true
	var last int64
	return slices.DeleteFunc(rows, func(row int32) bool {
		marks := flags[row] & (TooLate | Continues)
		flags[row] &^= marks
		order := a.rows.word(Order, row)
		follows := joined && a.isNew(row) && (a.Idle == 0 || !a.pauses(last, order))
		late := marks&TooLate != 0 || follows || marks != 0 && leading && a.startsMidEpisode(row)
		switch {
		case !late:
			joined = joined && !a.Cuts()
			leading = false
			return false
		case !a.shapesEpisodes(row):
			a.filterLoose(row)
			return true
		case a.Idle > 0:
			joined = (follows || marks == TooLate|Continues) && (!a.Stream || !a.has(row, ends))
		}
		last = order
		a.enterLate(row, joined)
		a.dropRow(Late, row)
		return true
	})
}

// enterLate is enter for a dropped row. If more of its episode may follow, later updates must know the id.
func (a *Assembler) enterLate(row int32, mayGoOn bool) {
	a.measure([]int32{row})
	a.entry.Late = true
	a.entry.Loose = !mayGoOn
	if a.Cuts() {
		a.entry.Until = a.entry.Last + a.Idle
	}
	a.enter()
}

// shapesEpisodes is false of a row that --where removes, if it can neither fill a pause or a gap, nor end an episode.
func (a *Assembler) shapesEpisodes(row int32) bool {
	return !a.has(row, Filtered) || a.has(row, ends) || a.Idle > 0 || a.HasStep || a.FinalRow || a.RewardOnArrival
}
