// Package reader finds the objects of a log, and reads them as batches of steps in the log's roles.
package reader

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/catalog"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Listing is the files that inputs name, each once, in input order.
type Listing struct {
	Entries []Entry
	// Tables has the inputs that are snapshots of tables. A file that such an input no longer lists was deleted or rewritten.
	Tables []Table
	// Passed lists files that were not taken for data, other than hidden ones.
	Passed []string
	// Excluded counts the files that Select left out.
	Excluded int

	pathFields []column.Field
}

// Table is an input that is a snapshot of a Delta or Iceberg table.
type Table struct {
	*catalog.Table
	// name is Root made absolute, as the names of its entries start.
	name string
}

// Entry is a file that may hold data. In a table, its Version also changes with its deleted rows and with the names of its columns.
type Entry struct {
	storage.Entry
	// Name is Path made absolute. It decides input order and is the value of _file.
	Name string

	inTable *catalog.TableFile
	// folders is the path whose key=value folders give columns, if that is not Name.
	folders string
}

// List lists the inputs, but for the objects whose URL is in exclude.
func List(ctx context.Context, store storage.Store, inputs []string, exclude []string) (*Listing, error) {
	return ListAt(ctx, store, inputs, exclude, "")
}

// TableName is the absolute root of the table that lists the file, or "".
func (e *Entry) TableName() string {
	if e.inTable == nil {
		return ""
	}
	return e.folders
}

// HasTable reports whether the table of that name is among the inputs.
func (l *Listing) HasTable(name string) bool {
	return slices.ContainsFunc(l.Tables, func(t Table) bool { return t.name == name })
}

// ListAt is List with the snapshot to read of the one input that is a table; "" means the current one of each.
func ListAt(ctx context.Context, store storage.Store, inputs []string, exclude []string, snapshot string) (*Listing, error) {
	const concurrentInputs = 16
	snapshots := make([]catalog.Snapshot, len(inputs))
	errs := make([]error, len(inputs))
	var failed atomic.Bool
	var group errgroup.Group
	group.SetLimit(concurrentInputs)
	for i := 0; i < len(inputs) && !failed.Load(); i++ {
		group.Go(func() error {
			snapshots[i], errs[i] = catalog.List(ctx, store, inputs[i], snapshot)
			failed.CompareAndSwap(false, errs[i] != nil)
			return nil
		})
	}
	_ = group.Wait()
	l := new(Listing)
	for i := range snapshots {
		if errs[i] != nil {
			return nil, errs[i]
		}
		if err := l.add(snapshots[i], exclude); err != nil {
			return nil, err
		}
	}
	if snapshot != "" && len(l.Tables) != 1 {
		return nil, fault.Usage("--snapshot needs exactly one input that is a Delta or Iceberg table, and there are %d", len(l.Tables))
	}
	slices.SortFunc(l.Entries, func(a, b Entry) int { return ComparePaths(a.Name, b.Name) })
	if err := l.removeDuplicates(); err != nil {
		return nil, err
	}
	for _, e := range l.Entries {
		l.addPathFields(e.partitionPath())
	}
	return l, nil
}

func (l *Listing) add(snapshot catalog.Snapshot, exclude []string) error {
	var root string
	if snapshot.Table != nil {
		absolute, err := storage.Absolute(snapshot.Table.Root)
		if err != nil {
			return err
		}
		root = storage.WithSlash(absolute)
		l.Tables = append(l.Tables, Table{snapshot.Table, root})
	}
	l.Passed = append(l.Passed, snapshot.Passed...)
	l.Entries = slices.Grow(l.Entries, len(snapshot.Files))
	for _, file := range snapshot.Files {
		if slices.Contains(exclude, file.URL) {
			continue
		}
		name, err := storage.Absolute(file.Path)
		if err != nil {
			return err
		}
		e := Entry{Entry: file.Entry, Name: name, inTable: file.InTable}
		switch {
		case file.InTable != nil: // Below its root, only the table says what a folder means.
			e.folders = root
		case name != file.URL && strings.Contains(file.URL, "="): // A link does not hide the partitions of its target.
			e.folders = file.URL[:strings.LastIndexByte(file.URL, '/')] + name
		}
		l.Entries = append(l.Entries, e)
	}
	return nil
}

// removeDuplicates keeps one name for each file: the first of those that say the most about it.
func (l *Listing) removeDuplicates() error {
	best := make(map[string]int, len(l.Entries))
	for i, e := range l.Entries {
		at, seen := best[e.URL]
		if !seen {
			best[e.URL] = i
			continue
		}
		other := l.Entries[at]
		if e.Version != other.Version && (e.inTable != nil || other.inTable != nil) {
			return fault.Data("%s is listed twice with different rows, such as by two snapshots of its table, or by the table and by name; give one of them", e.Path)
		}
		if e.rank() > other.rank() {
			best[e.URL] = i
		}
	}
	kept := l.Entries[:0]
	for i, e := range l.Entries {
		if best[e.URL] == i {
			kept = append(kept, e)
		}
	}
	l.Entries = kept
	return nil
}

// rank prefers the name with more partitions, and then one that leads through no link, as a link may point elsewhere tomorrow.
func (e Entry) rank() int {
	rank := 2 * strings.Count(e.Name, "=")
	if e.Name == e.URL || e.Below != "" && strings.HasSuffix(e.URL, "/"+e.Below) {
		rank++
	}
	return rank
}

// Empty explains a listing in which no rows were found.
func (l *Listing) Empty(inputs []string) error {
	where := strings.Join(inputs, ", ")
	if l.Excluded > 0 {
		return fault.Usage("--where leaves none of the files in %s", where)
	}
	if len(l.Tables) > 0 {
		return fault.Usage("there are no rows in this snapshot of %s", where)
	}
	if len(l.Passed) == 0 {
		return fault.Usage("there are no rows in %s", where)
	}
	slices.Sort(l.Passed)
	return fault.Usage("there are no rows of Parquet, Arrow, CSV or JSON lines in %s, only other files such as %s", where, l.Passed[0])
}

// ComparePaths is input order: by bytes, with numbers by value, so that part-2 comes before part-10.
func ComparePaths(a, b string) int {
	start := sharedStart(a, b)
	x, y := a[start:], b[start:]
	for x != "" && y != "" {
		n, m := digits(x), digits(y)
		order := cmp.Compare(x[0], y[0])
		if n > 0 && m > 0 {
			order = compareNumbers(x[:n], y[:m])
		}
		if order != 0 {
			return order
		}
		x, y = x[max(n, 1):], y[max(m, 1):]
	}
	if x != "" || y != "" {
		return len(x) - len(y)
	}
	return strings.Compare(a, b)
}

// sharedStart is the length of what two paths start with, without a number that may go on. It is most of each path.
func sharedStart(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && isDigit(a[n-1]) {
		n--
	}
	return n
}

func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func digits(s string) (n int) {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}
