package nightly

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// digest stands for a multiset of rows: their number, and the sum of their hashes.
type digest struct {
	rows int64
	hash uint64
}

func digestOf(count episode.DayCount) digest { return digest{count.Rows, count.Hash} }

func (f *File) digest() digest {
	var all episode.DayCount
	for _, count := range f.Days {
		all.Add(count)
	}
	return digestOf(all)
}

// eachRun gives use neighbouring files with their digest, the longest runs first. It skips the rest of a run that was used.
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

// findCopies is for a copy that was read while its original was still there, and has outlived it.
// It has the files that look like such copies surveyed again.
func (h *History) findCopies() {
	vanished := where(h.keptFiles(), (*File).vanished)
	if h.OnChanged == takeAsNew || len(vanished) == 0 {
		return
	}
	sought := map[uint64]bool{}
	for _, f := range vanished {
		for _, s := range f.Samples {
			sought[s.Hash] = h.log.distinctive(f)
		}
	}
	listed := map[digest]*File{}
	for _, f := range h.Files {
		if f.entry == nil || f.fresh || f.Skipped {
			continue
		}
		f.resurvey = slices.ContainsFunc(f.Samples, func(s sample) bool { return sought[s.Hash] })
		if f.Samples.full() {
			listed[f.digest()] = f
		}
	}
	eachRun(vanished, func(run []*File, d digest) bool {
		if listed[d] == nil {
			return false
		}
		listed[d].resurvey = true
		for _, f := range run {
			f.copied = true
		}
		return true
	})
}

// compareDays sorts the days of the removed files into those whose rows have only moved, and those whose rows have changed.
func (h *History) compareDays() {
	fresh := calendarOf(h.freshFiles())
	replacing := calendarOf(where(h.Files, func(f *File) bool { return f.replaces }))
	legacy := h.legacy()
	rereadsAll := legacy != nil && legacy.stale()
	h.changed = map[episode.Day]bool{}
	h.moved = map[episode.Day]bool{}
	for day, count := range calendarOf(where(h.Files, (*File).isRemoved)) {
		was := digestOf(count)
		same := was == digestOf(replacing[day]) || was == digestOf(fresh[day])
		// Open rows must get their new places, which only reading their day again can give them.
		if same && !rereadsAll && !slices.Contains(h.OpenDays, day) {
			h.moved[day] = was == digestOf(fresh[day])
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
