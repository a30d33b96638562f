package pipeline

import (
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/reader"
)

// shortcut is a guess, from their statistics, at the row groups that a window makes needless. The pass that skips them must confirm it.
type shortcut struct {
	// skipped holds the groups that end before horizon.
	skipped []reader.GroupTimes
	horizon int64
}

// findShortcut returns nil if nothing can be skipped. Only a pause proves that an episode has no earlier rows.
func findShortcut(p *plan) *shortcut {
	s := p.settings()
	if s.Window == 0 || s.Idle == 0 || s.FinalRow || s.RewardOnArrival || p.mode != episode.Finish || len(p.priors) > 0 {
		return nil
	}
	groups := p.layout.GroupTimes()
	guessed := episode.Calendar{}
	for _, g := range groups {
		guessed.Add(episode.DayOf(g.Last), episode.DayCount{Timed: g.Rows})
	}
	if guessed.Clock() == episode.NoClock {
		return nil
	}
	// The guess may be a day late, and the window's first episodes start before it.
	const margin = 2
	first := episode.DayOf(guessed.Clock()-int64(s.Idle)) - s.Window.Days() + 1 - margin
	c := &shortcut{horizon: int64(first) * episode.DayLength}
	c.skipped = slices.DeleteFunc(groups, func(g reader.GroupTimes) bool { return g.Last >= c.horizon })
	if len(c.skipped) == 0 || c.horizon > guessed.Clock() { // or the horizon has overflowed
		return nil
	}
	return c
}

// holds reports whether the skipped rows could not have given the pass another clock, however they lie within their groups.
func (c *shortcut) holds(p *pass) bool {
	last := episode.DayOf(p.rules.Clock)
	if p.rules.Clock == episode.NoClock || last-p.rules.Window+1 <= episode.DayOf(c.horizon+p.rules.Idle) {
		return false
	}
	var ahead int64
	for day, count := range p.calendar {
		if day > last {
			ahead = max(ahead, count.Timed)
		}
	}
	lastDayCounts := episode.StrayShare*p.calendar[last].Timed >= c.fullestDay(p.calendar)
	noLaterDayCounts := ahead == 0 || c.typicalIsOver(p, episode.StrayShare*ahead)
	return lastDayCounts && noLaterDayCounts
}

// fullestDay bounds the rows of any day.
func (c *shortcut) fullestDay(read episode.Calendar) (most int64) {
	// steps holds by how much the skipped rows that may lie on a day differ from those of the day before.
	steps := map[episode.Day]int64{}
	for day := range read {
		steps[day] = 0
	}
	for _, g := range c.skipped {
		steps[episode.DayOf(g.First)] += g.Rows
		steps[episode.DayOf(g.Last)+1] -= g.Rows
	}
	var skipped int64
	for _, day := range slices.Sorted(maps.Keys(steps)) {
		skipped += steps[day]
		most = max(most, skipped+read[day].Timed)
	}
	return most
}

// typicalIsOver reports whether most rows are sure to lie on days of over that many.
func (c *shortcut) typicalIsOver(p *pass, rows int64) bool {
	var total, onSmallDays, skipped int64
	for _, count := range p.calendar {
		total += count.Timed
		if count.Timed <= rows {
			onSmallDays += count.Timed
		}
	}
	first := episode.DayOf(c.horizon)
	for _, g := range c.skipped {
		skipped += g.Rows
		first = min(first, episode.DayOf(g.First))
	}
	// small bounds the skipped rows that lie on small days.
	small := skipped
	days := int64(episode.DayOf(c.horizon) - first)
	if days < skipped/rows {
		small = days * rows
	}
	if p.rules.Filters || slices.ContainsFunc(c.skipped, func(g reader.GroupTimes) bool { return !g.Exact }) {
		skipped = small // the rest may not count
	}
	return 2*(onSmallDays+small) < total+skipped
}

// checkWindows refuses a result that has counted its episodes by a clock of its own, where that of all inputs would count others.
func checkWindows(p *pass) error {
	r := &p.rules
	for _, prior := range p.plan.priors {
		h := prior.Header
		if h.Clock == nil || h.Summary.Rows.CarriedOut == h.Summary.Rows.Read {
			continue
		}
		own := episode.DayOf(*h.Clock)
		last := episode.DayOf(r.Clock)
		if r.Window > 0 && own != last {
			return fault.Data("the window of %s ends on %v, and that of all inputs on %v; compute each with --partial", prior.Location, own, last)
		}
		differs := r.Clock < *h.Clock || r.Clock > *h.Clock && h.Summary.Episodes.Unfinished > 0
		if differs && r.Idle > 0 && r.HasEnd && r.OnUnfinished != episode.End && !p.plan.distinctEpisodes {
			return fault.Data("%s has told unfinished episodes from idle ones by its own latest time, which is not that of all inputs; "+
				"compute each with --partial, or give --distinct-episodes to add them up as they are", prior.Location)
		}
	}
	return nil
}

// noteRowsPastWindow says where the window ends if that may surprise: before the latest row's day, as after a day with far
// more rows than the rest, or long after the log's other days, as on a date that many wrong clocks agree on.
func noteRowsPastWindow(p *pass) {
	const longGap = 8
	if p.rules.Window == 0 || p.rules.Mode == episode.Partial || p.rules.Clock == episode.NoClock {
		return
	}
	calendar := p.calendar
	if p.periods != nil {
		calendar = p.periods.Calendar()
	}
	last := episode.DayOf(p.rules.Clock)
	threshold := calendar.Threshold()
	var earlier []episode.Day
	var laterRows int64
	for day, count := range calendar {
		if day > last {
			laterRows += count.Timed
		}
		if day < last && count.Timed >= threshold {
			earlier = append(earlier, day)
		}
	}
	if len(earlier) > 0 && last-slices.Max(earlier) > longGap {
		p.ws.note("the window ends on %v, long after the log's day before that, %v; if that date is wrong, leave its rows out with --where", last, slices.Max(earlier))
	}
	if laterRows > 0 && p.periods == nil { // update reports them as ahead of the clock
		p.ws.note("the window ends on %v and leaves out %s after it, as no later day has %d%% of the rows of a typical one", last, Count(laterRows, "row"), 100/episode.StrayShare)
	}
}
