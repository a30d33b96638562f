package pipeline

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

// findNew opens the objects that the result has not read.
func (j *job) findNew(ctx context.Context) (err error) {
	var read []sink.Source
	if len(j.priors) > 0 {
		read = j.priors[0].sources
	}
	if j.listing, err = reader.List(ctx, emptiedStore{j.store, read}, j.opts.Inputs, j.outputURLs()); err != nil {
		return err
	}
	for _, s := range read {
		j.listing.Remember(s.Name)
	}
	if err := j.listing.Select(ctx, j.store, j.header.Settings.Where); err != nil {
		return err
	}
	byURL, gone := make(map[string]*sink.Source, len(read)), goneFiles{}
	listed := make(map[string]bool, len(j.listing.Entries))
	for _, e := range j.listing.Entries {
		listed[e.URL] = true
	}
	for i := range read {
		s := &read[i]
		if byURL[s.Location()] = s; !listed[s.Location()] && j.opts.OnChanged != takeAsNew {
			gone.add(s)
		}
	}
	var fresh []reader.Entry
	var changes []string
	j.samples = map[string]string{}
	for _, e := range j.listing.Entries {
		s, change := byURL[e.URL], e.Path+" has changed since it was read"
		if s != nil && s.Size == e.Size && s.Version == e.Version {
			continue
		}
		if j.samples[e.URL], err = sample(ctx, j.store, e.Object); err != nil {
			return err
		}
		if s == nil {
			if s = gone.take(ctx, j.store, e.Object, j.samples[e.URL]); s == nil {
				fresh = append(fresh, e)
				continue
			}
			change = e.Path + " seems to be " + s.Name + ", which was read and is no longer listed (if it is not, use --on-changed new)"
		}
		// Once the user has chosen to skip it, this version counts as read.
		changes, s.URL, s.Size, s.Version, s.Sample = append(changes, change), e.URL, e.Size, e.Version, j.samples[e.URL]
	}
	for i := 0; i < len(read) && len(fresh) > 0; i++ {
		if listed[read[i].Location()] {
			completeSample(ctx, j.store, &read[i])
		}
	}
	switch {
	case len(changes) > 0 && j.opts.OnChanged != skip:
		return fault.Data("%s, and its rows are already counted (%s in all); use --on-changed skip to leave them as they were read, or start a new output",
			changes[0], Count(int64(len(changes)), "such file"))
	case len(changes) > 0:
		j.revised = true
		j.note("skipped %s; %s", Count(int64(len(changes)), "changed file"), changes[0])
	}
	return j.openLog(ctx, fresh)
}
