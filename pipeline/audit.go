package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// lateError lists the ids that an earlier update counted and that have more rows now.
// The next pass sets those rows apart. Finding them first this way needs no list of all ids in memory.
type lateError struct{ settled episode.IDRanges }

func (*lateError) Error() string { return "rows have come for episodes that are already counted" }

// auditor walks all claims in order of id, finds those that overlap, and writes the result's.
type auditor struct {
	*pass
	worker *worker
	// active holds the claims that reach the current id.
	active []episode.IDRange
	late   episode.IDRanges

	kept    episode.IDRange
	hasKept bool
}

// audit proves that no episode is counted twice or in pieces, and then that no finding lacks a choice.
func (p *pass) audit(ctx context.Context, w *worker) error {
	a := auditor{pass: p, worker: w}
	var claim episode.IDRange
	err := p.claims.Each(ctx, func(key, value []byte) error {
		if _, err := claim.Read(key, value); err != nil {
			return err
		}
		a.active = slices.DeleteFunc(a.active, func(earlier episode.IDRange) bool { return earlier.End().Compare(claim.ID) < 0 })
		for i := range a.active {
			if err := a.overlap(&a.active[i], &claim); err != nil {
				return err
			}
		}
		a.active = append(a.active, claim)
		return a.keep(&claim)
	})
	switch {
	case err != nil:
		return err
	case len(a.late) > 0:
		return &lateError{a.late}
	}
	return cmp.Or(p.checkFindings(), a.storeKept(), w.flushIDs(0))
}

// overlap judges two claims that share the id at which next starts.
func (a *auditor) overlap(earlier, next *episode.IDRange) error {
	fresh, old := earlier, next
	if fresh.Origin != 0 {
		fresh, old = old, fresh
	}
	switch {
	case old.Origin == 0:
		return episode.ErrScattered
	case fresh.Origin == 0 && fresh.From > old.Until && !fresh.StartsMidEpisode: // a later episode of a stream
		return nil
	case a.mode == episode.Nightly:
		if a.rules.Settled == nil {
			end := slices.MinFunc([]episode.ID{earlier.End(), next.End()}, episode.ID.Compare)
			a.late = append(a.late, episode.IDRange{ID: next.ID, More: end.Low - next.ID.Low, From: old.From, Until: old.Until})
		}
		return nil
	case a.opts.DistinctEpisodes || a.follows(fresh, old) || a.follows(old, fresh):
		return nil
	}
	return a.countedTwice(fresh, old, next.ID)
}

// follows reports whether all of one claim's part of a stream comes after the end of another's last episode.
func (a *auditor) follows(later, earlier *episode.IDRange) bool {
	if a.rules.HasOrder {
		return later.From > earlier.Until || earlier.EndedAtFlag && later.From > earlier.Last
	}
	if later.Origin == 0 || earlier.Origin == 0 || !a.rules.Stream {
		return false
	}
	// Without an order, files decide. The stage that finished an update's open rows has checked them itself.
	after, before := a.priors[later.Origin-1], a.priors[earlier.Origin-1]
	return earlier.Until != episode.Forever && !after.isStrangerTo(before) || earlier.EndedAtFlag && slices.Min(after.numbers) > slices.Max(before.numbers)
}

func (a *auditor) countedTwice(fresh, old *episode.IDRange, id episode.ID) error {
	what := "episode"
	if a.rules.Stream {
		what = "stream"
	}
	if types := a.header.ID; len(types) == 1 && types[0].IsWord() {
		what += " " + (&column.Vector{Type: types[0], Words: []uint64{id.Low}}).Text(0)
	} else {
		what = "the same " + what
	}
	where := fmt.Sprintf("%s has counted %s, and another result holds more rows of it", a.priors[old.Origin-1].Location, what)
	if fresh.Origin != 0 {
		where = fmt.Sprintf("%s and %s have both counted %s", a.priors[fresh.Origin-1].Location, a.priors[old.Origin-1].Location, what)
	}
	return fault.Data(`%s, so adding them up would be wrong.
  If episodes cross the results' inputs, compute each with --partial.
  If the episode was delivered twice, compute each with --partial --carry-all (or --shard I/N --carry-all): merge then drops the copy.
  If ids restart in each file, compute each with --episode _file,ID_COLUMN.
  If equal ids in different results are different episodes, merge with --distinct-episodes`, where)
}

// keep adds a claim to the result's, unless it is open or has expired.
func (a *auditor) keep(c *episode.IDRange) error {
	if a.annex == nil || c.Open || a.expire(c) {
		return nil
	}
	next, kept := *c, &a.kept
	// Times serve to tell the parts of a stream apart, and to expire update's ids.
	if next.Origin, next.StartsMidEpisode = 0, false; !a.rules.Cuts() && a.mode != episode.Nightly {
		next.Last = 0
	}
	switch {
	case !a.hasKept:
	case kept.End().Compare(next.ID) >= 0:
		kept.More = max(kept.More, next.End().Low-kept.ID.Low)
		kept.From, kept.Last = min(kept.From, next.From), max(kept.Last, next.Last)
		kept.Until, kept.EndedAtFlag = max(kept.Until, next.Until), kept.EndedAtFlag && next.EndedAtFlag
		return nil
	case !a.rules.Cuts() && kept.Absorb(&next):
		return nil
	}
	err := a.storeKept()
	a.kept, a.hasKept = next, true
	return err
}

// expire reports whether an update no longer keeps a claim, by the log's own clock.
func (a *auditor) expire(c *episode.IDRange) bool {
	if a.mode != episode.Nightly || a.clock() == nil || c.Last == 0 {
		return false
	}
	last := c.Last
	if c.Until != episode.Forever {
		last = max(last, c.Until)
	}
	if last >= a.rules.Clock-int64(a.header.Settings.KeepIDs) {
		return false
	}
	a.forgotten = later(a.forgotten, &last)
	return true
}

func (a *auditor) storeKept() error {
	if !a.hasKept {
		return nil
	}
	if !a.rules.Cuts() {
		a.kept.From = a.kept.Last
	}
	return a.worker.storeClaim(&a.kept)
}
