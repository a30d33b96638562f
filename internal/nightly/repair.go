package nightly

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// The reasons to recompute a period, other than a removed file.
const (
	forLateRows = "late rows"
	forSequence = "an episode ends before some that are applied"
	forPath     = "a new file sorts before one that was read"
	forClock    = "the clock went back"
	forSettings = "--final-flag"
	forTies     = "ties with a day that is recomputed"
)

// blockage says why a period cannot be recomputed.
type blockage struct {
	// day is set if dated is.
	day   episode.Day
	dated bool
	// file is nil if rows of the period were dropped.
	file *File
}

func (b *blockage) String() string {
	what := "the result"
	if b.dated {
		what = b.day.String()
	}
	switch {
	case b.file == nil:
		return what + " cannot be recomputed, as late rows of it were dropped"
	case b.file.Skipped:
		return fmt.Sprintf("%s cannot be recomputed without %s as it was before it changed", what, b.file.Name)
	case b.file.foundInPart:
		return fmt.Sprintf("%s cannot be recomputed without %s, which is gone; %s", what, b.file.Name, foundInPart)
	}
	return fmt.Sprintf("%s cannot be recomputed without %s, which is gone", what, b.file.Name)
}

// Remedies lists what can be done about a repair that needs a file which is gone.
const Remedies = "put the file back, use --on-gone forget if the listed files are the whole log, or --rebuild to start again from them"

// stop is the error for a repair that has that cause, and cannot be made.
func (b *blockage) stop(cause string) error {
	return fault.Data("%s, and %v; %s", cause, b, Remedies)
}

// neededDays returns the days on which the rows of the stale periods lie.
func (h *History) neededDays() map[episode.Day]bool {
	days := map[episode.Day]bool{}
	for _, p := range h.Periods {
		if !p.stale() {
			continue
		}
		for _, day := range p.Days {
			days[day] = true
		}
	}
	return days
}

// Repairs reports whether this update takes anything out of the result.
func (h *History) Repairs() bool {
	return h.removesFiles() || slices.ContainsFunc(h.Periods, (*Period).stale)
}

// countDecisions counts the periods that are stale or blocked. It only grows, so passes come to an end.
func (h *History) countDecisions() (n int) {
	for _, p := range h.Periods {
		if p.stale() || p.blocked != nil {
			n++
		}
	}
	return n
}

// invalidate has this update recompute a period. If that cannot be done, it sets p.blocked.
func (h *History) invalidate(ctx context.Context, p *Period, reason string) (err error) {
	if p.stale() || p.blocked != nil {
		return nil
	}
	group := h.tiedWith(p)
	legacy := h.legacy()
	if legacy != nil && slices.ContainsFunc(group, func(q *Period) bool { return q.Legacy || q.Days[0] <= legacy.To }) {
		return h.invalidateAll(ctx, p, reason)
	}
	for _, q := range group {
		p.blocked, err = h.findBlockage(ctx, q)
		if p.blocked != nil || err != nil {
			return err
		}
	}
	for _, q := range group {
		if !q.stale() {
			q.staleReason = forTies
		}
	}
	p.staleReason = reason
	return nil
}

// mustInvalidate is invalidate for a change that no choice can drop. The cause starts the message if the period is blocked.
func (h *History) mustInvalidate(ctx context.Context, p *Period, reason, cause string) error {
	if err := h.invalidate(ctx, p, reason); err != nil || p.blocked == nil {
		return err
	}
	return p.blocked.stop(cause)
}

// tiedWith returns a period and those with which it must be recomputed, as a time does not say which of them a row belongs to.
func (h *History) tiedWith(p *Period) []*Period {
	group := []*Period{p}
	for i := 0; i < len(group); i++ {
		for _, day := range h.TiedDays {
			for _, other := range h.Periods {
				if group[i].hasRowsOn(day) && other.hasRowsOn(day) && !slices.Contains(group, other) {
					group = append(group, other)
				}
			}
		}
	}
	return group
}

func (h *History) findBlockage(ctx context.Context, p *Period) (*blockage, error) {
	if p.Lossy {
		return &blockage{day: p.From, dated: h.log.timed}, nil
	}
	for _, f := range h.Files {
		if f.fresh || f.isRemoved() || f.entry != nil && !f.Skipped {
			continue
		}
		at := slices.IndexFunc(p.Days, f.neededFor)
		if at < 0 {
			continue
		}
		readable, err := f.readable(ctx, h.store)
		if err != nil || !readable {
			return &blockage{day: p.Days[at], dated: h.log.timed, file: f}, err
		}
	}
	return nil, nil
}

// invalidateAll reads every file as if it were fresh, as a legacy period does not say which rows are its own.
func (h *History) invalidateAll(ctx context.Context, p *Period, reason string) error {
	read := where(h.keptFiles(), func(f *File) bool { return !f.fresh })
	for _, f := range read {
		readable, err := f.readable(ctx, h.store)
		if err != nil || !readable {
			p.blocked = &blockage{file: f}
			return err
		}
	}
	for _, f := range h.freshFiles() { // they are surveyed again
		f.Days, f.Samples = nil, nil
	}
	for _, f := range read {
		h.reread(f, f.entry, rebuilt)
	}
	for _, q := range h.Periods {
		q.staleReason = reason
	}
	h.surveyed = false
	h.late = lateRows{}
	h.changed, h.moved = nil, nil
	return nil
}

