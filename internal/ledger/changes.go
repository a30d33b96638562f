package ledger

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// emptiedStore lets an input match nothing if the result has read objects there.
type emptiedStore struct {
	storage.Store
	read []sink.Source
}

func (s emptiedStore) List(ctx context.Context, input string) ([]storage.Entry, error) {
	entries, err := s.Store.List(ctx, input)
	if !errors.Is(err, fs.ErrNotExist) {
		return entries, err
	}
	if !storage.Remote(input) {
		input, _ = filepath.Abs(input) // without a working folder, nothing will match
	}
	input = strings.TrimSuffix(input, "/")
	if slices.ContainsFunc(s.read, func(source sink.Source) bool {
		return strings.HasPrefix(source.Name+"/", input+"/") || doublestar.MatchUnvalidated(input+"/**", source.Name)
	}) {
		return nil, nil
	}
	return nil, err
}

// The choices for a file that has changed, or seems to have moved.
const skip, takeAsNew = "skip", "new"

// Changes is how a log differs from what a result has read.
type Changes struct {
	Listing *reader.Listing
	// New holds the files to read, and Samples the sink.Source.Sample of each by URL.
	New     []reader.Entry
	Samples map[string]string
	// Skipped describes the changed files that the user chose to leave as they were read.
	Skipped []string
}

// FindChanges lists the inputs, and compares them with the files that were read. It brings those that are skipped up to date.
func FindChanges(ctx context.Context, store storage.Store, inputs, exclude []string, read []sink.Source, snapshot, where, onChanged string) (*Changes, error) {
	c := new(Changes)
	return c, c.find(ctx, store, inputs, exclude, read, snapshot, where, onChanged)
}

func (c *Changes) find(ctx context.Context, store storage.Store, inputs, exclude []string, read []sink.Source, snapshot, where, onChanged string) (err error) {
	c.Listing, err = reader.ListAt(ctx, emptiedStore{store, read}, inputs, exclude, snapshot)
	if err != nil {
		return err
	}
	for _, s := range read {
		c.Listing.Remember(s.Name)
	}
	if err := c.Listing.Select(ctx, store, where); err != nil {
		return err
	}
	byURL := make(map[string]*sink.Source, len(read))
	gone := goneFiles{}
	listed := make(map[string]bool, len(c.Listing.Entries))
	for _, e := range c.Listing.Entries {
		listed[e.URL] = true
	}
	for i := range read {
		s := &read[i]
		byURL[s.Location()] = s
		if !listed[s.Location()] && onChanged != takeAsNew {
			gone.add(s)
		}
	}
	var fresh []reader.Entry
	var changes []string
	c.Samples = map[string]string{}
	for _, e := range c.Listing.Entries {
		s := byURL[e.URL]
		change := e.Path + " has changed since it was read"
		if s != nil && s.Size == e.Size && s.Version == e.Version {
			continue
		}
		c.Samples[e.URL], err = sample(ctx, store, e.Object)
		if err != nil {
			return err
		}
		if s == nil {
			s = gone.take(ctx, store, e.Object, c.Samples[e.URL])
			if s == nil {
				fresh = append(fresh, e)
				continue
			}
			change = e.Path + " seems to be " + s.Name + ", which was read and is no longer listed (if it is not, use --on-changed new)"
		}
		// Once the user has chosen to skip it, this version counts as read.
		changes = append(changes, change)
		s.URL = e.URL
		s.Size = e.Size
		s.Version = e.Version
		s.Sample = c.Samples[e.URL]
	}
	for i := 0; i < len(read) && len(fresh) > 0; i++ {
		if listed[read[i].Location()] {
			completeSample(ctx, store, &read[i])
		}
	}
	if len(changes) > 0 && onChanged != skip {
		return fault.Data("%s, and its rows are already counted (%s in all); use --on-changed skip to leave them as they were read, or start a new output",
			changes[0], fault.Count(int64(len(changes)), "such file"))
	}
	c.New, c.Skipped = fresh, changes
	return nil
}
