package nightly

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Choices are the flags of the same names, which hold for one update.
type Choices struct{ OnLate, OnChanged, OnGone string }

// The values of OnChanged and OnGone.
const (
	skip      = "skip"
	takeAsNew = "new"
	keep      = "keep"
	forget    = "forget"
)

// removal says why a file's rows are taken out of the result.
type removal string

const (
	changed   removal = "has changed"
	replaced  removal = "was compacted, moved or rewritten"
	forgotten removal = "is gone"
	rebuilt   removal = "is read again"
)

// Emptied returns a store in which an input may match nothing, if the result has read files there.
func (h *History) Emptied() storage.Store { return emptiedStore{h.store, h.Files} }

type emptiedStore struct {
	storage.Store
	read []*File
}

func (s emptiedStore) List(ctx context.Context, input string) ([]storage.Entry, error) {
	entries, err := s.Store.List(ctx, input)
	if !errors.Is(err, fs.ErrNotExist) {
		return entries, err
	}
	input, _ = storage.Absolute(input) // without a working folder, nothing will match
	input = strings.TrimSuffix(input, "/")
	if slices.ContainsFunc(s.read, func(f *File) bool {
		return strings.HasPrefix(f.Name+"/", input+"/") || doublestar.MatchUnvalidated(input+"/**", f.Name)
	}) {
		return nil, nil
	}
	return nil, err
}

// Compare sets the listed files against those that were read.
func (h *History) Compare(listing *reader.Listing) {
	byURL := make(map[string]*File, len(h.Files))
	for _, f := range h.Files {
		byURL[f.Location()] = f
	}
	for i := range listing.Entries {
		e := &listing.Entries[i]
		f := byURL[e.URL]
		switch {
		case f == nil:
			h.addFresh(e)
		case f.Size == e.Size && f.Version == e.Version:
			f.listed = true
			f.entry = e
			f.Table = e.TableName()
		default:
			f.listed = true
			h.reread(f, e)
		}
	}
	for _, f := range h.Files {
		// A table has deleted the rows of a file that it no longer lists, or has them in another.
		if !f.listed && (h.OnGone == forget || h.OnGone == "" && listing.HasTable(f.Table)) {
			f.removed = forgotten
		}
	}
	h.findCopies()
}

func (h *History) addFresh(e *reader.Entry) *File {
	source := sink.Source{Name: e.Name, Size: e.Size, Version: e.Version}
	if e.URL != e.Name {
		source.URL = e.URL
	}
	f := &File{Source: source, Table: e.TableName(), entry: e, listed: true, fresh: true}
	h.Files = append(h.Files, f)
	return f
}

// reread puts the rows that a file has now in place of those that it had.
func (h *History) reread(f *File, e *reader.Entry) {
	f.removed = changed
	f.entry = nil
	h.addFresh(e).replaces = true
}

// vanished reports whether the last update still found the file, and this one does not.
func (f *File) vanished() bool { return !f.listed && !f.Gone }

// findCopies is for a copy that was read while its original was still there, and has outlived it.
func (h *History) findCopies() {
	vanished := slices.DeleteFunc(h.present(), func(f *File) bool { return !f.vanished() })
	if h.OnChanged == takeAsNew || len(vanished) == 0 {
		return
	}
	sought := map[uint64]bool{}
	for _, f := range vanished {
		for _, s := range f.Samples {
			sought[s.Hash] = traitsOf(h.prior.Header).distinctive(f)
		}
	}
	listed := map[digest]*File{}
	for _, f := range h.Files {
		if f.entry == nil || f.fresh || f.Skipped {
			continue
		}
		f.suspect = slices.ContainsFunc(f.Samples, func(s sample) bool { return sought[s.Hash] })
		if len(f.Samples) == sampleSize {
			listed[f.digest()] = f
		}
	}
	eachRun(vanished, func(run []*File, d digest) bool {
		for i := 0; listed[d] != nil && i < len(run); i++ {
			listed[d].suspect = true
			run[i].copied = true
		}
		return listed[d] != nil
	})
}

// Idle reports whether there is nothing to read and nothing to take out.
func (h *History) Idle() bool {
	return !slices.ContainsFunc(h.Files, func(f *File) bool { return f.fresh || f.suspect || f.removed != "" })
}

// Entries returns the files that the next pass reads, in input order.
func (h *History) Entries() (entries []reader.Entry) {
	needed := h.neededDays()
	for _, f := range h.Files {
		if f.fresh || f.suspect && !h.surveyed || f.removed == "" && f.holdsAny(needed) {
			entries = append(entries, *f.entry)
		}
	}
	slices.SortFunc(entries, func(a, b reader.Entry) int { return reader.ComparePaths(a.Name, b.Name) })
	return entries
}

// Opened forgets the fresh files that turned out to have no rows.
func (h *History) Opened(objects []*reader.Object) {
	byURL := make(map[string]*reader.Object, len(objects))
	for _, o := range objects {
		byURL[o.URL] = o
	}
	h.Files = slices.DeleteFunc(h.Files, func(f *File) bool { return f.fresh && byURL[f.Location()] == nil })
	for _, f := range h.Files {
		if f.fresh {
			f.Groups = [][2]int{{0, byURL[f.Location()].To}}
		}
	}
}

// present returns the files whose rows the result will hold, in input order.
func (h *History) present() []*File {
	files := slices.DeleteFunc(slices.Clone(h.Files), func(f *File) bool { return f.removed != "" })
	slices.SortFunc(files, func(a, b *File) int {
		return cmp.Or(reader.ComparePaths(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return files
}

// Number numbers the files for a pass, both in the objects and in the last result.
func (h *History) Number(objects []*reader.Object) (files ledger.Files) {
	h.decided = h.countDecisions()
	numbers := map[string]int{}
	for number, f := range h.present() {
		f.number = number
		numbers[f.Location()] = number
		files.Add(f.Source, f.path())
	}
	for _, o := range objects {
		o.Number = numbers[o.URL]
	}
	if h.prior == nil {
		return files
	}
	earlier := make([]int, len(h.prior.Sources))
	for i, f := range h.Files[:len(earlier)] {
		earlier[i] = f.number
		if f.removed != "" {
			earlier[i] = removedFile
		}
	}
	h.prior.SetNumbers(earlier)
	return files
}

// removedFile is the number in the references of stored rows whose file has been taken out.
const removedFile = episode.MaxObjects - 1

// path is how messages name the file.
func (f *File) path() string {
	if f.entry != nil {
		return f.entry.Path
	}
	return f.Name
}

// holdsAny reports whether only the file itself has its rows of one of those days.
func (f *File) holdsAny(days map[episode.Day]bool) bool {
	for day := range f.Days {
		if days[day] && !slices.Contains(f.Strays, day) {
			return true
		}
	}
	return false
}

// readable reports whether the file is still as it was read. One that is not listed tonight may lie outside of the inputs.
func (f *File) readable(ctx context.Context, store storage.Store) (bool, error) {
	if f.entry == nil && !f.probed && !storage.IsImmutable(f.Version) {
		object, err := store.Stat(ctx, f.Location())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		f.probed = true
		if err == nil && object.Size == f.Size && object.Version == f.Version {
			f.entry = &reader.Entry{Entry: storage.Entry{Object: object, Path: f.Name}, Name: f.Name}
		}
	}
	return f.entry != nil && !f.Skipped, nil
}
