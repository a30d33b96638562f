package reader

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// The features of a linear fit are the last extra columns: one for each number or text, and so several for a list.
// Those that look at other steps come last of all, and are added by the Transformer.

// noState stands in for the state of a job that has features.
const noState = "(0)"

// compileFeatures compiles each term of --features.
func (c *compiler) compileFeatures() {
	for _, term := range c.terms("features", c.Roles.Features) {
		term.Name = c.log.fullName("features", term)
		f := c.formula("features", term.Source)
		switch {
		case f == nil:
			c.fail("--features has a part that is empty or none")
		case slices.Contains(c.featureNames, term.Name):
			c.fail("--features has %s twice", term.Name)
		case f.Type.IsNumber():
			f.Convert(column.Float64)
		case f.Type.Depth > 1:
			c.fail("--features %s is %v; make one list of it with flatten()", term.Source, f.Type)
		case !f.Type.Scalar().IsNumber() && !isCategory(f.Type.Scalar()):
			c.fail("--features %s is %v; a feature is a number, text, or a list of either", term.Source, f.Type)
		}
		if c.err != nil {
			return
		}
		c.featureNames = append(c.featureNames, term.Name)
		c.features = append(c.features, f)
	}
}

// lateFeatures returns those that look at other steps.
func (p *program) lateFeatures() []*formula.Formula {
	return slices.DeleteFunc(slices.Clone(p.features), func(f *formula.Formula) bool { return !isOverEpisodes(f) })
}

// fullName returns the name that the user gave a term of a role, or else its source.
func (l *Log) fullName(role string, term formula.Term) string {
	if term.Name == role || term.Name == l.fieldNamed(term.Source).OwnName() {
		return term.Source
	}
	return term.Name
}

func isCategory(t column.Type) bool { return t.Is(column.Text, column.Binary, column.UUID) }

// placeFeatures finds the length of each list, and gives the features their columns.
func (y *Layout) placeFeatures(ctx context.Context, p *program) error {
	columns := 0
	for i, f := range p.features {
		feature := spec.Feature{Name: p.featureNames[i], Text: isCategory(f.Type.Scalar())}
		if f.Type.Depth > 0 {
			length, err := y.lengthOfFeature(ctx, i, feature.Name)
			if err != nil {
				return err
			}
			feature.Length = length
		}
		columns += max(feature.Length, 1)
		y.Features = append(y.Features, feature)
	}
	if columns > spec.MaxFeatures {
		return fault.Usage("--features gives %s, and the limit is %d", fault.Count(int64(columns), "feature"), spec.MaxFeatures)
	}
	for _, late := range []bool{false, true} {
		for i, f := range p.features {
			if late == isOverEpisodes(f) {
				y.addFeatureColumns(&y.Features[i], f.Type.Scalar(), late)
			}
		}
	}
	return nil
}

func (y *Layout) addFeatureColumns(feature *spec.Feature, t column.Type, late bool) {
	if !feature.Text {
		t = column.Float64
	}
	feature.Column = len(y.ExtraCodecs) + len(y.LateCodecs)
	for _, name := range feature.Names() {
		codec := keys.NewCodec([]column.Type{t})
		if late {
			y.LateCodecs = append(y.LateCodecs, codec)
		} else {
			y.ExtraCodecs = append(y.ExtraCodecs, codec)
			y.Extra = append(y.Extra, column.Field{Name: "feature " + name, Type: t})
		}
	}
}

// lengthOfFeature returns the length that a list had before, or else the commonest in the first rows that have any.
func (y *Layout) lengthOfFeature(ctx context.Context, i int, name string) (int, error) {
	known := y.needs.Features
	if i < len(known) && known[i].Length > 0 {
		return known[i].Length, nil
	}
	s, err := y.NewScanner()
	if err != nil {
		return 0, err
	}
	for _, o := range y.log.Objects {
		for c, err := range y.log.head(ctx, o, y.columns) {
			if err != nil {
				return 0, err
			}
			length := s.commonestLength(c, s.features[i])
			if length > 0 {
				return length, nil
			}
		}
	}
	return 0, fault.Data("the list of --features %s is null or empty in every row", name)
}

// commonestLength takes a chunk for one episode, and returns zero if all lists of a feature are null or empty there.
func (s *Scanner) commonestLength(c chunk, feature *formula.Formula) int {
	s.setRuns(c)
	if s.in.rows == 0 {
		return 0
	}
	eval := s.in.eval
	if isOverEpisodes(feature) {
		var parts []formula.Result
		for _, part := range s.deferred.parts {
			parts = append(parts, formula.Result{Vector: s.in.eval(part), Failures: part.Failures()})
		}
		eval = func(f *formula.Formula) *column.Vector { return f.EvalEpisodes(parts, []int32{int32(s.in.rows)}) }
	}
	lists := eval(feature).Flat(new(column.Vector))
	counts := map[int]int{}
	for row := range lists.Len() {
		counts[lists.ListLen(row)]++
	}
	counts[0] = 0
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b int) int { return counts[a] - counts[b] })
}

