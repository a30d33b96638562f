package nightly

import (
	"context"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// auditor walks the ids of the pool and of the periods in order, and finds the periods that the pool touches.
type auditor struct {
	*Pass
	// inOrder says that all fresh files sort after those that were read.
	inOrder bool
	probes  map[episode.ID][]*probe
	// active holds the ranges that reach the current id.
	active []episode.IDRange
	late   episode.IDRanges
}

// Audit proves that no episode of the pool touches one of a period. Otherwise it undoes those periods, and returns
// ErrAgain. It returns episode.ErrScattered if the mappers' guess was wrong. All workers must be closed.
func (p *Pass) Audit(ctx context.Context) error {
	h := p.history
	inOrder := h.inOrder()
	a := &auditor{Pass: p, probes: map[episode.ID][]*probe{}}
	a.inOrder = !slices.ContainsFunc(p.files, func(f *File) bool { return f.fresh && !inOrder(f) })
	if err := a.loadPeriods(); err != nil {
		return err
	}
	var next episode.IDRange
	err := p.ids.Each(ctx, func(key, value []byte) error {
		if _, err := next.Read(key, value); err != nil {
			return err
		}
		return a.visit(ctx, &next)
	})
	if err != nil {
		return err
	}
	for _, check := range []func(context.Context) error{a.checkProbes, a.checkSpoilt, a.checkSequence} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	h.late.addIDs(a.late)
	if len(a.late) > 0 || h.countDecisions() != h.decided {
		return ErrAgain
	}
	return nil
}

// countDecisions counts the periods that are undone or blocked. It only grows, so passes come to an end.
func (h *History) countDecisions() (n int) {
	for _, p := range h.Periods {
		if p.undone != "" || p.blocked != nil {
			n++
		}
	}
	return n
}

// loadPeriods adds the ids that the pool could touch.
func (a *auditor) loadPeriods() error {
	earliest := int64(math.MaxInt64)
	for _, w := range a.workers {
		earliest = min(earliest, w.earliest-1)
		a.tiedDays = append(a.tiedDays, w.tiedDays...)
		for i := range w.probes {
			probe := &w.probes[i]
			a.probes[probe.id] = append(a.probes[probe.id], probe)
			earliest = math.MinInt64
		}
		if w.spoilt {
			earliest = math.MinInt64
		}
	}
	sorted := a.ids.Buffer(a.SortMemory)
	var key, value []byte
	for i, p := range a.history.Periods {
		if p.undone != "" || p.Until < earliest {
			continue
		}
		ranges := p.ids
		if p.Expired {
			ranges = slices.Concat(p.ids, p.claims)
		}
		err := ranges.eachRange(func(r *episode.IDRange) error {
			if r.Until < earliest {
				return nil
			}
			r.Origin = i + 1
			key = r.AppendKey(key[:0])
			value = r.AppendValue(value[:0])
			return sorted.Add(key, value)
		})
		if err != nil {
			return err
		}
	}
	return sorted.Flush()
}

func (a *auditor) visit(ctx context.Context, next *episode.IDRange) error {
	a.active = slices.DeleteFunc(a.active, func(earlier episode.IDRange) bool { return earlier.End().Compare(next.ID) < 0 })
	for i := range a.active {
		if err := a.meet(ctx, &a.active[i], next); err != nil {
			return err
		}
	}
	a.active = append(a.active, *next)
	if next.Origin > 0 {
		for _, probe := range a.probes[next.ID] {
			if next.From <= probe.at && next.Last > probe.from && (probe.before.Origin == 0 || next.Last > probe.before.Last) {
				probe.before = *next
			}
		}
		return nil
	}
	if next.Open {
		return nil
	}
	kept := *next
	kept.Origin = 0
	return a.slots[^next.Origin/originSlot-1].ids.add(a.history.spill, &kept)
}

// meet checks two ranges that share the id at which next starts.
func (a *auditor) meet(ctx context.Context, earlier, next *episode.IDRange) error {
	pooled, counted := earlier, next
	if pooled.Origin > 0 {
		pooled, counted = counted, pooled
	}
	isLate := func(r *episode.IDRange) bool { return r.Origin < 0 && ^r.Origin&originLate != 0 }
	switch {
	case pooled.Origin > 0 || isLate(pooled) || isLate(counted):
		return nil
	case counted.Origin < 0 && a.traits.cuts():
		return nil
	case counted.Origin < 0:
		return episode.ErrScattered
	}
	late := lateOrders(a.traits, counted)
	if a.traits.cuts() && a.apart(pooled, counted, &late) {
		return nil
	}
	late.ID = next.ID
	late.More = min(earlier.End().Low, next.End().Low) - next.ID.Low
	return a.conflict(ctx, counted, late)
}

// apart reports whether two parts of a stream are sure to have no episode in common. It may widen the late orders.
func (a *auditor) apart(pooled, counted, late *episode.IDRange) bool {
	switch {
	case pooled.Until == episode.Forever && !pooled.Open:
		return false
	case pooled.From > counted.Last && pooled.From > counted.Until, !a.traits.HasOrder && counted.Until == math.MinInt64:
		return true
	case pooled.From < counted.From && pooled.Last < counted.From:
		mayGoOn := counted.StartsMidEpisode && (a.traits.Idle == 0 || pooled.Last >= late.From)
		return pooled.Until < counted.From && counted.Until != episode.Forever && !mayGoOn
	}
	// A tie with the end of an episode. Rows that were there before have been weighed against it already.
	isNew := ^pooled.Origin&originNewStart != 0
	if pooled.From > counted.Until && (a.inOrder || !isNew) || pooled.From == counted.Until && counted.Until == counted.Last && !isNew {
		a.tiedDays = append(a.tiedDays, a.dayOfOrder(pooled.From))
		return true
	}
	late.Until = max(late.Until, counted.Last)
	return false
}

func (p *Pass) dayOfOrder(order int64) episode.Day {
	if !p.traits.timed {
		return 0
	}
	return episode.DayOf(order)
}

// conflict undoes the period of a counted range. If that cannot be done, the next pass takes those rows for late.
func (a *auditor) conflict(ctx context.Context, counted *episode.IDRange, late episode.IDRange) error {
	h := a.history
	p := h.Periods[counted.Origin-1]
	if err := h.undo(ctx, a.traits, p, forLateRows); err != nil || p.blocked == nil {
		return err
	}
	switch {
	case !h.late.covers(&late):
		h.late.note(p.blocked)
		a.late = append(a.late, late)
	case a.removes:
		return p.blocked.stop("rows that were read before now belong to other episodes", "")
	case h.OnLate != episode.Drop: // with it, what is left of the late rows stands as it is
		return p.blocked.stop("rows have come too late", "; or else --on-late drop")
	}
	return nil
}

// checkProbes undoes the episode before each that starts in the middle.
func (a *auditor) checkProbes(ctx context.Context) error {
	for id, probes := range a.probes {
		for _, probe := range probes {
			late := episode.IDRange{ID: id, From: math.MaxInt64, Last: math.MinInt64, Until: math.MinInt64, StartsMidEpisode: true}
			days := Span{a.dayOfOrder(probe.from), a.dayOfOrder(probe.at)}
			if probe.before.Origin != 0 {
				days.From = a.dayOfOrder(probe.before.Last)
				if err := a.conflict(ctx, &probe.before, late); err != nil {
					return err
				}
			}
			for i, p := range a.history.Periods {
				if !p.lacksIDsIn(days) {
					continue
				}
				if err := a.conflict(ctx, &episode.IDRange{Origin: i + 1}, late); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkSpoilt undoes the periods without ids if a stream is dropped whole, as any of them may have a part of it.
func (a *auditor) checkSpoilt(ctx context.Context) error {
	if !slices.ContainsFunc(a.workers, func(w *Worker) bool { return w.spoilt }) {
		return nil
	}
	for _, p := range a.history.Periods {
		if !p.lacksIDsIn(Span{always, -always}) {
			continue
		}
		if err := a.history.undo(ctx, a.traits, p, forLateRows); err != nil {
			return err
		}
		if p.blocked != nil {
			return p.blocked.stop("a row without an order spoils all of its stream", "")
		}
	}
	return nil
}

// checkSequence undoes the periods whose last episode ends after one that is to follow it.
func (a *auditor) checkSequence(ctx context.Context) error {
	h := a.history
	for _, w := range a.workers {
		for slot, g := range w.pages {
			for _, p := range h.Periods {
				if g.First == nil || p.Last == nil || p.From > slot.span.To || !g.First.Before(a.renumbered(p.Last)) {
					continue
				}
				if err := h.undo(ctx, a.traits, p, forSequence); err != nil {
					return err
				}
				if p.blocked != nil {
					h.late.note(p.blocked)
				}
			}
		}
	}
	return nil
}

// renumbered returns a moment of the last result as one of this pass.
func (p *Pass) renumbered(m *episode.Moment) *episode.Moment {
	if m == nil {
		return nil
	}
	own := *m
	own.RowRef, _ = p.history.prior.Renumber(m.RowRef) // the history has passed its checksum
	return &own
}
