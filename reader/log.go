package reader

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/spec"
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

	store  storage.Store
	opener Opener
	// text is nil unless some objects are CSV or JSON.
	text *textLog
	// pathFields has the columns that paths give, and respelled the names whose letter case the roles have decided.
	pathFields []column.Field
	respelled  []string
	// pages is shared by the workers that decode large pages.
	pages *pageBudget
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

// Opener says how to open a log.
type Opener struct {
	Workers int
	// Cache bounds the bytes of small remote files that are kept. Divided by Workers, it bounds the part of a file that is read whole.
	Cache int64
	// PageMemory, if not zero, bounds the bytes of large Parquet pages that are decoded at once. One worker may always go on.
	PageMemory int64

	// Types has, by column, the type that the user gave to CSV or JSON.
	Types map[string]string
	// Earlier has the columns of the result that the log is added to.
	Earlier spec.Columns
	// Exact infers the types of CSV and JSON from all rows, which costs a pass over them.
	Exact bool
}

// Open opens entries of which nothing is known beforehand.
func Open(ctx context.Context, store storage.Store, listing *Listing, entries []Entry, workers int, cache int64) (*Log, error) {
	return Opener{Workers: workers, Cache: cache}.Open(ctx, store, listing, entries)
}

// Open reads the schemas of some of a listing's entries.
func (opener Opener) Open(ctx context.Context, store storage.Store, listing *Listing, entries []Entry) (*Log, error) {
	if len(entries) > episode.MaxObjects {
		return nil, fault.Usage("the input is over the limit of %d files", episode.MaxObjects)
	}
	log := &Log{store: store, opener: opener, pathFields: listing.pathFields, partitionedBy: map[string]bool{}, pages: newPageBudget(opener)}
	for _, e := range listing.Entries {
		for key := range partitions(e.Below) {
			log.partitionedBy[key] = true
		}
	}
	objects, errs := log.openAll(ctx, entries)
	if err := ctx.Err(); err != nil {
		return nil, err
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
	if err := log.inferTypes(ctx, listing.Entries); err != nil {
		return nil, err
	}
	log.reconcile()
	return log, nil
}

// openAll returns an object and an error for each entry. After an error, it leaves the later ones nil.
func (l *Log) openAll(ctx context.Context, entries []Entry) ([]*Object, []error) {
	workers := l.opener.Workers
	memory := l.opener.Cache / int64(workers)
	if slices.ContainsFunc(entries, func(e Entry) bool { return storage.Remote(e.URL) }) {
		workers = maxRequests
	}
	objects := make([]*Object, len(entries))
	errs := make([]error, len(entries))
	var next, cached atomic.Int64
	var failed atomic.Bool
	var group sync.WaitGroup
	for range min(workers, len(entries)) {
		group.Go(func() {
			var previous Source
			for !failed.Load() && ctx.Err() == nil {
				i := int(next.Add(1) - 1)
				if i >= len(entries) {
					return
				}
				o := &Object{Entry: entries[i], Number: i}
				objects[i] = o
				errs[i] = o.open(ctx, l.store, &candidate{memory: memory, pages: l.pages, previous: previous})
				if errs[i] != nil && !errors.Is(errs[i], errNotData) {
					failed.Store(true)
				}
				if int64(len(o.tail)) < o.Size || cached.Add(o.Size) > l.opener.Cache {
					o.tail = nil
				}
				previous = o.source
			}
		})
	}
	group.Wait()
	return objects, errs
}

// WithoutRows returns a log that has no files. Bind gives it the columns of Needs.Inputs.
func WithoutRows() *Log { return new(Log) }
