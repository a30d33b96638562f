package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Files holds the files that rows came from, now or through earlier results, in input order. Row references count in it.
type Files []file

type file struct {
	sink.Source
	// path is how messages name it, and readers says which result read each range of its groups.
	path    string
	readers []reading
	// numbers are to be set to its place in input order.
	numbers []*int
}

// reading is a range of row groups, and the result that read it. That is nil for the job itself.
type reading struct {
	groups [2]int
	by     *Prior
}

// NumberFiles joins the files of a log and of earlier results, and numbers them in input order, so that their rows sort as in a single pass.
// It refuses a row group that was read twice and, unless episodes are distinct, two versions of a file.
func NumberFiles(objects []*reader.Object, priors []*Prior, distinctEpisodes bool) (Files, error) {
	files := gatherFiles(objects, priors)
	slices.SortFunc(files, func(a, b file) int { return CompareSources(&a.Source, &b.Source) })
	readBy := map[string]*Prior{}
	for number := range files {
		f := &files[number]
		for _, n := range f.numbers {
			*n = number
		}
		if err := f.joinGroups(); err != nil {
			return nil, err
		}
		if len(f.readers) == 0 || f.readers[0].by == nil {
			continue
		}
		by := f.readers[0].by
		other := readBy[f.Location()]
		if other != nil && other != by && !distinctEpisodes {
			return nil, fault.Data("%s and %s read different versions of %s, so its rows may be in both; compute one of them again, or give --distinct-episodes if the versions share no episode",
				other.Location, by.Location, f.Name)
		}
		readBy[f.Location()] = by
	}
	return files, nil
}

// CompareSources gives the input order of two files.
func CompareSources(a, b *sink.Source) int {
	return cmp.Or(reader.ComparePaths(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
}

// gatherFiles lists each version of a file once, with all who have read it.
func gatherFiles(objects []*reader.Object, priors []*Prior) (files Files) {
	type identity struct {
		url, version string
		size         int64
	}
	places := map[identity]int{}
	add := func(s sink.Source, path string, by *Prior, number *int) {
		id := identity{s.Location(), s.Version, s.Size}
		if _, known := places[id]; !known {
			places[id] = len(files)
			files.Add(sink.Source{Name: s.Name, URL: s.URL, Size: s.Size, Version: s.Version}, path)
		}
		f := &files[places[id]]
		f.numbers = append(f.numbers, number)
		for _, groups := range s.Groups {
			f.readers = append(f.readers, reading{groups, by})
		}
	}
	for _, p := range priors {
		p.numbers = make([]int, len(p.Sources))
		for i, s := range p.Sources {
			add(s, s.Name, p, &p.numbers[i])
		}
	}
	for _, o := range objects {
		add(sourceOf(o), o.Path, nil, &o.Number)
	}
	return files
}

// Add adds the next file in input order. Messages call it by that path.
func (files *Files) Add(source sink.Source, path string) {
	*files = append(*files, file{Source: source, path: path})
}

func sourceOf(o *reader.Object) sink.Source {
	s := sink.Source{Name: o.Name, Size: o.Size, Version: o.Version}
	if o.URL != o.Name {
		s.URL = o.URL
	}
	if o.From < o.To {
		s.Groups = [][2]int{{o.From, o.To}}
	}
	return s
}

// joinGroups sets Groups to those that go into this result, and refuses one that was read twice.
func (f *file) joinGroups() error {
	slices.SortFunc(f.readers, func(a, b reading) int { return a.groups[0] - b.groups[0] })
	for i, r := range f.readers {
		if i > 0 && r.groups[0] < f.readers[i-1].groups[1] {
			return fault.Data("%s and %s both hold row group %d of %s, which would be counted twice; leave one of them out",
				f.readers[i-1].by.name(), r.by.name(), r.groups[0], f.Name)
		}
		last := len(f.Groups) - 1
		switch {
		case r.by != nil && !r.by.Taken:
		case last >= 0 && f.Groups[last][1] == r.groups[0]:
			f.Groups[last][1] = r.groups[1]
		default:
			f.Groups = append(f.Groups, r.groups)
		}
	}
	return nil
}

// Locate spells a row reference as a file and a row, counted from one.
func (files Files) Locate(ref uint64) string {
	object, row := episode.SplitRowRef(ref)
	return fmt.Sprintf("%s row %d", files[object].path, row+1)
}

// Sources returns the list that a result stores.
func (files Files) Sources() []sink.Source {
	sources := make([]sink.Source, len(files))
	for i := range files {
		sources[i] = files[i].Source
	}
	return sources
}

// CountRead counts the files of which the result holds any row group.
func (files Files) CountRead() (n int) {
	for i := range files {
		if len(files[i].Groups) > 0 {
			n++
		}
	}
	return n
}
