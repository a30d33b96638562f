package estimate

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/linear"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/sink"
)

const (
	// linearBlock is the kind of the blocks that hold the sums of a fit.
	linearBlock   = "linear"
	interceptName = "(intercept)"
	// One episode in heldOutShare is held out, by the hash of its id.
	heldOutShare = 5
	// memoryForMaxFeatures is a --memory that is enough for the largest fit.
	memoryForMaxFeatures = 2 << 30
)

// LinearDetails is the details of a linear fit.
type LinearDetails struct {
	// HeldOut has an entry for each fit that has episodes both to learn from and to hold out.
	HeldOut []HeldOutError `json:"held_out"`
}

// HeldOutError is that of the fit of one metric and segment.
type HeldOutError struct {
	// Labels has the values of the columns metric, by and segment, if there are any.
	Labels []string `json:"labels,omitempty"`
	linear.HeldOut
}

// linearFit fits the returns of every visit to features by least squares, apart for each metric and segment.
type linearFit struct {
	*Env
	columns featureColumns
	// reserved is its part of Env.Reserved.
	reserved atomic.Int64
	// loading lets only one result's sums be in memory at a time.
	loading sync.Mutex

	mutex sync.Mutex
	// fits goes by the key of the labels.
	fits map[string]*linear.Fit
}

func newLinearFit(env *Env) *linearFit {
	env.Header.Kind = sink.Linear
	return &linearFit{Env: env, columns: newFeatureColumns(env.Header.Features), fits: map[string]*linear.Fit{}}
}

func (l *linearFit) reserve(from, to int) error {
	const advice = "use fewer, wider tiles, or text with fewer values"
	if to > spec.MaxFeatures {
		return fault.Usage("--features gives over %s; %s", fault.Count(spec.MaxFeatures, "feature"), advice)
	}
	size := linear.Size(to) - linear.Size(from)
	if from == 0 {
		size += 4 << 10 // an empty fit, which counts when there are very many segments
	}
	l.reserved.Add(size)
	if l.Reserved.Add(size)+linear.WorkingSize(to) > l.Memory {
		return fault.Usage("the sums of %s or more, for each metric, segment and day of an update, do not fit in half of the memory; raise --memory (%s hold one fit of %d), or %s",
			fault.Count(int64(to), "feature"), humanize.IBytes(memoryForMaxFeatures), spec.MaxFeatures, advice)
	}
	return nil
}

func (l *linearFit) fitOf(labels string) (*linear.Fit, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if fit := l.fits[labels]; fit != nil {
		return fit, nil
	}
	fit, err := linear.NewFit(len(l.columns.numeric), l.reserve)
	if err != nil {
		return nil, err
	}
	l.fits[labels] = fit
	return fit, nil
}

// labelsOf returns the key of the labels of an episode that has steps.
func labelsOf(env *Env, e *episode.Episode) string {
	if env.Header.Labels == 0 {
		return ""
	}
	labels := column.New(column.Types(env.Header.Key)...)
	_, _ = column.AppendFromKey(labels, env.Codec.AppendKey(nil, e.Keys[0])) // the codec has encoded it itself
	return string(column.AppendRowKey(nil, labels, 0))
}

func (l *linearFit) Load(ctx context.Context, result *sink.Result) error {
	l.loading.Lock()
	defer l.loading.Unlock()
	return result.ReadKind(ctx, linearBlock, func(data []byte) error {
		var labels []byte
		sums, err := into(&labels)(data)
		if err != nil {
			return result.Damaged(err)
		}
		fit, err := l.fitOf(string(labels))
		if err != nil {
			return err
		}
		err = fit.Load(sums)
		if errors.Is(err, linear.ErrStored) {
			return result.Damaged(err)
		}
		return err
	})
}

func (l *linearFit) Finish(ctx context.Context) (*sink.Table, error) {
	fields := slices.Concat(l.Header.Key, []column.Field{{Name: "feature", Type: column.String}, {Name: "weight", Type: column.Float64}})
	columns := column.New(column.Types(fields)...)
	defer l.Reserved.Add(-l.reserved.Load())
	details := LinearDetails{HeldOut: []HeldOutError{}}
	for _, labels := range slices.Sorted(maps.Keys(l.fits)) {
		if err := l.finishFit(ctx, labels, columns, &details); err != nil {
			return nil, err
		}
	}
	if len(details.HeldOut) == 0 && len(l.fits) > 0 && !l.Header.Partial {
		l.Note("there is no held-out error, as the log has too few ids to set one in %d aside", heldOutShare)
	}
	if slices.ContainsFunc(details.HeldOut, func(e HeldOutError) bool { return e.Error > e.Constant }) && !l.Header.Partial {
		l.Note("on held-out episodes a fit does worse than a constant; try fewer features, wider tiles, or a --ridge such as 0.1")
	}
	encoded, err := json.Marshal(details)
	if err != nil { // a figure is not finite
		return nil, overflowOfFit(linear.ErrOverflow)
	}
	l.Header.Details = encoded
	return &sink.Table{Header: l.Header, Fields: fields, Scan: func(_ context.Context, use func([]*column.Vector) error) error {
		if columns[0].Len() == 0 {
			return nil
		}
		return use(slices.Clone(columns))
	}}, nil
}

func overflowOfFit(err error) error { return fault.Data("%w; scale them down", err) }

// finishFit stores and solves one fit, adds its rows and details, and frees it.
func (l *linearFit) finishFit(ctx context.Context, labels string, columns []*column.Vector, details *LinearDetails) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	fit := l.fits[labels]
	l.fits[labels] = nil
	if l.Annex != nil {
		if err := l.Annex.Add(linearBlock, 0, fit.Append(appendSlice(nil, []byte(labels)))); err != nil {
			return err
		}
	}
	if l.StateOnly {
		return nil
	}
	solved, err := fit.Solve(*l.Header.Settings.Ridge)
	if err != nil {
		return overflowOfFit(err)
	}
	if err := l.appendRows(columns, labels, solved); err != nil {
		return err
	}
	if solved.HeldOut == nil {
		return nil
	}
	heldOut := HeldOutError{HeldOut: *solved.HeldOut}
	for _, label := range columns[:l.Header.Labels] {
		heldOut.Labels = append(heldOut.Labels, label.Text(label.Len()-1))
	}
	details.HeldOut = append(details.HeldOut, heldOut)
	return nil
}

// appendRows adds the intercept, the numeric features in their order, and then the indicators.
func (l *linearFit) appendRows(columns []*column.Vector, labels string, model *linear.Model) error {
	names, weights := columns[len(columns)-2], columns[len(columns)-1]
	add := func(name string, weight float64) {
		names.AppendBytes([]byte(name))
		weights.AppendFloat(weight)
	}
	add(interceptName, model.Intercept)
	for i, weight := range model.Numeric {
		add(l.columns.names[i], weight)
	}
	for _, indicator := range model.Indicators {
		add(indicator.Name, indicator.Weight)
	}
	if weights.Nulls != nil {
		return overflowOfFit(linear.ErrOverflow)
	}
	for columns[0].Len() < names.Len() {
		if _, err := column.AppendFromKey(columns[:l.Header.Labels], []byte(labels)); err != nil {
			return fault.Data("the labels of a stored fit are damaged: %w", err)
		}
	}
	return nil
}
