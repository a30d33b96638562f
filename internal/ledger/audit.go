package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// auditor walks all ranges in order of id, finds those that overlap, and writes the result's.
type auditor struct {
	*IDs
	out idBlock
	// kept is the range that is stored next, unless it can be extended.
	kept    episode.IDRange
	hasKept bool
}

// Audit proves that no episode is counted twice or in pieces, and stores the ids. All recorders must be closed.
// It returns episode.ErrScattered if the mappers' guess was wrong.
func (ids *IDs) Audit(ctx context.Context) error {
	a := auditor{IDs: ids, out: idBlock{annex: ids.Annex}}
	if err := ids.sorter.Sweep(ctx, a.overlap, a.keep); err != nil {
		return err
	}
	if err := a.storeKept(); err != nil {
		return err
	}
	return a.out.flush()
}

// overlap checks two ranges that share the id at which next starts.
func (a *auditor) overlap(earlier, next *episode.IDRange) error {
	fresh, old := earlier, next
	if fresh.Origin != 0 {
		fresh, old = old, fresh
	}
	switch {
	case old.Origin == 0:
		return episode.ErrScattered
	case fresh.Origin == old.Origin: // periods of one update
		return nil
	case fresh.Origin == 0 && a.Priors[old.Origin-1].Header.Nightly != nil && len(a.Priors) == 1: // update has checked its open rows
		return nil
	case a.DistinctEpisodes || a.follows(fresh, old) || a.follows(old, fresh):
		return nil
	}
	return a.countedTwice(fresh, old, next.ID)
}

// follows reports whether all of one range's part of a stream comes after the end of another's last episode.
func (a *auditor) follows(later, earlier *episode.IDRange) bool {
	if later.StartsMidEpisode && !a.checked(later, earlier) {
		return false
	}
	if a.Rules.HasOrder {
		return later.From > earlier.Until || earlier.EndedAtFlag && later.From > earlier.Last
	}
	if later.Origin == 0 && earlier.Until != episode.Forever {
		return true
	}
	if later.Origin == 0 || earlier.Origin == 0 || !a.Rules.Stream {
		return false
	}
	// Without an order, files decide. The stage that finished an update's open rows has checked them itself.
	after := a.Priors[later.Origin-1]
	before := a.Priors[earlier.Origin-1]
	return earlier.Until != episode.Forever && after.SameMerge(before) || earlier.EndedAtFlag && slices.Min(after.numbers) > slices.Max(before.numbers)
}

// checked reports whether two ranges come from stages of one merge.
func (a *auditor) checked(one, other *episode.IDRange) bool {
	return one.Origin > 0 && other.Origin > 0 && a.Priors[one.Origin-1].SameMerge(a.Priors[other.Origin-1])
}

func (a *auditor) countedTwice(fresh, old *episode.IDRange, id episode.ID) error {
	what := "episode"
	if a.Rules.Stream {
		what = "stream"
	}
	if types := a.Header.ID; len(types) == 1 && types[0].IsWord() {
		what += " " + (&column.Vector{Type: types[0], Words: []uint64{id.Low}}).Text(0)
	} else {
		what = "the same " + what
	}
	where := fmt.Sprintf("%s has counted %s, and another result holds more rows of it", a.Priors[old.Origin-1].Location, what)
	if fresh.Origin != 0 {
		where = fmt.Sprintf("%s and %s have both counted %s", a.Priors[fresh.Origin-1].Location, a.Priors[old.Origin-1].Location, what)
	}
	return fault.Data(`%s, so adding them up would be wrong.
  If episodes cross the results' inputs, compute each with --partial.
  If the episode was delivered twice, compute each with --partial --carry-all (or --shard I/N --carry-all): merge then drops the copy.
  If ids restart in each file, compute each with --episode _file,ID_COLUMN.
  If equal ids in different results are different episodes, merge with --distinct-episodes`, where)
}

// keep adds a range to the result's, unless it is open.
func (a *auditor) keep(c *episode.IDRange) error {
	if a.Annex == nil || c.Open {
		return nil
	}
	kept := &a.kept
	next := *c
	next.Origin = 0
	switch {
	case !a.hasKept:
	case kept.End().Compare(next.ID) >= 0:
		kept.StartsMidEpisode = kept.StartsMidEpisode && kept.From <= next.From || next.StartsMidEpisode && next.From <= kept.From
		Cover(kept, &next)
		kept.EndedAtFlag = kept.EndedAtFlag && next.EndedAtFlag
		return nil
	case !a.Rules.Cuts() && kept.Absorb(&next):
		return nil
	}
	err := a.storeKept()
	a.kept = next
	a.hasKept = true
	return err
}

func (a *auditor) storeKept() error {
	if !a.hasKept {
		return nil
	}
	a.coarsen(&a.kept)
	return a.out.add(&a.kept)
}

// Later returns the later of two times, either of which may be unknown.
func Later(a, b *int64) *int64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}
