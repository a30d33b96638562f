package nightly

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// The Origin of a stored range is the number of its period, from one.
// That of a range of the pass is below zero: the complement of these bits, with the number of its draft above them.
const (
	originNewStart = 1 << iota
	originLate
	originDraft
)

func periodOrigin(index int) int { return index + 1 }

func draftOrigin(d *Draft, e *episode.Entry) int {
	origin := d.number * originDraft
	if e.NewStart {
		origin |= originNewStart
	}
	if e.Late {
		origin |= originLate
	}
	return ^origin
}

func isStored(r *episode.IDRange) bool { return r.Origin > 0 }

func hasOriginBit(r *episode.IDRange, bit int) bool { return !isStored(r) && ^r.Origin&bit != 0 }

func (p *Pass) periodOf(stored *episode.IDRange) *Period { return p.Periods[stored.Origin-1] }

// auditor walks the ids of the pass and of the periods in order, and finds the periods that the pass touches.
type auditor struct {
	*Pass
	// inOrder says that all fresh files sort after those that were read.
	inOrder   bool
	midStarts map[episode.ID][]*midStart
	queues    spill.QueueWriter
	// lateIDs takes the ranges that are found to be too late.
	lateIDs    *ledger.IDBuffer
	lateFinder idFinder
}

// Audit proves that no episode of the pass touches one of a period. Otherwise it invalidates those periods, and returns
// ErrAgain. It returns episode.ErrScattered if the mappers' guess was wrong. All workers must be closed.
func (p *Pass) Audit(ctx context.Context) error {
	lateSorter := ledger.NewIDSorter(p.Spill)
	a := &auditor{
		Pass: p, inOrder: len(p.outOfOrder()) == 0, midStarts: map[episode.ID][]*midStart{},
		queues: spill.QueueWriter{Store: p.Spill, Memory: p.SortMemory}, lateIDs: lateSorter.Buffer(p.SortMemory),
	}
	for _, step := range []func(context.Context) error{a.loadPeriods, a.sweep, a.checkMidStarts, a.checkDroppedStreams, a.checkSequence} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if a.lateFinder.err != nil {
		return a.lateFinder.err
	}
	if a.lateIDs.Last() != nil {
		if err := p.late.addIDs(ctx, p.spill, lateSorter, a.lateIDs); err != nil {
			return err
		}
		return ErrAgain
	}
	if p.countDecisions() != p.decided {
		return ErrAgain
	}
	return p.checkReplacements()
}

// loadPeriods adds the stored ids that the pass could touch to its own.
func (a *auditor) loadPeriods(context.Context) error {
	earliest := int64(math.MaxInt64)
	for _, w := range a.workers {
		earliest = min(earliest, w.earliest-1)
		if w.droppedStream || len(w.midStarts) > 0 {
			earliest = math.MinInt64
		}
		a.tiedDays = append(a.tiedDays, w.tiedDays...)
		for i := range w.midStarts {
			start := &w.midStarts[i]
			a.midStarts[start.id] = append(a.midStarts[start.id], start)
		}
	}
	buffer := a.ids.Buffer(a.SortMemory)
	for i, p := range a.Periods {
		if p.stale() || p.Until < earliest {
			continue
		}
		ranges := p.ids
		if p.Expired {
			ranges = slices.Concat(p.ids, p.crossing)
		}
		err := ranges.eachRange(func(r *episode.IDRange) error {
			if r.Until < earliest || r.More == 0 && !a.seen.mayHave(r.ID) {
				return nil
			}
			r.Origin = periodOrigin(i)
			return buffer.Add(r)
		})
		if err != nil {
			return err
		}
	}
	return buffer.Flush()
}

func (a *auditor) sweep(ctx context.Context) error {
	meet := func(earlier, next *episode.IDRange) error { return a.meet(ctx, earlier, next) }
	if err := a.ids.Sweep(ctx, meet, a.visit); err != nil {
		return err
	}
	return a.queues.Flush()
}

// visit gives a range of the pass to its draft, and a stored one to the episodes that may continue it.
func (a *auditor) visit(r *episode.IDRange) error {
	if isStored(r) {
		for _, start := range a.midStarts[r.ID] {
			if r.From <= start.at && r.Last > start.from && (!isStored(&start.before) || r.Last > start.before.Last) {
				start.before = *r
			}
		}
		return nil
	}
	if r.Open {
		return nil
	}
	kept := *r
	kept.Origin = 0
	return enqueue(&a.queues, &a.drafts[^r.Origin/originDraft-1].ids, &kept)
}

