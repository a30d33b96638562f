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
	forHashes   = "rows without ids need hashes, which version 1 lacks"
	forTies     = "ties with a day that is recomputed"
)

// blockage says why a period cannot be recomputed.
type blockage struct {
	day episode.Day
	// file is nil if rows of the period were dropped.
	file  *File
	dated bool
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
	}
	return fmt.Sprintf("%s cannot be recomputed without %s, which is gone", what, b.file.Name)
}

// Remedies lists what can be done about a repair that needs a file which is gone.
const Remedies = "put the file back, use --on-gone forget if the listed files are the whole log, or --rebuild to start again from them"

// stop is the error for a change that no choice can drop.
func (b *blockage) stop(cause, choice string) error {
	return fault.Data("%s, and %v; %s%s", cause, b, Remedies, choice)
}

// neededDays returns the days on which the rows of the undone periods lie.
func (h *History) neededDays() map[episode.Day]bool {
	days := map[episode.Day]bool{}
	for _, p := range h.Periods {
		for _, day := range p.Days {
			if p.undone != "" {
				days[day] = true
			}
		}
	}
	return days
}

// Repairs reports whether tonight takes anything out of the result.
func (h *History) Repairs() bool {
	return h.removesFiles() || slices.ContainsFunc(h.Periods, func(p *Period) bool { return p.undone != "" })
}

func (h *History) removesFiles() bool {
	return slices.ContainsFunc(h.Files, func(f *File) bool { return f.removed != "" })
}

// tiedWith returns a period and those with which it must be undone, as a time does not say which of them a row belongs to.
func (h *History) tiedWith(p *Period) []*Period {
	group := []*Period{p}
	for i := 0; i < len(group); i++ {
		for _, day := range h.TiedDays {
			for _, other := range h.Periods {
				if group[i].hasDay(day) && other.hasDay(day) && !slices.Contains(group, other) {
					group = append(group, other)
				}
			}
		}
	}
	return group
}

// undo has tonight recompute a period. If that cannot be done, it sets p.blocked.
func (h *History) undo(ctx context.Context, t traits, p *Period, reason string) (err error) {
	if p.undone != "" || p.blocked != nil {
		return nil
	}
	group := h.tiedWith(p)
	if legacy := h.legacy(); legacy != nil && slices.ContainsFunc(group, func(q *Period) bool { return q.Legacy || q.Days[0] <= legacy.To }) {
		return h.undoAll(ctx, p, reason)
	}
	for _, q := range group {
		p.blocked, err = h.findBlockage(ctx, t, q)
		if p.blocked != nil || err != nil {
			return err
		}
	}
	for _, q := range group {
		if q.undone == "" {
			q.undone = forTies
		}
	}
	p.undone = reason
	return nil
}

func (h *History) findBlockage(ctx context.Context, t traits, p *Period) (*blockage, error) {
	if p.Lossy {
		return &blockage{day: p.From, dated: t.timed}, nil
	}
	for _, f := range h.Files {
		if f.fresh || f.removed != "" || f.entry != nil && !f.Skipped {
			continue
		}
		at := slices.IndexFunc(p.Days, func(day episode.Day) bool { return f.Days[day].Rows > 0 && !slices.Contains(f.Strays, day) })
		if at < 0 {
			continue
		}
		readable, err := f.readable(ctx, h.store)
		if err != nil || !readable {
			return &blockage{p.Days[at], f, t.timed}, err
		}
	}
	return nil, nil
}

// undoAll reads every file as if it were fresh. Only that tells the days of the files of a legacy period.
func (h *History) undoAll(ctx context.Context, p *Period, reason string) error {
	read := slices.DeleteFunc(h.present(), func(f *File) bool { return f.fresh })
	for _, f := range read {
		readable, err := f.readable(ctx, h.store)
		if err != nil || !readable {
			p.blocked = &blockage{file: f}
			return err
		}
	}
	for _, f := range h.Files {
		if f.fresh {
			f.Days, f.Samples = nil, nil
		}
		f.suspect = false
	}
	for _, f := range read {
		listed := f.listed
		h.reread(f, f.entry)
		f.removed = rebuilt
		h.Files[len(h.Files)-1].listed = listed
	}
	for _, q := range h.Periods {
		q.undone = reason
	}
	h.surveyed = false
	h.late = lateRows{}
	h.changed, h.moved = nil, nil
	return nil
}

