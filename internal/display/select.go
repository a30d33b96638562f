package display

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/sink"
)

// Select filters and sorts a table as the options say. One of values loses the columns that only merging needs.
func Select(table *sink.Table, opts Options) (_ *sink.Table, err error) {
	if table.Header.Kind == sink.Values {
		table = shown(table)
	}
	if opts.MinEpisodes > 0 {
		table, err = where(table, "min-episodes", fmt.Sprint("episodes >= ", opts.MinEpisodes))
		if err != nil {
			return nil, err
		}
	}
	if opts.Where != "" {
		table, err = where(table, "where", opts.Where)
		if err != nil {
			return nil, err
		}
	}
	if opts.Sort != "" || opts.Top > 0 {
		return sorted(table, opts.Sort, opts.Top)
	}
	return table, nil
}

// shown leaves out the columns that only merging needs.
func shown(table *sink.Table) *sink.Table {
	count := table.Header.Shown()
	return &sink.Table{Header: table.Header, Fields: table.Fields[:count], Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		return table.Scan(ctx, func(columns []*column.Vector) error { return use(columns[:count]) })
	}}
}

func where(table *sink.Table, flag, source string) (*sink.Table, error) {
	condition, err := formula.Compile(source, table.Fields)
	if err != nil {
		return nil, fault.Usage("--%s: %w. The columns are: %s", flag, err, columnNames(table))
	}
	if !condition.Truth() {
		return nil, fault.Usage("--%s %s is %v, not a condition", flag, source, condition.Type)
	}
	if name := condition.EpisodeFunction(); name != "" {
		return nil, fault.Usage("--%s: %s() needs the steps of an episode, which a table does not have", flag, name)
	}
	return Filter(table, func(rows []int32, columns []*column.Vector) ([]int32, error) {
		results, failure := condition.Holds(columns[0].Len(), columns)
		if failure != nil {
			return nil, fault.Data("--%s fails on the row %s: %w", flag, column.RowText(columns, failure.Row), failure)
		}
		for i, holds := range results {
			if holds != 0 {
				rows = append(rows, int32(i))
			}
		}
		return rows, nil
	}), nil
}

// Filter keeps the rows of each batch whose numbers choose appends.
func Filter(table *sink.Table, choose func(rows []int32, columns []*column.Vector) ([]int32, error)) *sink.Table {
	scan := func(ctx context.Context, use func([]*column.Vector) error) error {
		kept := column.New(column.Types(table.Fields)...)
		var rows []int32
		return table.Scan(ctx, func(columns []*column.Vector) (err error) {
			rows, err = choose(rows[:0], columns)
			if err != nil {
				return err
			}
			for c, v := range columns {
				kept[c].Take(v, rows)
			}
			return use(kept)
		})
	}
	return &sink.Table{Header: table.Header, Fields: table.Fields, Scan: scan}
}

func columnNames(table *sink.Table) string { return strings.Join(column.Names(table.Fields), ", ") }
