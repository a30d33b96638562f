package display

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/sink"
)

// Formats lists the formats.
var Formats = []string{"table", "csv", "json"}

// Options says which rows to print, and how.
type Options struct {
	Format string
	// Terminal says that the output is one.
	Terminal    bool
	Where       string
	MinEpisodes int64
	// Sort is a column, which may end in :asc or :desc. Without it, Top goes by value.
	Sort string
	Top  int64
}

// Check refuses an unknown format, so that no work is wasted on it.
func (o *Options) Check() error {
	if !slices.Contains(Formats, o.Format) {
		return fault.Usage("--format is %q; it must be %s", o.Format, strings.Join(Formats, " or "))
	}
	if o.Top < 0 || o.MinEpisodes < 0 {
		return fault.Usage("--top and --min-episodes cannot be negative")
	}
	return nil
}

// Print prints a table. One of values gains its 95% intervals, and loses the columns that only merging needs.
func Print(ctx context.Context, w io.Writer, table *sink.Table, opts Options) (err error) {
	if err := opts.Check(); err != nil {
		return err
	}
	if table.Header.Kind == sink.Values {
		table = withIntervals(table)
	}
	if opts.MinEpisodes > 0 {
		if table, err = where(table, "min-episodes", fmt.Sprint("episodes >= ", opts.MinEpisodes)); err != nil {
			return err
		}
	}
	if opts.Where != "" {
		if table, err = where(table, "where", opts.Where); err != nil {
			return err
		}
	}
	if opts.Sort != "" || opts.Top > 0 {
		if table, err = sorted(table, opts.Sort, opts.Top); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var p printer
	switch opts.Format {
	case "csv":
		p = newCSVPrinter(out, table.Fields, opts.Terminal)
	case "json":
		p = newJSONPrinter(out, table.Fields)
	default:
		p = newTablePrinter(out, table.Fields, len(table.Header.Key))
	}
	err = table.Scan(ctx, func(columns []*column.Vector) error {
		p.rows(columns)
		_, err := out.Write(nil) // reports an earlier failure, such as a closed pipe
		return err
	})
	if err != nil {
		return err
	}
	p.end()
	return out.Flush()
}

func withIntervals(table *sink.Table) *sink.Table {
	h := table.Header
	fields := append(slices.Clone(table.Fields[:h.Shown()]), column.Field{Name: "low", Type: column.Float64}, column.Field{Name: "high", Type: column.Float64})
	return &sink.Table{Header: h, Fields: fields, Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		bounds := column.New(column.Float64, column.Float64)
		return table.Scan(ctx, func(columns []*column.Vector) error {
			column.Clear(bounds)
			values := columns[len(h.Key)+sink.Value]
			for i := range values.Len() {
				value, margin := values.FloatOrNaN(i), h.Margin(columns, i)
				bounds[0].AppendFloat(value - margin)
				bounds[1].AppendFloat(value + margin)
			}
			return use(slices.Concat(columns[:h.Shown()], bounds))
		})
	}}
}

func where(table *sink.Table, flag, source string) (*sink.Table, error) {
	condition, err := formula.Compile(source, table.Fields)
	if err != nil {
		return nil, fault.Usage("--%s: %w. The columns are: %s", flag, err, strings.Join(column.Names(table.Fields), ", "))
	}
	if !condition.Truth() {
		return nil, fault.Usage("--%s %s is %v, not a condition", flag, source, condition.Type)
	}
	return &sink.Table{Header: table.Header, Fields: table.Fields, Scan: func(ctx context.Context, use func([]*column.Vector) error) error {
		kept := column.New(column.Types(table.Fields)...)
		var flat column.Vector
		var rows []int32
		return table.Scan(ctx, func(columns []*column.Vector) error {
			rows = rows[:0]
			for i, holds := range condition.Eval(columns[0].Len(), columns).Flat(&flat).Words {
				if holds != 0 {
					rows = append(rows, int32(i))
				}
			}
			for c, v := range columns {
				kept[c].Take(v, rows)
			}
			return use(kept)
		})
	}}, nil
}
