package reader

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	shell "al.essio.dev/pkg/shellescape"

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

// reconcile sets Fields from those of the objects and their paths.
func (l *Log) reconcile() {
	l.unifyCase()
	l.Fields = nil
	l.first = map[string]*Object{}
	l.widest = map[string]*Object{}
	l.clashes = map[string]error{}
	for _, name := range l.zonelessPartitions() {
		if l.opener.Types[name] != "timestamp" {
			l.clashes[name] = fault.Data("the partition column %s has times in the zone of the table's writer, which Delta does not record; "+
				"give --type %s to read them as UTC, or use a column of the files", name, shell.Quote(name+"=timestamp"))
		}
	}
	indexes := map[string]int{}
	var previous []column.Field
	for _, o := range l.Objects {
		if slices.Equal(o.fields, previous) {
			continue
		}
		previous = o.fields
		l.findUnusable(o)
		for _, f := range o.fields {
			if i, known := indexes[f.Name]; known {
				l.widen(&l.Fields[i], f, o)
				continue
			}
			indexes[f.Name] = len(l.Fields)
			l.Fields = append(l.Fields, f)
			l.first[f.Name] = o
			l.widest[f.Name] = o
		}
	}
	// A struct that is all null in one file is a plain column there.
	names := column.Names(l.Fields)
	l.Fields = slices.DeleteFunc(l.Fields, func(f column.Field) bool {
		return f.Type == column.Nothing && slices.ContainsFunc(names, func(member string) bool { return isNullParent(f, member) })
	})
	l.fromPaths = len(l.Fields)
	for _, f := range l.pathFields {
		if _, inFiles := indexes[f.Name]; !inFiles {
			l.Fields = append(l.Fields, f)
		}
	}
}

// widen makes a field of the log hold the values of an object's field too.
func (l *Log) widen(known *column.Field, f column.Field, o *Object) {
	switch {
	case f.Tick == 0 || f.Tick == known.Tick:
	case known.Tick == 0:
		known.Tick = f.Tick
		l.widest[f.Name] = o
	default:
		l.clashes[f.Name] = spec.TickClash(f.Name, known.Tick, l.widest[f.Name].Path, f.Tick, o.Path)
	}
	wide, ok := column.Widen(known.Type, f.Type)
	switch {
	case ok && wide != known.Type:
		known.Type = wide
		l.widest[f.Name] = o
	case !ok && l.clashes[f.Name] == nil:
		l.clashes[f.Name] = fault.Data("column %s is %v in %s and %v in %s, and no type holds both; rewrite one of them",
			f.Name, known.Type, l.widest[f.Name].Path, f.Type, o.Path)
	}
}

// findUnusable notes the columns of an object that no role may read.
func (l *Log) findUnusable(o *Object) {
	seen := map[string]bool{}
	for _, f := range o.fields {
		if seen[f.Name] {
			l.clashes[f.Name] = fault.Data("%s has two columns named %s; rename one", o.Path, f.Name)
		}
		seen[f.Name] = true
		if f.OwnName() != "metadata" || f.Type.Kind != column.Binary {
			continue
		}
		for _, part := range variantParts(o.fields, f.Struct) {
			l.clashes[part] = fault.Data("column %s of %s is a Variant, whose bytes can differ for equal values; write what you need of it as plain columns, or cast it to JSON text for fromJSON()", f.Struct, o.Path)
		}
	}
}

// variantParts returns the columns of a struct that has binary metadata, if it is a Variant. Spark 4.0 marks one by its members alone.
func variantParts(fields []column.Field, parent string) (parts []string) {
	for _, f := range fields {
		below, inside := strings.CutPrefix(f.Name, parent+".")
		member, _, _ := strings.Cut(below, ".")
		switch {
		case !inside:
		case member == "typed_value" || below == "metadata" || below == "value" && (f.Type.Kind == column.Binary || f.Type.Kind == column.Null):
			parts = append(parts, f.Name)
		default:
			return nil
		}
	}
	if len(parts) < 2 {
		return nil
	}
	return parts
}

// check makes sure that every object can give a column.
func (l *Log) check(field int, optional bool) error {
	name := l.Fields[field].Name
	if l.clashes[name] != nil || field >= l.fromPaths {
		return l.clashes[name]
	}
	if err := l.textColumn(name).Problem; err != nil {
		return err
	}
	for _, o := range l.Objects {
		if o.field(name) >= 0 {
			continue
		}
		if value, _ := o.pathValue(l.Fields[field]); value == nil {
			return fault.Data("%s has %s only in its folder's name, which cannot be read as the %v that it is in %s; rewrite one of them", o.Path, name, l.Fields[field].Type, l.widest[name].Path)
		}
		if !optional && o.lacks(name) {
			return fault.Data("%s has no column %s, which %s has; leave the file out, or give the column a default with ??", o.Path, name, l.first[name].Path)
		}
	}
	return nil
}

// withFloat32 returns an object that has a column of float32 with that name of its own, or nil.
func (l *Log) withFloat32(name string) *Object {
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
