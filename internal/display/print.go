package display

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/sink"
)

// Formats lists the formats.
var Formats = []string{"table", "csv", "json", "arrow"}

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
	if o.Format == "arrow" && o.Terminal {
		return fault.Usage("--format arrow is binary; send it to a file or a pipe")
	}
	if o.Top < 0 || o.MinEpisodes < 0 {
		return fault.Usage("--top and --min-episodes cannot be negative")
	}
	return nil
}

// Print prints the rows that Select gives.
func Print(ctx context.Context, w io.Writer, table *sink.Table, opts Options) error {
	if err := opts.Check(); err != nil {
		return err
	}
	table, err := Select(table, opts)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	if opts.Format == "arrow" {
		return writeArrow(ctx, out, table)
	}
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

// writeArrow writes an Arrow IPC stream, which keeps every type and digit.
func writeArrow(ctx context.Context, out *bufio.Writer, table *sink.Table) error {
	records := arrowio.NewReader(table.Fields, func(use func([]*column.Vector) error) error { return table.Scan(ctx, use) })
	defer records.Release()
	stream := ipc.NewWriter(out, ipc.WithSchema(records.Schema()))
	for records.Next() {
		if err := stream.Write(records.Record()); err != nil {
			return err
		}
	}
	if err := records.Err(); err != nil {
		return err
	}
	if err := stream.Close(); err != nil {
		return err
	}
	return out.Flush()
}
