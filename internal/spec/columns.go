package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/textio"
)

// Columns records the columns of a log, so that later nights and other shards read them alike.
type Columns struct {
	// Read has the columns that were read. One from CSV or JSON has the type that its text was given, and any other has "".
	Read map[string]string `json:"read,omitempty"`
	// Unread has the names of the rest, sorted.
	Unread []string `json:"unread,omitempty"`
}

// Names lists all columns, with those that were read first.
func (c Columns) Names() []string { return append(slices.Sorted(maps.Keys(c.Read)), c.Unread...) }

// Union returns the columns of both logs, which messages call by those names. It refuses text that the two did not read alike.
func (c Columns) Union(other Columns, name, otherName string) (Columns, error) {
	union := Columns{Read: map[string]string{}}
	maps.Copy(union.Read, c.Read)
	for _, column := range slices.Sorted(maps.Keys(other.Read)) {
		mine, theirs := c.Read[column], other.Read[column]
		wide, ok := textio.Wider(cmp.Or(mine, theirs), cmp.Or(theirs, mine))
		if !ok && mine != "" {
			return Columns{}, fault.Data("column %s was read as %s in %s and as %s in %s, so they cannot be added up; compute all of them again with one type, such as --type %[1]s=text",
				column, mine, name, theirs, otherName)
		}
		union.Read[column] = wide
	}
	union.Unread = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Unread, other.Unread))))
	return union, nil
}

// ParseTypes returns by column the types of --type, each of which is COLUMN=TYPE.
func ParseTypes(flags []string) (map[string]string, error) {
	types := map[string]string{}
	for _, flag := range flags {
		at := strings.LastIndexByte(flag, '=')
		name := flag[:max(at, 0)]
		typ := flag[at+1:]
		if name == "" || !slices.Contains(textio.TypeNames, typ) {
			return nil, fault.Usage("--type is %q; it must be COLUMN=TYPE, where TYPE is one of %s", flag, strings.Join(textio.TypeNames, ", "))
		}
		if cmp.Or(types[name], typ) != typ {
			return nil, fault.Usage("--type gives column %s two types", name)
		}
		types[name] = typ
	}
	return types, nil
}
