package nightly

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// File is a file of the log that has been read, or that this update reads.
type File struct {
	sink.Source `json:"-"`
	Days        episode.Calendar `json:"days,omitempty"`
	// Samples are the least hashes of its rows.
	Samples samples `json:"samples,omitempty"`
	// Misdated lists the days whose rows of this file are kept in the result.
	Misdated []episode.Day `json:"strays,omitempty"`
	// Table names the table that listed it, if one did.
	Table string `json:"table,omitempty"`
	// Gone says that the last update did not find it listed.
	Gone bool `json:"gone,omitempty"`
	// Skipped says that it has changed, and that the result holds its rows as they were.
	Skipped bool `json:"skipped,omitempty"`
	// Legacy says that a result of version 1 read it. It has no days or samples until it is surveyed.
	Legacy bool `json:"legacy,omitempty"`

	// entry is nil unless the file can be read.
	entry *reader.Entry
	// listed says that the inputs name it, and lookedUp that the store was asked for it although they do not.
	listed, lookedUp bool
	// fresh says that this update reads it in full, and replaces that it has rows of a removed file.
	fresh, replaces bool
	// resurvey has the survey look at its rows although it is not fresh.
	resurvey bool
	// copied says that it has gone, and that a file which was read before has its very rows.
	copied bool
	// foundInPart says that it has vanished, and that fresh files have some of its rows but not all.
	foundInPart bool
	// removed says why this update takes its rows out.
	removed removal
	// number is its place in input order.
	number int
}

// removal says why a file's rows are taken out of the result.
type removal string

const (
	changed   removal = "has changed"
	replaced  removal = "was compacted, moved or rewritten"
	forgotten removal = "is gone"
	rebuilt   removal = "is read again"
)

func (f *File) isRemoved() bool { return f.removed != "" }

// vanished reports whether the last update still found the file, and this one does not.
func (f *File) vanished() bool { return !f.listed && !f.Gone }

// unhashed reports whether nothing is known of the file's rows.
func (f *File) unhashed() bool { return f.Legacy && f.Days == nil }

// path is how messages name the file.
func (f *File) path() string {
	if f.entry != nil {
		return f.entry.Path
	}
	return f.Name
}

// neededFor reports whether the file has rows of that day which the result does not keep itself.
func (f *File) neededFor(day episode.Day) bool {
	return f.Days[day].Rows > 0 && !slices.Contains(f.Misdated, day)
}

func (f *File) neededForAny(days map[episode.Day]bool) bool {
	for day := range f.Days {
		if days[day] && f.neededFor(day) {
			return true
		}
	}
	return false
}

// readable reports whether the file is still as it was read. One that is not listed may lie outside of the inputs.
func (f *File) readable(ctx context.Context, store storage.Store) (bool, error) {
	if f.entry == nil && !f.lookedUp && !storage.IsImmutable(f.Version) {
		object, err := store.Stat(ctx, f.Location())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		f.lookedUp = true
		if err == nil && object.Size == f.Size && object.Version == f.Version {
			f.entry = &reader.Entry{Entry: storage.Entry{Object: object, Path: f.Name}, Name: f.Name}
		}
	}
	return f.entry != nil && !f.Skipped, nil
}

// where returns a new list of the files that meet a condition.
func where(files []*File, condition func(*File) bool) []*File {
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !condition(f) })
}

// calendarOf adds up the days of some files.
func calendarOf(files []*File) episode.Calendar {
	calendar := episode.Calendar{}
	for _, f := range files {
		calendar.Merge(f.Days)
	}
	return calendar
}
