package spec_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// A setting without a row in the table would be left out of flags, overlays and the comparison of results.
func TestEverySettingIsAnOption(t *testing.T) {
	options := map[string]bool{}
	for option := range spec.Fields(new(spec.Settings)) {
		options[option.Name] = true
	}
	for _, f := range reflect.VisibleFields(reflect.TypeFor[spec.Settings]()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous && !options[name] {
			t.Errorf("the setting %s has no option %q", f.Name, name)
		}
	}
}

func TestCommandsRefuseOptionsOfOthers(t *testing.T) {
	settings := &spec.Settings{Alpha: 0.5}
	if err := spec.CheckOptions(spec.Run, settings); err != nil {
		t.Error(err)
	}
	if err := spec.CheckOptions(spec.Merge, settings); err == nil || err.Error() != "merge does not take --alpha" {
		t.Errorf("got %v", err)
	}
}

func TestOverlay(t *testing.T) {
	stored := spec.Settings{FirstStep: 1, Visit: spec.EveryVisit, Alpha: 0.5}
	got := stored.Overlay(&spec.Settings{Alpha: 0.25}, "first-step")
	if want := (spec.Settings{Visit: spec.EveryVisit, Alpha: 0.25}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestDifference(t *testing.T) {
	state := func(parts ...string) spec.Settings { return spec.Settings{Roles: spec.Roles{State: parts}} }
	truncated := func(choice string) spec.Settings { return spec.Settings{Choices: episode.Choices{OnTruncated: choice}} }
	for _, c := range []struct {
		a, b spec.Settings
		want string
	}{
		{state("a,b"), state("a", "b"), ""},
		{state("a,b"), state("b,a"), "state"},
		{truncated(""), truncated(episode.Drop), ""},
		{truncated(episode.End), truncated(episode.Drop), "on-truncated"},
		{spec.Settings{Horizon: "90s"}, spec.Settings{Horizon: "1m30s"}, ""},
		{spec.Settings{Horizon: "90s"}, spec.Settings{Horizon: "90"}, "horizon"},
		{spec.Settings{FirstStep: 1}, spec.Settings{}, ""},
	} {
		if got, _, _ := c.a.Difference(&c.b); got != c.want {
			t.Errorf("%v and %v differ in %q, want %q", c.a.Flags(), c.b.Flags(), got, c.want)
		}
	}
}

func TestUnion(t *testing.T) {
	schema := func(key, id column.Type) spec.Schema {
		return spec.Schema{Key: []column.Field{{Name: "state", Type: key}}, ID: []column.Type{id}}
	}
	narrow := schema(column.Int32, column.Int32)
	both, err := narrow.Union(new(schema(column.Float64, column.Int64)), "a", "b")
	if err != nil || both.Key[0].Type != column.Float64 || both.ID[0] != column.Int64 || narrow.Key[0].Type != column.Int32 {
		t.Errorf("got %+v and %v from %+v", both, err, narrow)
	}
	// An id is stored as its bits, so it cannot become a float.
	for _, other := range []spec.Schema{schema(column.String, column.Int32), schema(column.Int32, column.Float64)} {
		if _, err := narrow.Union(&other, "a", "b"); err == nil {
			t.Errorf("%+v went with %+v", other, narrow)
		}
	}
}
