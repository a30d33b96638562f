package formula_test

import (
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

func compileAll(t testing.TB, fields []column.Field, sources ...string) (formulas []*formula.Formula) {
	t.Helper()
	for _, source := range sources {
		f, err := formula.Compile(source, fields)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		formulas = append(formulas, f)
	}
	return formulas
}

func TestSplitSharesRowParts(t *testing.T) {
	formulas := compileAll(t, fields, "lag(s) ?? 'start'", "s", "ever(i * 2 > 1) and (i*2 > 1)", "lag(i * 2.0 > 1)", "step_index() + 1", "1")
	var functions []string
	for _, f := range formulas {
		functions = append(functions, f.EpisodeFunction())
	}
	if want := []string{"lag", "", "ever", "lag", "step_index", ""}; !slices.Equal(functions, want) {
		t.Errorf("got the functions %q, want %q", functions, want)
	}
	var types []column.Type
	for _, part := range formula.Split(formulas) {
		types = append(types, part.Type)
	}
	// They are s, i * 2 > 1 and i * 2.0 > 1.
	if want := []column.Type{column.String, column.Boolean, column.Boolean}; !slices.Equal(types, want) {
		t.Errorf("got parts of the types %v, want %v", types, want)
	}
}

// A reward may round an integer where a key may not, so the two cannot share that part.
func TestSplitKeepsKeysExact(t *testing.T) {
	formulas := compileAll(t, fields, "lag(u ?? 0.5, 0)", "lag(u ?? 0.5, 0)")
	formulas[1].Convert(column.Float64)
	parts := formula.Split(formulas)
	values := evalParts(parts, 1, columns(t, []int32{0}, false))
	for i, fails := range []bool{true, false} {
		if formulas[i].EvalEpisodes(values, []int32{1}); (formulas[i].FirstFailure() != nil) != fails {
			t.Errorf("formula %d: got the failures %v", i, formulas[i].Failures())
		}
	}
}

func TestEvalRefusesEpisodeFunctions(t *testing.T) {
	f := compileAll(t, fields, "(lag(i) ?? 0) > 0")[0]
	if _, failure := f.Holds(1, columns(t, []int32{0}, false)); failure == nil {
		t.Error("it gave a value without the episode")
	}
}

// Keys are coded once for each dictionary, so these must keep one from batch to batch.
func TestDictionariesAreKept(t *testing.T) {
	for _, source := range []string{"lag(s)", "lead(s, 2) ?? 'end'", "episode_first(s)", "episode_last(s)", "lag(s) ?? s", "step_index() > 0 ? s : 'start'", "upper(lag(s))"} {
		formulas := compileAll(t, fields, source)
		parts := formula.Split(formulas)
		encoded := columns(t, batches[1], true)
		first := formulas[0].EvalEpisodes(evalParts(parts, 4, encoded), []int32{1, 4}).Dict
		if second := formulas[0].EvalEpisodes(evalParts(parts, 4, encoded), []int32{4}).Dict; first == nil || first != second {
			t.Errorf("%s: got the dictionaries %p and %p", source, first, second)
		}
	}
}

func TestPathIDsAreEqualWherePathsAre(t *testing.T) {
	// Parts of one path must not run together, and a null is not the empty text.
	episodes := [][]any{{"a", "b", "c"}, {"a", "b", "d"}, {"ab", "c"}, {"a", "bc"}, {"b", "a"}, {"", "a"}, {nil, "a"}, {"a", "a", "a"}, {"a", "b", "c"}}
	texts := column.New(column.String)
	var ends []int32
	for _, episode := range episodes {
		for _, value := range episode {
			if err := texts[0].AppendGo(value); err != nil {
				t.Fatal(err)
			}
		}
		ends = append(ends, int32(texts[0].Len()))
	}
	formulas := compileAll(t, []column.Field{{Name: "x", Type: column.String}}, "path(x)", "path_id(x)")
	parts := formula.Split(formulas)
	values := evalParts(parts, texts[0].Len(), texts)
	paths, ids := formulas[0].EvalEpisodes(values, ends), formulas[1].EvalEpisodes(values, ends)
	for i := range paths.Len() {
		for j := range i {
			if (paths.Text(i) == paths.Text(j)) != (ids.Text(i) == ids.Text(j)) {
				t.Errorf("%s has the id %s, and %s has %s", paths.Text(i), ids.Text(i), paths.Text(j), ids.Text(j))
			}
		}
	}
	// Stored tables are keyed by these.
	if got, want := ids.Text(2), "625c6fd1-94ce-dcfe-73b3-21f354ad60b8"; got != want {
		t.Errorf("the id of %s is %s, want %s", paths.Text(2), got, want)
	}
}
