package nightly

import (
	"context"
	"maps"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// matcher finds the files that are gone and whose rows have come back in others, so that those count once.
// Where rows are distinctive, samples tell that. Where they may be equal by chance, only the digests of whole files do.
type matcher struct {
	*History
	// inFresh counts the rows of fresh files with each hash that was sought. inOld has those of the resurveyed files.
	inFresh, inOld map[uint64]int64
	// holders lists the files in which each was found.
	holders map[uint64][]*File
}

// match removes the files that others replace. It stops where the log does not tell whether they do.
func (h *History) match(ctx context.Context, surveys []*fileSurvey) error {
	if h.OnChanged == takeAsNew {
		return nil
	}
	m := matcher{h, map[uint64]int64{}, map[uint64]int64{}, map[uint64][]*File{}}
	for _, s := range surveys {
		found := m.inOld
		if s.file.fresh {
			found = m.inFresh
		}
		for hash, count := range s.found {
			found[hash] += count
			m.holders[hash] = append(m.holders[hash], s.file)
		}
	}
	var distinctive, plain []*File
	for _, f := range h.keptFiles() {
		switch {
		case f.listed || f.fresh || f.resurvey:
		case f.unhashed():
			if err := m.matchUnhashed(f); err != nil {
				return err
			}
		case len(f.Samples) == 0:
		case h.log.distinctive(f):
			distinctive = append(distinctive, f)
		case f.vanished() || f.Samples.full():
			plain = append(plain, f)
		}
	}
	m.matchSamples(distinctive)
	if err := m.matchInPart(ctx, distinctive); err != nil {
		return err
	}
	m.markReplacements()
	m.matchCompanions(plain, surveys)
	for m.matchDigests(plain) { // some files are neighbours only once others are matched
	}
	for _, f := range plain {
		if f.copied {
			f.removed = replaced
		}
	}
	return m.checkUnmatched(plain)
}

func (m matcher) isInFresh(s sample) bool { return m.inFresh[s.Hash] > 0 }

func (m matcher) isInOld(s sample) bool { return m.inOld[s.Hash] > 0 }

// matchSamples takes files for replaced if others have all their samples, and enough rows for the rest.
func (m matcher) matchSamples(gone []*File) {
	for _, isFound := range []func(sample) bool{m.isInOld, m.isInFresh} {
		whole := where(gone, func(f *File) bool { return !f.isRemoved() && f.Samples.count(isFound) == len(f.Samples) })
		if !m.mayHoldAllRows(whole) {
			whole = where(whole, (*File).vanished)
		}
		if !m.mayHoldAllRows(whole) {
			continue
		}
		for _, f := range whole {
			f.removed = replaced
		}
	}
}

// matchInPart is for a file that vanishes just as a part of its rows appears in new ones. It may have been rewritten without
// the rest. It may as well have expired while that part was delivered again, so the user must say which.
func (m matcher) matchInPart(ctx context.Context, gone []*File) error {
	const minSamples = 3 // fewer are what the retries of a producer give
	for _, f := range gone {
		f.foundInPart = !f.isRemoved() && f.vanished() && f.Samples.count(m.isInFresh) >= min(minSamples, len(f.Samples)/2+1)
		switch {
		case !f.foundInPart:
		case m.OnChanged == takeAsRewrite:
			f.removed = replaced
		case m.log.hasIDs || m.OnGone == keep: // with ids, the audit stops if those rows are of counted episodes
		default:
			inPlace, err := f.readable(ctx, m.store)
			if err != nil {
				return err
			}
			if !inPlace {
				return fault.Data("%s is gone; %s; use --on-gone keep if those rows are new", f.Name, foundInPart)
			}
		}
	}
	return nil
}

const foundInPart = "the new files have some of its rows but not all, and --on-changed rewrite takes the rest for deleted"

// mayHoldAllRows is false if the counts and sums of some day prove that rows of the files are in no other.
func (m matcher) mayHoldAllRows(gone []*File) bool {
	isHolder := map[*File]bool{}
	for _, f := range gone {
		for _, s := range f.Samples {
			for _, holder := range m.holders[s.Hash] {
				isHolder[holder] = true
			}
		}
	}
	holders := calendarOf(where(m.Files, func(f *File) bool { return isHolder[f] }))
	all := calendarOf(where(m.Files, func(f *File) bool { return f.fresh || isHolder[f] }))
	// A file and its copy may have gone together.
	distinct := map[digest]*File{}
	for _, f := range gone {
		distinct[f.digest()] = f
	}
	for day, had := range calendarOf(slices.Collect(maps.Values(distinct))) {
		// Files without any sample hold new rows as a rule, which must not make up for missing ones.
		has, found := holders[day]
		if !found || digestOf(all[day]) == digestOf(had) {
			has = all[day]
		}
		if has.Rows <= had.Rows && digestOf(has) != digestOf(had) {
			return false
		}
	}
	return true
}

// markReplacements marks the fresh files that have a sample of a removed one.
func (m matcher) markReplacements() {
	for _, f := range m.Files {
		if !f.isRemoved() || !m.log.distinctive(f) {
			continue
		}
		for _, s := range f.Samples {
			for _, holder := range m.holders[s.Hash] {
				holder.replaces = holder.fresh
			}
		}
	}
}

// matchCompanions is for a file with times, but too few rows to be distinctive. Finding them in a known replacement is enough.
func (m matcher) matchCompanions(gone []*File, surveys []*fileSurvey) {
	if !m.log.timed {
		return
	}
	found := map[uint64]int64{}
	for _, s := range surveys {
		for hash, count := range s.found {
			if s.file.replaces {
				found[hash] += count
			}
		}
	}
	for _, f := range gone {
		if f.Samples.allIn(found) {
			f.removed = replaced
		}
	}
}

// allIn reports whether each hash was found at least as often as the file had it.
func (s samples) allIn(found map[uint64]int64) bool {
	return !slices.ContainsFunc(s, func(s sample) bool { return found[s.Hash] < s.Count })
}

// matchDigests replaces neighbouring files by fresh ones with the very same rows. It reports whether any were.
func (m matcher) matchDigests(gone []*File) (matched bool) {
	gone = where(gone, func(f *File) bool { return !f.isRemoved() && f.Samples.allIn(m.inFresh) })
	if len(gone) == 0 {
		return false
	}
	freshRuns := map[digest][][]*File{}
	eachRun(where(m.keptFiles(), func(f *File) bool { return f.fresh && !f.replaces }), func(run []*File, d digest) bool {
		freshRuns[d] = append(freshRuns[d], run)
		return false
	})
	eachRun(gone, func(run []*File, d digest) bool {
		unused := slices.IndexFunc(freshRuns[d], func(files []*File) bool {
			return !slices.ContainsFunc(files, func(f *File) bool { return f.replaces })
		})
		if unused < 0 || slices.ContainsFunc(run, (*File).isRemoved) {
			return false
		}
		for _, f := range freshRuns[d][unused] {
			f.replaces = true
		}
		for _, f := range run {
			f.removed = replaced
			for _, s := range f.Samples {
				m.inFresh[s.Hash] -= s.Count
			}
		}
		matched = true
		return true
	})
	return matched
}

// checkUnmatched stops where rows without ids look as if they had been compacted together with others, which no hash can prove.
func (m matcher) checkUnmatched(gone []*File) error {
	gone = where(gone, func(f *File) bool { return !f.isRemoved() && f.vanished() })
	if len(gone) == 0 || m.OnGone == keep {
		return nil
	}
	const alike = "the new files have rows like its own"
	needed := map[uint64]int64{}
	for _, f := range gone {
		// A rewrite may have left out a few rows.
		exact := f.Samples.count(func(s sample) bool { return m.inFresh[s.Hash] == s.Count })
		if exact >= sampleSize*3/4 {
			return cannotTell(f, alike)
		}
		for _, s := range f.Samples {
			needed[s.Hash] += s.Count
		}
	}
	for hash, count := range needed {
		if m.inFresh[hash] < count {
			return nil
		}
	}
	return cannotTell(gone[0], alike)
}

func cannotTell(f *File, evidence string) error {
	return fault.Data("%s is gone, and %s, but with no ids to tell whether they are the same; "+
		"use --on-gone forget if the listed files are the whole log, or --on-gone keep if all their rows are new", f.Name, evidence)
}

// matchUnhashed is for a file of version 1. An ETag tells of the contents, and a modification time does not.
// Rows that have come again are then told by their ids, in the audit, or else by their times.
func (m matcher) matchUnhashed(gone *File) error {
	if gone.Gone {
		return nil
	}
	fresh := m.freshFiles()
	sameSize := where(fresh, func(f *File) bool { return f.Size == gone.Size })
	if slices.ContainsFunc(sameSize, func(f *File) bool { return f.Version == gone.Version && storage.Remote(f.Name) }) {
		gone.removed = replaced
		return nil
	}
	mayBeOld := len(fresh) > 0 && (!m.log.timed || m.lateRows > 0 || len(sameSize) > 0)
	if mayBeOld && !m.log.hasIDs && m.OnGone != keep {
		return cannotTell(gone, "the new files may have its rows, of which version 1 kept no hashes")
	}
	return nil
}

// checkReplacements stops if a stale period has an id that the pass lacks, although no rows were to be taken out.
// Samples and counts miss that where the file that has a part of the old rows has enough new ones too.
func (p *Pass) checkReplacements() error {
	removed := where(p.Files, (*File).isRemoved)
	mayLoseRows := slices.ContainsFunc(removed, func(f *File) bool { return f.removed != replaced })
	if len(removed) == 0 || mayLoseRows || !p.log.hasIDs || p.OnChanged == takeAsRewrite || p.late.cause != nil {
		return nil
	}
	for _, period := range p.Periods {
		if !period.stale() {
			continue
		}
		err := period.ids.eachRange(func(r *episode.IDRange) error {
			for i := range r.More + 1 {
				if !p.seen.mayHave(episode.ID{High: r.ID.High, Low: r.ID.Low + i}) {
					return fault.Data("%s is gone; %s; or else put the file back, or use --on-changed new --on-late drop", removed[0].Name, foundInPart)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
