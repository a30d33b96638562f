package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// origin is an object that rows came from, now or through an earlier result.
type origin struct {
	sink.Source
	// path is how messages name it, and readers says which result read each range of its groups.
	path    string
	readers []reading
	// numbers are to be set to its place in input order.
	numbers []*int
}

type reading struct {
	groups [2]int
	by     *prior
}

// numberSources joins the objects of the log and of the earlier results, and
// numbers them in input order, so that their rows sort as in a single pass.
func (j *job) numberSources() error {
	type identity struct {
		url, version string
		size         int64
	}
	places := map[identity]int{}
	add := func(s sink.Source, path string, by *prior, number *int) {
		id := identity{s.Location(), s.Version, s.Size}
		at, known := places[id]
		if !known {
			at, places[id] = len(j.sources), len(j.sources)
			j.sources = append(j.sources, origin{Source: sink.Source{Name: s.Name, URL: s.URL, Size: s.Size, Version: s.Version, Sample: s.Sample}, path: path})
		}
		o := &j.sources[at]
		o.numbers = append(o.numbers, number)
		for _, groups := range s.Groups {
			o.readers = append(o.readers, reading{groups, by})
		}
	}
	for _, p := range j.priors {
		p.numbers = make([]int, len(p.sources))
		for i, s := range p.sources {
			add(s, s.Name, p, &p.numbers[i])
		}
	}
	if j.log != nil {
		for _, o := range j.log.Objects {
			add(j.sourceOf(o), o.Path, nil, &o.Number)
		}
	}
	slices.SortFunc(j.sources, func(a, b origin) int {
		return cmp.Or(reader.ComparePaths(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	read := map[string]*prior{}
	for number := range j.sources {
		o := &j.sources[number]
		for _, n := range o.numbers {
			*n = number
		}
		if err := o.joinGroups(); err != nil {
			return err
		}
		if len(o.readers) == 0 || o.readers[0].by == nil {
			continue
		}
		by := o.readers[0].by
		if other := read[o.Location()]; other != nil && other != by && !j.opts.DistinctEpisodes {
			return fault.Data("%s and %s read different versions of %s, so its rows may be in both; compute one of them again, or give --distinct-episodes if the versions share no episode",
				other.Location, by.Location, o.Name)
		}
		read[o.Location()] = by
	}
	return nil
}

func (j *job) sourceOf(o *reader.Object) sink.Source {
	s := sink.Source{Name: o.Name, Size: o.Size, Version: o.Version, Sample: j.samples[o.URL]}
	if o.URL != o.Name {
		s.URL = o.URL
	}
	if o.From < o.To {
		s.Groups = [][2]int{{o.From, o.To}}
	}
	return s
}

// joinGroups sets Groups to those that go into this result, and refuses one that was read twice.
func (o *origin) joinGroups() error {
	slices.SortFunc(o.readers, func(a, b reading) int { return a.groups[0] - b.groups[0] })
	for i, r := range o.readers {
		if i > 0 && r.groups[0] < o.readers[i-1].groups[1] {
			return fault.Data("%s and %s both hold row group %d of %s, which would be counted twice; leave one of them out",
				o.readers[i-1].by.name(), r.by.name(), r.groups[0], o.Name)
		}
		switch last := len(o.Groups) - 1; {
		case r.by != nil && !r.by.taken:
		case last >= 0 && o.Groups[last][1] == r.groups[0]:
			o.Groups[last][1] = r.groups[1]
		default:
			o.Groups = append(o.Groups, r.groups)
		}
	}
	return nil
}

// locate spells a place as a file and a row, counted from one.
func (j *job) locate(place uint64) string {
	object, row := episode.SplitRowRef(place)
	return fmt.Sprintf("%s row %d", j.sources[object].path, row+1)
}
