package reader

import (
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
)

func TestInputOrder(t *testing.T) {
	want := []string{"a", "a/9/x", "a/10/x", "part", "part-02", "part-2", "part-2a", "part-10", "part-99999999999999999999999", "part-a"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, ComparePaths); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// FuzzPaths wants input order to be a total order, and each partition of a path to have a value of its type.
func FuzzPaths(f *testing.F) {
	f.Add("day=01/a%2Fb=%zz/x", "day=1/n=__HIVE_DEFAULT_PARTITION__/x", "day=1/_file=7/y")
	f.Add("a01", "a1", "a1/")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		if (ComparePaths(a, b) == 0) != (a == b) || (ComparePaths(a, b) < 0) != (ComparePaths(b, a) > 0) ||
			ComparePaths(a, b) < 0 && ComparePaths(b, c) < 0 && ComparePaths(a, c) >= 0 {
			t.Error("the order is not total")
		}
		var l Listing
		for _, name := range []string{a, b, c} {
			l.Remember(name)
		}
		for _, field := range l.pathFields {
			if dict, _ := (Entry{Name: a}).pathValue(field); dict.Len() != 2 || dict.Type != field.Type {
				t.Errorf("%s has no value", field.Name)
			}
		}
	})
}

func TestPickles(t *testing.T) {
	for value, want := range map[string]bool{"\x80\x04\x95\x05\x00K\x01.": true, "BCJNGGhAYAAAAAAAAAAAAAAAAAAAA": true, "\x80\x04 a hash": false, "text.": false} {
		v := column.New(column.Type{Kind: column.Binary})[0]
		v.AppendNull()
		if v.AppendBytes([]byte(value)); (checkNotPickled("obs", v) != nil) != want {
			t.Errorf("%q: want pickled to be %t", value, want)
		}
	}
}
