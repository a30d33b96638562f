package pipeline

import (
	"context"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// table returns the table, whose every scan merges the reducer's runs and counts the keys.
func (p *pass) table(ctx context.Context) (*sink.Table, error) {
	honestErrors, err := p.solve(ctx)
	h := &p.header
	return &sink.Table{Header: h, Fields: h.Fields(), Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		coder := p.codec.NewCoder()
		return p.scanMeans(ctx, func(columns []*column.Vector) error {
			key, rest := columns[:len(h.Key)], columns[len(h.Key):]
			values, sums := rest[sink.Value].Floats(), rest[sink.Sum].Floats()
			if p.values != nil {
				p.values.Get(values, coder.Codes(key))
			}
			if !honestErrors {
				clear(rest[sink.StdErr].Words)
				rest[sink.StdErr].Nulls = column.Fill(rest[sink.StdErr].Nulls, true, len(values))
			}
			if h.Settings.Bootstraps() {
				for i, count := range rest[sink.Count].Ints() {
					sums[i] = values[i] * float64(count)
				}
				if err := p.checkSums(columns); err != nil {
					return err
				}
			}
			return use(columns)
		})
	}}, err
}

// scanMeans scans the table with the mean of each key's returns as its value.
func (p *pass) scanMeans(ctx context.Context, use func([]*column.Vector) error) error {
	const maxBuilders = 8 // two for each worker go on while a row group is written; more would only wait for that
	builders, count := make([]*sink.Builder, min(2*len(p.workers), maxBuilders)), int64(0)
	for i := range builders {
		builders[i] = sink.NewBuilder(&p.header)
	}
	err := reducer.Scan(ctx, p.reducer, builders, (*sink.Builder).Add, func(builder *sink.Builder) error {
		if count += int64(builder.Len()); builder.Len() == 0 {
			return nil
		}
		defer column.Clear(builder.Columns)
		if err := p.checkSums(builder.Columns); err != nil {
			return err
		}
		return use(builder.Columns)
	})
	p.header.Summary.Keys = count
	return err
}

// checkSums allows overflow only in importance sampling, where it is the estimate's own.
func (p *pass) checkSums(columns []*column.Vector) error {
	if p.header.Settings.Weighting != "" {
		return nil
	}
	parts := len(p.header.Key)
	row := slices.IndexFunc(columns[parts+sink.Sum].Floats(), func(sum float64) bool { return !(math.Abs(sum) <= math.MaxFloat64) })
	if row < 0 {
		return nil
	}
	return fault.Data("the returns of %s add up to more than a float can hold; scale the reward down", column.RowText(columns[:parts], row))
}

// solve sets the values of the estimators that are not means, and reports whether the means' standard errors still apply.
func (p *pass) solve(ctx context.Context) (honestErrors bool, err error) {
	s := &p.header.Settings
	if s.Alpha > 0 {
		return false, estimate.Apply(ctx, p.updates, p.values)
	}
	if !s.Bootstraps() {
		return true, nil
	}
	var models []*estimate.Model
	for _, w := range p.workers {
		models, w.model = append(models, w.model), nil
	}
	solution, err := estimate.Solve(ctx, models, func(use func(codes []uint64, visits []int64, means []float64)) error {
		coder, parts := p.codec.NewCoder(), len(p.header.Key)
		return p.scanMeans(ctx, func(columns []*column.Vector) error {
			use(coder.Codes(columns[:parts]), columns[parts+sink.Count].Ints(), columns[parts+sink.Value].Floats())
			return nil
		})
	})
	if err != nil {
		return false, err
	}
	if solution.Unvisited > 0 {
		p.note("returns were cut at %s that no step starts from; their value is taken for 0", Count(int64(solution.Unvisited), "state"))
	}
	p.values = &solution.Values
	return !solution.Bootstrapped, nil
}