// planRepairs sets the clock, and finds the periods that the survey shows to be stale.
func (h *History) planRepairs(ctx context.Context) error {
	h.surveyed = true
	h.setClock()
	for _, step := range []func(context.Context) error{h.invalidateRemoved, h.invalidateExpired, h.invalidateByPath, h.invalidateByClock} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// invalidateRemoved is for the periods that have rows of removed files, unless those rows have only moved.
func (h *History) invalidateRemoved(ctx context.Context) error {
	h.compareDays()
	for _, f := range where(h.Files, (*File).isRemoved) {
		for _, p := range h.Periods {
			if !h.removalAffects(f, p) {
				continue
			}
			cause := f.Name + " " + string(f.removed)
			if err := h.invalidate(ctx, p, cause); err != nil {
				return err
			}
			switch {
			case p.blocked == nil:
			case f.removed == forgotten:
				return p.blocked.stop(cause)
			case h.OnChanged != skip:
				return fmt.Errorf("%w; or else --on-changed skip, to leave changed files as they were read", p.blocked.stop(cause))
			default:
				h.skipChanges()
				h.setClock()
				return h.invalidateRemoved(ctx)
			}
		}
	}
	return nil
}

// removalAffects reports whether a period could be different for the removal of a file.
func (h *History) removalAffects(f *File, p *Period) bool {
	if f.unhashed() {
		return p.Legacy
	}
	for day := range f.Days {
		if p.hasRowsOn(day) && (h.changed[day] || p.Tied || h.log.dependsOnPlaces() || slices.Contains(h.TiedDays, day)) {
			return true
		}
	}
	return false
}

// skipChanges keeps the rows of changed and replaced files as they were read, and takes what came in their place for read.
func (h *History) skipChanges() {
	for _, p := range h.Periods {
		p.staleReason = ""
		p.blocked = nil
	}
	was := map[string]*File{}
	for _, f := range h.Files {
		if f.removed == changed || f.removed == replaced {
			was[f.Location()] = f
			f.removed = ""
			f.Skipped = f.listed
			h.skippedFiles++
		}
	}
	h.Files = slices.DeleteFunc(h.Files, func(f *File) bool {
		if !f.replaces {
			return false
		}
		old := was[f.Location()]
		if old == nil {
			*f = File{Source: f.Source, Table: f.Table, Skipped: true, listed: true, entry: f.entry}
			return false
		}
		old.Skipped = old.Size != f.Size || old.Version != f.Version
		old.Size = f.Size
		old.Version = f.Version
		old.entry = f.entry
		return true
	})
}

// invalidateExpired is for the periods without ids, which the audit cannot check. Any new or removed row near them might touch them.
func (h *History) invalidateExpired(ctx context.Context) error {
	if h.log.Lists && h.log.idsFollowFiles { // no row can join another's episode
		return nil
	}
	for day, rowsChanged := range h.touchedDays() {
		reach := h.log.reach(day)
		for _, p := range h.Periods {
			if !p.lacksIDsIn(reach) || p.Outside && !h.windowReaches(reach) {
				continue
			}
			if err := h.invalidate(ctx, p, forLateRows); err != nil {
				return err
			}
			switch {
			case p.blocked == nil:
			case rowsChanged:
				return p.blocked.stop("the rows of " + day.String() + " have changed")
			default:
				h.late.addDay(day, p.blocked)
			}
		}
	}
	return nil
}

// touchedDays returns the days with new or removed rows. It is true of those on which rows that were read have changed.
func (h *History) touchedDays() map[episode.Day]bool {
	days := map[episode.Day]bool{}
	for _, f := range h.freshFiles() {
		for day := range f.Days {
			if !h.hasMoved(f, day) {
				days[day] = false
			}
		}
	}
	maps.Copy(days, h.changed)
	for day := range h.moved { // tied rows of a stream may have changed places with an end flag
		if h.log.streams && h.log.HasEnd && slices.ContainsFunc(h.Periods, func(p *Period) bool { return p.stale() && p.hasRowsOn(day) }) {
			days[day] = true
		}
	}
	return days
}

// windowReaches reports whether an episode that counts, or yet may, can have rows on those days.
func (h *History) windowReaches(days Span) bool {
	return days.overlaps(h.window()) || slices.ContainsFunc(h.OpenDays, days.has) ||
		slices.ContainsFunc(h.Periods, func(p *Period) bool { return !p.Outside && slices.ContainsFunc(p.Days, days.has) })
}

// invalidateByPath is for a stream without an order, to which a file can add only at the end.
func (h *History) invalidateByPath(ctx context.Context) error {
	if !h.log.orderedByPath() {
		return nil
	}
	for _, f := range h.outOfOrder() {
		for _, p := range h.Periods {
			if err := h.invalidate(ctx, p, forPath); err != nil {
				return err
			}
			if p.blocked != nil {
				h.late.addFile(f, p.blocked)
			}
		}
	}
	return nil
}

// invalidateByClock is for the periods that the new clock or settings would have counted differently.
func (h *History) invalidateByClock(ctx context.Context) error {
	log := &h.log
	// A pause decides whether an episode without a flag was unfinished, and the clock where the window ends.
	wentBack := h.clock < h.lastClock && (log.Window > 0 || log.Idle > 0 && log.HasEnd)
	for _, p := range h.Periods {
		var reason string
		switch {
		case p.Outside && p.overlaps(h.window()):
			reason = forClock
		case wentBack && (h.clock == episode.NoClock || p.To >= episode.DayOf(h.clock-int64(log.Idle))):
			reason = forClock
		case log.streams && !log.HasStep && log.FinalFlag == episode.Before && h.prior.Header.Settings.FinalFlag != episode.Before:
			reason = forSettings
		default:
			continue
		}
		if err := h.mustInvalidate(ctx, p, reason, "a repair is needed ("+reason+")"); err != nil {
			return err
		}
	}
	return nil
}
