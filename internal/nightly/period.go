package nightly

import (
	"context"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/sink"
)

// Span is a range of days, with both ends.
type Span struct {
	From episode.Day `json:"from"`
	To   episode.Day `json:"to"`
}

// No time lies as early as minDay, or as late as maxDay.
const minDay, maxDay episode.Day = -1 << 20, 1 << 20

var allDays, noDays = Span{minDay, maxDay}, Span{maxDay, minDay}

func (s Span) has(day episode.Day) bool { return s.From <= day && day <= s.To }

func (s Span) overlaps(other Span) bool { return s.From <= other.To && other.From <= s.To }

// cover widens the span to hold another.
func (s *Span) cover(other Span) {
	s.From = min(s.From, other.From)
	s.To = max(s.To, other.To)
}

// Period is the episodes that ended in a span of days. No two periods overlap, but for a legacy one.
type Period struct {
	Span
	Summary sink.Summary `json:"summary"`
	// Days lists, in order, the days on which its rows lie.
	Days []episode.Day `json:"days"`
	// Until is the latest order at which a new row could belong to one of its episodes.
	Until int64 `json:"until"`
	// Last is when its last episode ended, if their sequence matters.
	Last *episode.Moment `json:"last,omitempty"`
	// Expired says that some of its ids are no longer kept.
	Expired bool `json:"expired,omitempty"`
	// Outside says that it has left the window, and has no table.
	Outside bool `json:"outside,omitempty"`
	// Tied says that input order placed some of its rows.
	Tied bool `json:"tied,omitempty"`
	// Lossy says that late rows of it were dropped, so that it is no longer what its files would give.
	Lossy bool `json:"lossy,omitempty"`
	// Legacy marks all that a result of version 1 held. Its Days are not known.
	Legacy bool `json:"legacy,omitempty"`
	// Forgotten is the last day of the ids that a legacy period lacks.
	Forgotten *episode.Day `json:"forgotten,omitempty"`

	// table is a result of its own.
	table chunks
	// ids has the ranges of all its episodes, and crossing of those with rows outside of its span, which never expire.
	ids, crossing chunks
	// original stands for the table of a legacy period, until that has been stored.
	original *sink.Result
	// staleReason says why this update recomputes it, and blocked why it cannot.
	staleReason string
	blocked     *blockage
}

func emptyPeriod() Period { return Period{Span: noDays, Until: math.MinInt64} }

func (p *Period) stale() bool { return p.staleReason != "" }

// hasRowsOn reports whether some of the period's rows may lie on that day.
func (p *Period) hasRowsOn(day episode.Day) bool {
	_, found := slices.BinarySearch(p.Days, day)
	return found || p.Legacy && day <= p.To
}

// lacksIDsIn looks only within the period's span, as the ids of crossing episodes are kept.
func (p *Period) lacksIDsIn(days Span) bool {
	if p.Legacy {
		return p.Forgotten != nil && days.From <= *p.Forgotten
	}
	return p.Expired && slices.ContainsFunc(p.Days, func(day episode.Day) bool { return days.has(day) && p.has(day) })
}

// absorb adds all of another period but its table.
func (p *Period) absorb(other *Period) {
	p.cover(other.Span)
	p.Summary.Add(&other.Summary)
	p.Days = union(p.Days, other.Days)
	p.Until = max(p.Until, other.Until)
	if p.Last == nil || other.Last != nil && p.Last.Before(other.Last) {
		p.Last = other.Last
	}
	p.Expired = p.Expired || other.Expired
	p.Outside = p.Outside || other.Outside
	p.Tied = p.Tied || other.Tied
	p.Lossy = p.Lossy || other.Lossy
	p.ids = append(p.ids, other.ids...)
	p.crossing = append(p.crossing, other.crossing...)
}

func union(a, b []episode.Day) []episode.Day {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// leaveWindow drops the period's table, and counts its rows as filtered.
func (p *Period) leaveWindow() {
	rows := p.Summary.Rows.Read
	p.Summary = sink.Summary{Rows: episode.RowCounts{Read: rows, Filtered: rows}, FilteredReward: p.Summary.FilteredReward}
	p.Outside = true
	p.table = nil
}

// blocks returns what the period stores in an annex, by the kind of block.
func (p *Period) blocks() map[string]*chunks {
	return map[string]*chunks{tableBlock: &p.table, sink.IDsBlock: &p.ids, crossingBlock: &p.crossing}
}

// openTable returns nil if the period has no table.
func (p *Period) openTable(ctx context.Context, location string) (*sink.Result, error) {
	if len(p.table) == 0 {
		return p.original, nil
	}
	return p.table.openResult(ctx, location)
}
