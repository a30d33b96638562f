package reader

import (
	"context"
	"errors"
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

// compileFeatures compiles each term of --features. One over episodes goes to the same place among the deferred formulas.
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
		case !elementType(f).IsNumber() && !isCategory(elementType(f)):
			c.fail("--features %s is %v; a feature is a number, text, or a list of either", term.Source, f.Type)
		}
		if c.err != nil {
			return
		}
		c.featureNames = append(c.featureNames, term.Name)
		var late *formula.Formula
		if f.EpisodeFunction() != "" {
			late = f
		}
		c.deferred.features = append(c.deferred.features, late)
	}
}

// fullName returns the name that the user gave a term of a role, or else its source.
func (l *Log) fullName(role string, term formula.Term) string {
	if term.Name == role || term.Name == l.fieldNamed(term.Source).OwnName() {
		return term.Source
	}
	return term.Name
}

func elementType(f *formula.Formula) column.Type {
	t := f.Type
	t.Depth = 0
	return t
}

func isCategory(t column.Type) bool { return t.Is(column.Text, column.Binary, column.UUID) }

// placeFeatures finds the length of each list, and gives the features their columns.
func (y *Layout) placeFeatures(ctx context.Context, p *program) error {
	columns := 0
	for i, f := range p.byRole["features"] {
		feature := spec.Feature{Name: p.featureNames[i], Text: isCategory(elementType(f))}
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
		for i, f := range p.byRole["features"] {
			if late == (p.deferred.features[i] != nil) {
				y.addFeatureColumns(&y.Features[i], elementType(f), late)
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
	if known := y.needs.Features; i < len(known) && known[i].Length > 0 {
		return known[i].Length, nil
	}
	s, err := y.NewScanner()
	if err != nil {
		return 0, err
	}
	parts, rests := formula.Split(s.byRole["features"][i : i+1])
	counts := map[int]int{}
	count := func(o *Object, first int64, n int, columns []*column.Vector) error {
		if y.Lists {
			s.IDParts = evalAll(s.IDParts[:0], s.id, n, columns)
			n, columns = s.explode(o, first, n, columns)
		}
		if n == 0 {
			return nil
		}
		var values []formula.Result
		for _, part := range parts {
			values = append(values, formula.Result{Vector: part.Eval(n, columns), Failures: part.Failures()})
		}
		for _, span := range rests[0].EvalEpisodes(values, []int32{int32(n)}).Flat(new(column.Vector)).Words {
			if from, to := column.Bounds(span); to > from {
				counts[to-from]++
			}
		}
		if len(counts) > 0 {
			return errSampled
		}
		return nil
	}
	for _, o := range y.log.Objects {
		head := y.log.head(o)
		head.columns = y.columns
		switch err := head.scanHead(ctx, count); {
		case errors.Is(err, errSampled):
			return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b int) int { return counts[a] - counts[b] }), nil
		case err != nil:
			return 0, err
		}
	}
	return 0, fault.Data("the list of --features %s is null or empty in every row", name)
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

// appendFeature adds the columns of feature i, from its values, and flags the rows that lack any of it.
func (s *Scanner) appendFeature(columns [][]uint64, i int, values *column.Vector) ([][]uint64, error) {
	feature, w := &s.layout.Features[i], &column.Grow(&s.featureWriters, len(s.layout.Features))[i]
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
	lists := values.Flat(&w.flat)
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

// setFeatures adds to the batch the features that need only their own row.
func (s *Scanner) setFeatures(n int, columns []*column.Vector) (err error) {
	for i, f := range s.byRole["features"] {
		if s.deferred.features[i] != nil {
			continue
		}
		s.batch.Extra, err = s.appendFeature(s.batch.Extra, i, f.Eval(n, columns))
		if err != nil {
			return err
		}
	}
	return nil
}

// evaluateFeatures sets the columns of the features that look at other steps, and flags the steps that lack one.
func (t *Transformer) evaluateFeatures(eval func(*formula.Formula) *column.Vector) (err error) {
	s, v := t.scanner, &t.values
	s.flags = column.Fill(s.flags, 0, t.rows.Len())
	v.features, v.flags = v.features[:0], s.flags
	for i, f := range s.deferred.features {
		if f == nil {
			continue
		}
		v.features, err = s.appendFeature(v.features, i, eval(f))
		if err != nil {
			return err
		}
	}
	return nil
}
