package nightly

import (
	"path"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// seek returns the hashes by which tonight's fresh files would show that they have taken the place of others.
func (h *History) seek() *sought {
	s := new(sought)
	for _, f := range h.Files {
		if f.listed && f.removed == "" || h.OnChanged == takeAsNew {
			continue
		}
		for _, sample := range f.Samples {
			s.hashes.Add(sample.Hash)
			s.limit = max(s.limit, sample.Hash)
		}
	}
	return s
}

// matcher finds the files that are gone and whose rows have come back in fresh ones.
type matcher struct {
	*History
	traits
	// found counts the fresh rows with each hash that was sought.
	found map[uint64]int64
	// copied holds those that were found in files which were read before.
	copied map[uint64]bool
}

// match enters the census of the fresh files, and removes the files that they replace.
func (h *History) match(t traits, taken []*census) error {
	h.lateRows = 0
	m := matcher{h, t, map[uint64]int64{}, map[uint64]bool{}}
	for _, c := range taken {
		f := c.file
		if !f.fresh {
			for hash := range c.found {
				m.copied[hash] = true
			}
			continue
		}
		if f.Days == nil {
			f.Days = episode.Calendar{}
		}
		f.Days.Merge(c.days)
		for _, s := range c.samples {
			f.Samples.add(s)
		}
		for hash, count := range c.found {
			m.found[hash] += count
		}
		h.lateRows += c.late
	}
	if h.OnChanged == takeAsNew {
		return nil
	}
	taken = slices.DeleteFunc(taken, func(c *census) bool { return !c.file.fresh })
	var doubtful []*File
	for _, f := range h.present() {
		switch {
		case f.listed || len(f.Samples) == 0 && !f.Legacy:
		case f.Legacy:
			if err := m.matchLegacy(f); err != nil {
				return err
			}
		case t.distinctive(f):
			m.matchSamples(f)
		case f.vanished() || len(f.Samples) == sampleSize:
			doubtful = append(doubtful, f)
		}
	}
	m.markReplacements(taken)
	m.matchCompanions(doubtful, taken)
	for m.matchSums(doubtful) { // files that are neighbours once others are matched
	}
	for _, f := range doubtful {
		if f.copied {
			f.removed = replaced
		}
	}
	return m.checkDoubts(doubtful)
}

// count returns how many of a file's samples were found at least as often as it had them, and how many exactly as often.
func (m matcher) count(f *File) (enough, exact int) {
	for _, s := range f.Samples {
		if m.found[s.Hash] >= s.Count {
			enough++
		}
		if m.found[s.Hash] == s.Count {
			exact++
		}
	}
	return enough, exact
}

// mostOf allows for a rewrite that has left out a few rows, as it does when it deletes a user.
func mostOf(f *File, count int) bool { return 4*count >= 3*len(f.Samples) }

func (m matcher) matchSamples(f *File) {
	found := 0
	for _, s := range f.Samples {
		if m.found[s.Hash] > 0 {
			found++
		}
	}
	copied := !slices.ContainsFunc(f.Samples, func(s sample) bool { return !m.copied[s.Hash] })
	if copied || found == len(f.Samples) || f.vanished() && mostOf(f, found) {
		f.removed = replaced
	}
}

// markReplacements marks the fresh files that have a sample of a removed one.
func (m matcher) markReplacements(taken []*census) {
	removed := map[uint64]bool{}
	for _, f := range m.Files {
		if f.removed != "" && m.distinctive(f) {
			for _, s := range f.Samples {
				removed[s.Hash] = true
			}
		}
	}
	for _, c := range taken {
		for hash := range c.found {
			c.file.replaces = c.file.replaces || removed[hash]
		}
	}
}

// matchCompanions is for a file with times, but too few rows to be distinctive. Finding them in a known replacement is enough.
func (m matcher) matchCompanions(gone []*File, taken []*census) {
	found := map[uint64]int64{}
	for _, c := range taken {
		for hash, count := range c.found {
			if c.file.replaces && m.timed {
				found[hash] += count
			}
		}
	}
	for _, f := range gone {
		if !slices.ContainsFunc(f.Samples, func(s sample) bool { return found[s.Hash] < s.Count }) {
			f.removed = replaced
		}
	}
}

// digest stands for a multiset of rows.
type digest struct {
	rows int64
	hash uint64
}

func (d *digest) add(count episode.DayCount) {
	d.rows += count.Rows
	d.hash += count.Hash
}

func (f *File) digest() (d digest) {
	for _, count := range f.Days {
		d.add(count)
	}
	return d
}

// eachRun gives use neighbouring files with their digest, the longest runs first, until it has used them.
// Of many files it tries only all together and each alone.
func eachRun(files []*File, use func([]*File, digest) (used bool)) {
	const maxFiles = 512
	sums := make([]digest, len(files)+1)
	for i, f := range files {
		d := f.digest()
		sums[i+1] = digest{sums[i].rows + d.rows, sums[i].hash + d.hash}
	}
	for n := len(files); n > 0; n-- {
		if len(files) > maxFiles && n != 1 && n != len(files) {
			continue
		}
		for from := 0; from+n <= len(files); from++ {
			if use(files[from:from+n], digest{sums[from+n].rows - sums[from].rows, sums[from+n].hash - sums[from].hash}) {
				from += n - 1
			}
		}
	}
}

// matchSums is for rows that may be equal by chance. Files are then replaced only by files with the very same rows.
// It reports whether any were.
func (m matcher) matchSums(gone []*File) (matched bool) {
	gone = slices.DeleteFunc(slices.Clone(gone), func(f *File) bool {
		enough, _ := m.count(f)
		return enough < len(f.Samples) || f.removed != ""
	})
	if len(gone) == 0 {
		return false
	}
	fresh := slices.DeleteFunc(m.present(), func(f *File) bool { return !f.fresh || f.replaces })
	runs := map[digest][][]*File{}
	eachRun(fresh, func(run []*File, d digest) bool {
		runs[d] = append(runs[d], run)
		return false
	})
	eachRun(gone, func(run []*File, d digest) bool {
		unused := slices.IndexFunc(runs[d], func(files []*File) bool {
			return !slices.ContainsFunc(files, func(f *File) bool { return f.replaces })
		})
		if unused < 0 || slices.ContainsFunc(run, func(f *File) bool { return f.removed != "" }) {
			return false
		}
		for _, f := range runs[d][unused] {
			f.replaces = true
		}
		for _, f := range run {
			f.removed = replaced
			for _, s := range f.Samples {
				m.found[s.Hash] -= s.Count
			}
		}
		matched = true
		return true
	})
	return matched
}

// checkDoubts stops where rows without ids look as if they had been compacted together with others, which no hash can prove.
func (m matcher) checkDoubts(gone []*File) error {
	gone = slices.DeleteFunc(gone, func(f *File) bool { return f.removed != "" || !f.vanished() })
	if len(gone) == 0 || m.OnGone == keep {
		return nil
	}
	need := map[uint64]int64{}
	for _, f := range gone {
		if _, exact := m.count(f); len(f.Samples) == sampleSize && mostOf(f, exact) {
			return doubt(f)
		}
		for _, s := range f.Samples {
			need[s.Hash] += s.Count
		}
	}
	for hash, count := range need {
		if m.found[hash] < count {
			return nil
		}
	}
	return doubt(gone[0])
}

func doubt(f *File) error {
	return fault.Data("%s is gone, and the new files have rows like its own, but with no ids to tell whether they are the same; "+
		"use --on-gone forget if the listed files are the whole log, or --on-gone keep if all their rows are new", f.Name)
}

// matchLegacy has only sizes, versions and names to go by. An ETag tells of the contents, and a modification time does not.
func (m matcher) matchLegacy(gone *File) error {
	if gone.Gone {
		return nil
	}
	for _, f := range m.Files {
		if !f.fresh || f.Size != gone.Size {
			continue
		}
		if f.Version == gone.Version && storage.Remote(f.Name) {
			gone.removed = replaced
			return nil
		}
		if !m.hasIDs && m.OnGone != keep && (f.Version == gone.Version || path.Base(f.Name) == path.Base(gone.Name)) {
			return doubt(gone)
		}
	}
	return nil
}

// compareDays sorts the days of the removed files into those whose rows have only moved, and those whose rows have changed.
func (h *History) compareDays() {
	was, replacing, all := map[episode.Day]digest{}, map[episode.Day]digest{}, map[episode.Day]digest{}
	add := func(sums map[episode.Day]digest, f *File) {
		for day, count := range f.Days {
			sum := sums[day]
			sum.add(count)
			sums[day] = sum
		}
	}
	for _, f := range h.Files {
		if f.removed != "" {
			add(was, f)
		}
		if f.fresh {
			add(all, f)
		}
		if f.replaces {
			add(replacing, f)
		}
	}
	h.changed = map[episode.Day]bool{}
	h.moved = map[episode.Day]bool{}
	for day, sum := range was {
		// Open rows must get their new places, which only reading their day again can give them.
		same := (sum == replacing[day] || sum == all[day]) && !slices.Contains(h.OpenDays, day)
		if same {
			h.moved[day] = sum == all[day]
		} else {
			h.changed[day] = true
		}
	}
}

// hasMoved reports whether the rows of that day in a fresh file are already counted.
func (h *History) hasMoved(f *File, day episode.Day) bool {
	inAll, moved := h.moved[day]
	return moved && (inAll || f.replaces)
}
