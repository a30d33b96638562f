// Package reader finds the objects of a log, and reads them as batches of steps in the log's roles.
package reader

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// Listing is the files that inputs name, each once, in input order.
type Listing struct {
	Entries []Entry
	// Passed lists files that were not taken for data, other than hidden ones.
	Passed []string
	// Excluded counts the files that Select left out.
	Excluded int

	pathFields []column.Field
}

// Entry is a file that may hold data.
type Entry struct {
	storage.Entry
	// Name is Path made absolute. It decides input order and is the value of _file.
	Name string
}

// otherKinds are extensions of files that lie beside data. Any other file is opened to see what it is.
var otherKinds = strings.Fields(`.avro .bak .crc .csv .gif .h5 .hdf5 .html .inprogress .ipynb .jpeg .jpg .json .jsonl .lock .log
	.md .mp4 .ndjson .npy .npz .orc .part .partial .pdf .pickle .pkl .png .pt .py .sh .sql .tar .tmp .toml .tsv .txt .xml .yaml .yml .zip`)

// List lists the inputs, but for the objects whose URL is in exclude.
func List(ctx context.Context, store storage.Store, inputs []string, exclude []string) (*Listing, error) {
	l := new(Listing)
	for _, input := range inputs {
		entries, err := store.List(ctx, input)
		if err == nil {
			err = l.add(entries, exclude)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(l.Entries, func(a, b Entry) int { return ComparePaths(a.Name, b.Name) })
	seen := make(map[string]bool, len(l.Entries))
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool {
		defer func() { seen[e.URL] = true }()
		return seen[e.URL]
	})
	for _, e := range l.Entries {
		l.Remember(e.Name)
	}
	return l, nil
}

func (l *Listing) add(entries []storage.Entry, exclude []string) (err error) {
	root := findMetadata(entries)
	for _, e := range entries {
		switch {
		case storage.Hidden(e.Below) || slices.Contains(exclude, e.URL):
		case e.Below != "" && slices.Contains(otherKinds, strings.ToLower(path.Ext(e.Below))) || root.isMetadata(e.Below):
			l.Passed = append(l.Passed, e.Path)
		default:
			name := e.Path
			if !storage.Remote(name) {
				if name, err = filepath.Abs(name); err != nil {
					return err
				}
			}
			l.Entries = append(l.Entries, Entry{e, name})
		}
	}
	return nil
}

// metadataFolders holds the meta/ folders of LeRobot datasets, whose Parquet files are not steps.
type metadataFolders []string

func (m metadataFolders) isMetadata(below string) bool {
	return slices.ContainsFunc(m, func(folder string) bool { return strings.HasPrefix(below, folder) })
}

func findMetadata(entries []storage.Entry) (folders metadataFolders) {
	for _, e := range entries {
		if strings.HasSuffix("/"+e.Below, "/meta/info.json") {
			folders = append(folders, strings.TrimSuffix(e.Below, "info.json"))
		}
	}
	return folders
}

// Empty explains a listing in which no rows were found.
func (l *Listing) Empty(inputs []string) error {
	where := strings.Join(inputs, ", ")
	if l.Excluded > 0 {
		return fault.Usage("--where leaves none of the files in %s", where)
	}
	if len(l.Passed) == 0 {
		return fault.Usage("there are no rows of Parquet or Arrow data in %s", where)
	}
	slices.Sort(l.Passed)
	return fault.Usage("there are no rows of Parquet or Arrow data in %s, only other files such as %s; convert a log to Parquet first", where, l.Passed[0])
}

// ComparePaths is input order: by bytes, with numbers by value, so that part-2 comes before part-10.
func ComparePaths(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		n, m := digits(x), digits(y)
		if n == 0 || m == 0 {
			if x[0] != y[0] {
				return cmp.Compare(x[0], y[0])
			}
			x, y = x[1:], y[1:]
		} else {
			p, q := strings.TrimLeft(x[:n], "0"), strings.TrimLeft(y[:m], "0")
			if order := cmp.Or(len(p)-len(q), strings.Compare(p, q)); order != 0 {
				return order
			}
			x, y = x[n:], y[m:]
		}
		if (x == "") != (y == "") {
			return len(x) - len(y)
		}
	}
	return strings.Compare(a, b)
}

func digits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