// featureWriter has the buffers for spreading one feature over its columns.
type featureWriter struct {
	columns [][]uint64
	coders  []*keys.Coder
	// starts has where each row's list begins.
	starts, places        []int32
	flat, elements, taken column.Vector
	caster                column.Caster
}

// appendFeatures adds the columns of the features that look at other steps if late is set, and else those of the rest.
func (s *Scanner) appendFeatures(columns [][]uint64, late bool, eval evaluator) (_ [][]uint64, err error) {
	for i, f := range s.features {
		if isOverEpisodes(f) != late {
			continue
		}
		columns, err = s.appendFeature(columns, i, eval(f))
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// appendFeature adds the columns of feature i, from its values, and flags the rows that lack any of it.
func (s *Scanner) appendFeature(columns [][]uint64, i int, values *column.Vector) ([][]uint64, error) {
	feature := &s.layout.Features[i]
	w := &column.Grow(&s.featureWriters, len(s.features))[i]
	if feature.Text && w.coders == nil {
		for _, codec := range slices.Concat(s.layout.ExtraCodecs, s.layout.LateCodecs)[feature.Column:][:max(feature.Length, 1)] {
			w.coders = append(w.coders, codec.NewCoder())
		}
	}
	s.mark(values.Nulls, episode.NoKey)
	switch {
	case feature.Length == 0 && feature.Text:
		return append(columns, w.coders[0].Codes([]*column.Vector{values})), nil
	case feature.Length == 0:
		numbers := values.Flat(&w.flat).Words
		s.markNotFinite(numbers)
		return append(columns, numbers), nil
	}
	return s.appendElements(columns, w, feature, values.Flat(&w.flat))
}

// appendElements adds a column for each element of a feature that is a list.
func (s *Scanner) appendElements(columns [][]uint64, w *featureWriter, feature *spec.Feature, lists *column.Vector) ([][]uint64, error) {
	whole := s.findStarts(w, lists, feature)
	if feature.Text {
		for c, coder := range w.coders {
			w.taken.Take(lists.Elems, w.placesOf(c))
			s.mark(w.taken.Nulls, episode.NoKey)
			columns = append(columns, coder.Codes([]*column.Vector{&w.taken}))
		}
		return columns, nil
	}
	w.caster.To = column.Float64
	elements, err := w.caster.Cast(lists.Elems)
	if err != nil {
		return nil, fault.Data("--features %s: %w", feature.Name, err)
	}
	elements = elements.Flat(&w.elements)
	for c := range column.Grow(&w.columns, feature.Length) {
		if whole && elements.Nulls == nil {
			w.columns[c] = column.Gather(w.columns[c], elements.Words[c:], w.starts)
		} else {
			w.taken.Take(elements, w.placesOf(c))
			s.mark(w.taken.Nulls, episode.NoKey)
			w.columns[c] = append(w.columns[c][:0], w.taken.Words...)
		}
		s.markNotFinite(w.columns[c])
	}
	return append(columns, w.columns...), nil
}

// findStarts sets w.starts, with -1 for a list that is null or has another length. It reports whether there is none of those.
func (s *Scanner) findStarts(w *featureWriter, lists *column.Vector, feature *spec.Feature) (whole bool) {
	w.starts = column.Resize(w.starts, lists.Len())
	whole = true
	for row, span := range lists.Words {
		from, to := column.Bounds(span)
		w.starts[row] = int32(from)
		if to-from == feature.Length {
			continue
		}
		w.starts[row] = -1
		whole = false
		if s.failures["features"] == nil && !lists.IsNull(row) && s.flags[row]&episode.Filtered == 0 {
			s.failures["features"] = fmt.Errorf("%s is a list of %d, where others are of %d", feature.Name, to-from, feature.Length)
		}
	}
	return whole
}

// placesOf returns where element c of each row lies, or -1.
func (w *featureWriter) placesOf(c int) []int32 {
	w.places = column.Resize(w.places, len(w.starts))
	for row, start := range w.starts {
		w.places[row] = (start + int32(c)) | start>>31
	}
	return w.places
}

func (s *Scanner) markNotFinite(words []uint64) {
	numbers := unsafecast.Slice[float64](words)
	if isFinite(floats.Sum(numbers)) {
		return
	}
	for row, number := range numbers {
		s.flags[row] |= column.Bit(!isFinite(number)) * episode.NoKey
	}
}
