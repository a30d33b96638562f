package estimate

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/linear"
	"github.com/mcbatch/mcbatch/sink"
)

// LinearModel is the weights of a stored linear fit.
type LinearModel struct {
	// byLabels goes by the key of the labels.
	byLabels map[string]*weights
}

type weights struct {
	// numeric has the intercept, and then the weight of each numeric feature.
	numeric    []float64
	indicators map[string]float64
}

var errWeights = errors.New("its table is not the one that its footer describes")

// ReadLinearModel reads the table of a result of the kind sink.Linear.
func ReadLinearModel(ctx context.Context, result *sink.Result) (*LinearModel, error) {
	h := result.Header
	if !slices.Equal(column.Types(result.Fields), append(column.Types(h.Key), column.String, column.Float64)) {
		return nil, result.Damaged(errWeights)
	}
	numeric := append([]string{interceptName}, newFeatureColumns(h.Features).names...)
	m := &LinearModel{byLabels: map[string]*weights{}}
	err := result.Scan(ctx, func(columns []*column.Vector) error {
		labels, names, values := columns[:len(h.Key)], columns[len(h.Key)], columns[len(h.Key)+1]
		for row := range names.Len() {
			key := string(column.AppendRowKey(nil, labels, row))
			if m.byLabels[key] == nil {
				m.byLabels[key] = &weights{indicators: map[string]float64{}}
			}
			w := m.byLabels[key]
			name := names.Text(row)
			switch {
			case len(w.numeric) == len(numeric):
				w.indicators[name] = values.FloatOrNaN(row)
			case name == numeric[len(w.numeric)]:
				w.numeric = append(w.numeric, values.FloatOrNaN(row))
			default:
				return result.Damaged(errWeights)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, w := range m.byLabels {
		if len(w.numeric) < len(numeric) {
			return nil, result.Damaged(errWeights)
		}
	}
	return m, nil
}

// Scorer gives episodes the values of a linear model. Each goroutine has its own.
type Scorer struct {
	*LinearModel
	env     *Env
	columns featureColumns
	// known goes by the code of the labels.
	known map[uint64]*knownWeights
	terms []float64
}

type knownWeights struct {
	*weights
	groups []indicatorCache[float64]
}

// NewScorer returns a scorer for episodes with the features of env's header, which must be those of the model.
func (m *LinearModel) NewScorer(env *Env) *Scorer {
	return &Scorer{LinearModel: m, env: env, columns: newFeatureColumns(env.Header.Features), known: map[uint64]*knownWeights{}}
}

// Score sets the value of each step, and of the state at a cut. A value of text that the fit never saw has no weight.
// A segment that it never saw has NaN.
func (s *Scorer) Score(values []float64, e *episode.Episode) (err error) {
	w := s.known[e.Keys[0]]
	if w == nil {
		w = &knownWeights{weights: s.byLabels[labelsOf(s.env, e)]}
		w.groups = newIndicatorCaches(s.env, &s.columns, func(i linear.Indicator) (float64, error) { return w.indicators[i.Name], nil })
		s.known[e.Keys[0]] = w
	}
	if w.weights == nil {
		column.Fill(values, math.NaN(), len(values))
		return nil
	}
	column.Fill(values, w.numeric[0], len(values))
	for i, c := range s.columns.numeric {
		floats.AddScaled(values, w.numeric[i+1], unsafecast.Slice[float64](e.Extra[c]))
	}
	for g, group := range s.columns.groups {
		s.terms, err = w.groups[g].appendAll(s.terms[:0], e.Extra[group.column])
		if err != nil {
			return err
		}
		floats.Add(values, s.terms)
	}
	return nil
}
