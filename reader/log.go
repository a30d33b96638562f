package reader

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// maxRequests bounds the requests in flight. Latency, not bandwidth, is what many small objects cost.
const maxRequests = 128

// Log is objects whose schemas have been read and reconciled.
type Log struct {
	// Objects holds those that have rows.
	Objects []*Object
	// Fields lists every column of any object, in a type that holds all of its values, and then those that paths give.
	Fields []column.Field

	store storage.Store
	// records is the one source of a log that is in memory.
	records *recordSource
	// fromPaths is where in Fields the columns that paths give start.
	fromPaths int
	// partitionedBy holds the partitions that lie below an input.
	partitionedBy map[string]bool
	// By column: the object that first had it, the one that gave it its type, and why it cannot be used.
	first, widest map[string]*Object
	clashes       map[string]error
}

// Open reads the footers of some of a listing's entries. It keeps up to cache bytes of small remote files.
func Open(ctx context.Context, store storage.Store, listing *Listing, entries []Entry, workers int, cache int64) (*Log, error) {
	if len(entries) > episode.MaxObjects {
		return nil, fault.Usage("the input is over the limit of %d files", episode.MaxObjects)
	}
	share := cache / int64(workers)
	if slices.ContainsFunc(entries, func(e Entry) bool { return storage.Remote(e.URL) }) {
		workers = maxRequests
	}
	objects, errs := make([]*Object, len(entries)), make([]error, len(entries))
	var next, cached atomic.Int64
	var failed atomic.Bool
	var group errgroup.Group
	for range min(workers, len(entries)) {
		group.Go(func() error {
			var previous Source
			for i := next.Add(1) - 1; int(i) < len(entries) && !failed.Load() && ctx.Err() == nil; i = next.Add(1) - 1 {
				o := &Object{Entry: entries[i], Number: int(i)}
				objects[i] = o
				errs[i] = o.openAs(ctx, store, &candidate{memory: share, previous: previous})
				if errs[i] != nil && !errors.Is(errs[i], errNotData) {
					failed.Store(true)
				}
				if int64(len(o.tail)) < o.Size || cached.Add(o.Size) > cache {
					o.tail = nil
				}
				previous = o.source
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	log := &Log{store: store, partitionedBy: map[string]bool{}}
	for _, e := range listing.Entries {
		for key := range partitions(e.Below) {
			log.partitionedBy[key] = true
		}
	}
	for i, o := range objects {
		switch {
		case errors.Is(errs[i], errNotData):
			listing.Passed = append(listing.Passed, o.Path)
		case errs[i] != nil:
			return nil, errs[i]
		case o != nil && o.To > 0:
			log.Objects = append(log.Objects, o)
		}
	}
	log.reconcile(listing.pathFields)
	return log, nil
}

func (l *Log) reconcile(pathFields []column.Field) {
	l.first, l.widest, l.clashes = map[string]*Object{}, map[string]*Object{}, map[string]error{}
	places := map[string]int{}
	var previous []column.Field
	for _, o := range l.Objects {
		if slices.Equal(o.fields, previous) {
			continue
		}
		previous = o.fields
		own := map[string]bool{}
		for _, f := range o.fields {
			i, known := places[f.Name]
			if own[f.Name] {
				l.clashes[f.Name] = fault.Data("%s has two columns named %s; rename one", o.Path, f.Name)
			}
			if own[f.Name] = true; !known {
				places[f.Name], l.first[f.Name], l.widest[f.Name], l.Fields = len(l.Fields), o, o, append(l.Fields, f)
				continue
			}
			if known := &l.Fields[i]; known.Tick == 0 && f.Tick != 0 {
				known.Tick, l.widest[f.Name] = f.Tick, o
			} else if f.Tick != 0 && f.Tick != known.Tick {
				l.clashes[f.Name] = TickClash(f.Name, known.Tick, l.widest[f.Name].Path, f.Tick, o.Path)
			}
			wide, ok := column.Widen(l.Fields[i].Type, f.Type)
			if !ok && l.clashes[f.Name] == nil {
				l.clashes[f.Name] = fault.Data("column %s is %v in %s and %v in %s, and no type holds both; rewrite one of them",
					f.Name, l.Fields[i].Type, l.widest[f.Name].Path, f.Type, o.Path)
			} else if ok && wide != l.Fields[i].Type {
				l.Fields[i].Type, l.widest[f.Name] = wide, o
			}
		}
	}
	// A struct that is all null in one file is a plain column there.
	all := slices.Clone(l.Fields)
	l.Fields = slices.DeleteFunc(l.Fields, func(f column.Field) bool {
		return slices.ContainsFunc(all, func(member column.Field) bool { return isNullParent(f, member.Name) })
	})
	l.fromPaths = len(l.Fields)
	for _, f := range pathFields {
		if _, inFiles := places[f.Name]; !inFiles {
			l.Fields = append(l.Fields, f)
		}
	}
}

// TickClash is the error for a duration that two files count in different units.
func TickClash(name string, a time.Duration, inA string, b time.Duration, inB string) error {
	return fault.Data("column %s is a duration in units of %v in %s and of %v in %s, so its numbers do not mean the same; rewrite the log with one unit", name, a, inA, b, inB)
}

// check makes sure that every object can give a column.
func (l *Log) check(field int, optional bool) error {
	name := l.Fields[field].Name
	if err := l.clashes[name]; err != nil || field >= l.fromPaths {
		return err
	}
	for _, o := range l.Objects {
		if o.field(name) >= 0 {
			continue
		}
		value, inPath := o.pathValue(l.Fields[field])
		if value == nil {
			return fault.Data("%s has %s only in its folder's name, which cannot be read as the %v that it is in %s; rewrite one of them", o.Path, name, l.Fields[field].Type, l.widest[name].Path)
		}
		if !inPath && !optional && !slices.ContainsFunc(o.fields, func(f column.Field) bool { return isNullParent(f, name) }) {
			return fault.Data("%s has no column %s, which %s has; leave the file out, or give the column a default with ??", o.Path, name, l.first[name].Path)
		}
	}
	return nil
}

// withSingles returns an object that has a column of float32 with that name of its own, or nil.
func (l *Log) withSingles(name string) *Object {
	for _, o := range l.Objects {
		if slices.ContainsFunc(o.fields, func(f column.Field) bool {
			return f.Type.Kind == column.Float && f.Type.Bits == 32 && f.OwnName() == name
		}) {
			return o
		}
	}
	return nil
}

func isNullParent(f column.Field, member string) bool {
	return f.Type == column.Nothing && strings.HasPrefix(member, f.Name+".")
}

func (o *Object) field(name string) int {
	return slices.IndexFunc(o.fields, func(f column.Field) bool { return f.Name == name })
}
