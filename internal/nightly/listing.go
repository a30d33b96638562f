package nightly

import (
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

// AllowEmptyInputs returns a store in which an input may match nothing, if the result has read files there.
func (h *History) AllowEmptyInputs() storage.Store { return emptiedStore{h.store, h.Files} }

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
	matches := func(f *File) bool {
		return strings.HasPrefix(f.Name+"/", input+"/") || doublestar.MatchUnvalidated(input+"/**", f.Name)
	}
	if slices.ContainsFunc(s.read, matches) {
		return nil, nil
	}
	return nil, err
}

// Compare sets the listed files against those that were read.
func (h *History) Compare(ctx context.Context, listing *reader.Listing) error {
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
			h.reread(f, e, changed)
		}
	}
	for _, f := range h.Files {
		// A table has deleted the rows of a file that it no longer lists, or has them in another.
		if !f.listed && (h.OnGone == forget || h.OnGone == "" && listing.HasTable(f.Table)) {
			f.removed = forgotten
		}
	}
	h.findCopies()
	return h.resurveyLegacy(ctx)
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
func (h *History) reread(f *File, e *reader.Entry, why removal) {
	f.removed = why
	f.entry = nil
	now := h.addFresh(e)
	now.replaces = true
	now.listed = f.listed
}

// hashesLegacyFiles is true in the first update of a result of version 1 whose rows have no ids.
// Only hashes of those rows can show a later compaction.
func (h *History) hashesLegacyFiles() bool {
	legacy := h.legacy()
	return legacy != nil && legacy.original != nil && !h.log.hasIDs
}

func (h *History) resurveyLegacy(ctx context.Context) error {
	if !h.hashesLegacyFiles() {
		return nil
	}
	for _, f := range h.keptFiles() {
		readable, err := f.readable(ctx, h.store)
		if err != nil {
			return err
		}
		f.resurvey = f.Legacy && readable
	}
	return nil
}

// UpToDate reports whether there is nothing to read and nothing to take out.
func (h *History) UpToDate() bool {
	return !slices.ContainsFunc(h.Files, func(f *File) bool { return f.fresh || f.resurvey || f.isRemoved() })
}

// Entries returns the files that the next pass reads, in input order.
func (h *History) Entries() (entries []reader.Entry) {
	needed := h.neededDays()
	for _, f := range h.keptFiles() {
		if f.fresh || f.resurvey && !h.surveyed || f.neededForAny(needed) {
			entries = append(entries, *f.entry)
		}
	}
	return entries
}

// Opened forgets the fresh files that turned out to have no rows.
func (h *History) Opened(objects []*reader.Object) {
	byURL := make(map[string]*reader.Object, len(objects))
	for _, o := range objects {
		byURL[o.URL] = o
	}
	h.Files = slices.DeleteFunc(h.Files, func(f *File) bool { return f.fresh && byURL[f.Location()] == nil })
	for _, f := range h.freshFiles() {
		f.Groups = [][2]int{{0, byURL[f.Location()].To}}
	}
}

// removedFile is the number in the references of stored rows whose file has been taken out.
const removedFile = episode.MaxObjects - 1

// Number numbers the files for a pass, both in the objects and in the last result.
func (h *History) Number(objects []*reader.Object) (files ledger.Files) {
	h.decided = h.countDecisions()
	numbers := map[string]int{}
	for number, f := range h.keptFiles() {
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
		if f.isRemoved() {
			earlier[i] = removedFile
		}
	}
	h.prior.SetNumbers(earlier)
	return files
}

// outOfOrder returns the fresh files that sort before one that was read.
func (h *History) outOfOrder() []*File {
	last := -1
	for _, f := range h.Files {
		if !f.fresh && !f.isRemoved() {
			last = max(last, f.number)
		}
	}
	return where(h.Files, func(f *File) bool { return f.fresh && f.number <= last })
}