// meet checks two ranges that share the id at which next starts.
func (a *auditor) meet(ctx context.Context, earlier, next *episode.IDRange) error {
	own, stored := earlier, next
	if isStored(own) {
		own, stored = stored, own
	}
	switch {
	case isStored(own) || hasOriginBit(own, originLate) || hasOriginBit(stored, originLate):
		return nil
	case !isStored(stored) && a.log.cuts():
		return nil
	case !isStored(stored):
		return episode.ErrScattered
	}
	late := a.log.lateOrders(stored)
	if a.log.cuts() && a.apart(own, stored, &late) {
		return nil
	}
	late.ID = next.ID
	late.More = min(earlier.End().Low, next.End().Low) - next.ID.Low
	return a.conflict(ctx, a.periodOf(stored), &late)
}

// apart reports whether two parts of a stream are sure to have no episode in common. It may widen the late orders.
func (a *auditor) apart(own, stored, late *episode.IDRange) bool {
	switch {
	case a.log.dropsStream(own):
		return false
	case own.From > stored.Last && own.From > stored.Until, !a.log.HasOrder && stored.Until == math.MinInt64:
		return true
	case own.From < stored.From && own.Last < stored.From:
		mayGoOn := stored.StartsMidEpisode && (a.log.Idle == 0 || own.Last >= late.From)
		return own.Until < stored.From && stored.Until != episode.Forever && !mayGoOn
	}
	// A tie with the end of an episode. Rows that were there before have been weighed against it already.
	isNew := hasOriginBit(own, originNewStart)
	if own.From > stored.Until && (a.inOrder || !isNew) || own.From == stored.Until && stored.Until == stored.Last && !isNew {
		a.tiedDays = append(a.tiedDays, a.log.dayOf(own.From))
		return true
	}
	late.Until = max(late.Until, stored.Last)
	return false
}

// conflict invalidates a period that rows of the pass touch. If it is blocked, the next pass takes those rows for late.
func (a *auditor) conflict(ctx context.Context, p *Period, late *episode.IDRange) error {
	if err := a.invalidate(ctx, p, forLateRows); err != nil || p.blocked == nil {
		return err
	}
	switch {
	case !a.late.covers(&a.lateFinder, late):
		a.late.addCause(p.blocked)
		return a.lateIDs.Add(late)
	case a.removes:
		return p.blocked.stop("rows that were read before now belong to other episodes")
	case a.OnLate != episode.Drop: // with it, what is left of the late rows stands as it is
		return fmt.Errorf("%w; or else --on-late drop", p.blocked.stop("rows have come too late"))
	}
	return nil
}

// checkMidStarts invalidates the period of the episode before each that starts in the middle.
func (a *auditor) checkMidStarts(ctx context.Context) error {
	for id, starts := range a.midStarts {
		late := &episode.IDRange{ID: id, From: math.MaxInt64, Last: math.MinInt64, Until: math.MinInt64, StartsMidEpisode: true}
		for _, start := range starts {
			days := Span{a.log.dayOf(start.from), a.log.dayOf(start.at)}
			if isStored(&start.before) {
				days.From = a.log.dayOf(start.before.Last)
				if err := a.conflict(ctx, a.periodOf(&start.before), late); err != nil {
					return err
				}
			}
			for _, p := range a.Periods {
				if !p.lacksIDsIn(days) {
					continue
				}
				if err := a.conflict(ctx, p, late); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkDroppedStreams invalidates the periods without ids if a stream is dropped whole, as any of them may have a part of it.
func (a *auditor) checkDroppedStreams(ctx context.Context) error {
	if !slices.ContainsFunc(a.workers, func(w *Worker) bool { return w.droppedStream }) {
		return nil
	}
	for _, p := range a.Periods {
		if !p.lacksIDsIn(allDays) {
			continue
		}
		if err := a.mustInvalidate(ctx, p, forLateRows, "a row without an order spoils all of its stream"); err != nil {
			return err
		}
	}
	return nil
}

// checkSequence invalidates the periods whose last episode ends after one that is to follow it.
func (a *auditor) checkSequence(ctx context.Context) error {
	for _, w := range a.workers {
		for draft, part := range w.parts {
			for _, p := range a.Periods {
				if part.first == nil || p.Last == nil || p.From > draft.span.To || !part.first.Before(a.renumbered(p.Last)) {
					continue
				}
				if err := a.invalidate(ctx, p, forSequence); err != nil {
					return err
				}
				if p.blocked != nil {
					a.late.addCause(p.blocked)
				}
			}
		}
	}
	return nil
}