// plan decides, once the fresh files have been surveyed, what their rows and the removed files' undo.
func (h *History) plan(ctx context.Context, t traits) error {
	h.surveyed = true
	h.setClock(t)
	if err := h.undoRemoved(ctx, t); err != nil {
		return err
	}
	for _, step := range []func(context.Context, traits) error{h.undoExpired, h.undoByPath, h.undoByClock, h.undoUnhashed} {
		if err := step(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (h *History) setClock(t traits) {
	h.calendar = episode.Calendar{}
	for _, f := range h.Files {
		if f.removed == "" {
			h.calendar.Merge(f.Days)
		}
	}
	h.clock = h.calendar.Clock()
	if legacy := h.legacy(); legacy != nil && legacy.undone == "" && t.timed {
		h.clock = max(h.clock, h.before)
	}
	h.frontier = h.findFrontier()
}

// undoRemoved undoes the periods that have rows of removed files, unless those rows have only moved.
func (h *History) undoRemoved(ctx context.Context, t traits) error {
	h.compareDays()
	for _, f := range h.Files {
		if f.removed == "" {
			continue
		}
		for _, p := range h.Periods {
			if !h.disturbs(t, f, p) {
				continue
			}
			cause := f.Name + " " + string(f.removed)
			if err := h.undo(ctx, t, p, cause); err != nil {
				return err
			}
			switch {
			case p.blocked == nil:
			case f.removed == forgotten:
				return p.blocked.stop(cause, "")
			case h.OnChanged != skip:
				return p.blocked.stop(cause, "; or else --on-changed skip, to leave changed files as they were read")
			default:
				h.skipChanges()
				h.setClock(t)
				return h.undoRemoved(ctx, t)
			}
		}
	}
	return nil
}

// disturbs reports whether a period could be different for the removal of a file.
func (h *History) disturbs(t traits, f *File, p *Period) bool {
	if f.Legacy {
		return p.Legacy
	}
	for day := range f.Days {
		if p.hasDay(day) && (h.changed[day] || p.Tied || t.dependsOnPlaces() || slices.Contains(h.TiedDays, day)) {
			return true
		}
	}
	return false
}

// skipChanges keeps the rows of changed and replaced files as they were read, and takes what came in their place for read.
func (h *History) skipChanges() {
	for _, p := range h.Periods {
		p.undone, p.blocked = "", nil
	}
	was := map[string]*File{}
	for _, f := range h.Files {
		if f.removed == changed || f.removed == replaced {
			was[f.Location()] = f
			f.removed = ""
			f.Skipped = f.listed
			h.skipped++
		}
	}
	h.Files = slices.DeleteFunc(h.Files, func(f *File) bool {
		if !f.replaces {
			return false
		}
		if old := was[f.Location()]; old != nil {
			old.Skipped = old.Size != f.Size || old.Version != f.Version
			old.Size, old.Version, old.entry = f.Size, f.Version, f.entry
			return true
		}
		*f = File{Source: f.Source, Table: f.Table, Skipped: true, listed: true, entry: f.entry}
		return false
	})
}

// undoExpired undoes the periods without ids that a new or a removed row might touch.
func (h *History) undoExpired(ctx context.Context, t traits) error {
	if t.Lists && t.idsFollowFiles { // no row can join another's episode
		return nil
	}
	disturbed := maps.Clone(h.changed)
	for day := range h.moved { // tied rows of a stream may have changed places with an end flag
		if t.streams && t.HasEnd && slices.ContainsFunc(h.Periods, func(p *Period) bool { return p.undone != "" && p.hasDay(day) }) {
			disturbed[day] = true
		}
	}
	days := maps.Clone(disturbed)
	for _, f := range h.Files {
		for day := range f.Days {
			if f.fresh && !h.hasMoved(f, day) {
				days[day] = true
			}
		}
	}
	for day := range days {
		reach := t.reach(day)
		for _, p := range h.Periods {
			if !p.lacksIDsIn(reach) || p.Outside && !h.windowReaches(t, reach) {
				continue
			}
			if err := h.undo(ctx, t, p, forLateRows); err != nil {
				return err
			}
			if p.blocked != nil && disturbed[day] {
				return p.blocked.stop("the rows of "+day.String()+" have changed", "")
			}
			if p.blocked != nil {
				h.late.addDay(day, p.blocked)
			}
		}
	}
	return nil
}

// lacksIDsIn looks only within the period's span, as the episodes with rows outside of it have claims.
func (p *Period) lacksIDsIn(days Span) bool {
	if p.Legacy {
		return p.Forgotten != nil && days.From <= *p.Forgotten
	}
	return p.Expired && slices.ContainsFunc(p.Days, func(day episode.Day) bool { return days.has(day) && p.has(day) })
}

// windowReaches reports whether an episode that counts, or yet may, can have rows on those days.
func (h *History) windowReaches(t traits, days Span) bool {
	return days.overlaps(h.window(t)) || slices.ContainsFunc(h.OpenDays, days.has) ||
		slices.ContainsFunc(h.Periods, func(p *Period) bool { return !p.Outside && slices.ContainsFunc(p.Days, days.has) })
}

// window returns the days whose episodes count.
func (h *History) window(t traits) Span {
	if t.Window == 0 {
		return Span{always, -always}
	}
	last := episode.DayOf(h.clock)
	return Span{last - t.Window.Days() + 1, last}
}

// inOrder reports whether a fresh file comes after all that were read.
func (h *History) inOrder() func(*File) bool {
	last := -1
	for _, f := range h.Files {
		if !f.fresh && f.removed == "" {
			last = max(last, f.number)
		}
	}
	return func(f *File) bool { return f.number > last }
}

// undoByPath is for a stream without an order, to which a file can add only at the end.
func (h *History) undoByPath(ctx context.Context, t traits) error {
	inOrder := h.inOrder()
	for _, f := range h.Files {
		if !t.goesByPath() || !f.fresh || inOrder(f) {
			continue
		}
		for _, p := range h.Periods {
			if err := h.undo(ctx, t, p, forPath); err != nil {
				return err
			}
			if p.blocked != nil {
				h.late.addFile(f, p.blocked)
			}
		}
	}
	return nil
}

// undoByClock undoes the periods that tonight's clock or settings would have counted differently.
func (h *History) undoByClock(ctx context.Context, t traits) error {
	// A pause decides whether an episode without a flag was unfinished, and the clock where the window ends.
	wentBack := h.clock < h.before && (t.Window > 0 || t.Idle > 0 && t.HasEnd)
	for _, p := range h.Periods {
		var reason string
		switch {
		case p.Outside && p.overlaps(h.window(t)):
			reason = forClock
		case wentBack && (h.clock == episode.NoClock || p.To >= episode.DayOf(h.clock-int64(t.Idle))):
			reason = forClock
		case t.streams && !t.HasStep && t.FinalFlag == episode.Before && h.prior.Header.Settings.FinalFlag != episode.Before:
			reason = forSettings
		default:
			continue
		}
		if err := h.undo(ctx, t, p, reason); err != nil {
			return err
		}
		if p.blocked != nil {
			return p.blocked.stop("a repair is needed ("+reason+")", "")
		}
	}
	return nil
}

// undoUnhashed rebuilds a result of version 1 at once if its rows have no ids, as only their hashes can show a later compaction.
// If files are gone, it goes on as it is.
func (h *History) undoUnhashed(ctx context.Context, t traits) error {
	legacy := h.legacy()
	if legacy == nil || legacy.original == nil || legacy.undone != "" || t.hasIDs {
		return nil
	}
	return h.undoAll(ctx, new(Period), forHashes)
}
