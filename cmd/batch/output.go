package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/sink"
)

var errClosedPipe = errors.New("the reader of the output has gone")

// stdout tells a closed pipe from a broken connection to S3.
type stdout struct{}

func (stdout) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = errClosedPipe
	}
	return n, err
}

// say writes a message to stderr.
func say(format string, args ...any) { _ = writeLines(os.Stderr, fmt.Sprintf(format, args...)) }

func writeLines(w io.Writer, text string) error {
	_, err := fmt.Fprintln(w, display.SafeLines(text))
	return err
}

func printJSON(value any) error {
	_, err := stdout{}.Write(append(display.JSON(value, "  "), '\n'))
	return err
}

// finish prints the outcome of a command: its table, which may be nil, unless that has gone to an output;
// with --json the document; and on stderr the summary.
func (a *app) finish(ctx context.Context, table *sink.Table, document any, summary lines) error {
	a.progress.stop()
	if err := a.printOutcome(ctx, table, document); err != nil {
		return err
	}
	a.summarize(summary)
	return nil
}

func (a *app) printOutcome(ctx context.Context, table *sink.Table, document any) error {
	hasTable := table != nil && a.opts.Output == ""
	switch {
	case hasTable && a.json:
		return printJSONWithTable(ctx, document, table)
	case hasTable:
		return display.Print(ctx, stdout{}, table, display.Options{Format: a.view.Format, Terminal: a.view.Terminal})
	case a.json:
		return printJSON(document)
	}
	return nil
}

// printJSONWithTable streams the table as the last member of the document.
func printJSONWithTable(ctx context.Context, document any, table *sink.Table) error {
	opening := bytes.TrimSuffix(display.JSON(document, "  "), []byte("\n}"))
	if _, err := fmt.Fprintf(stdout{}, "%s,\n  \"table\": ", opening); err != nil {
		return err
	}
	if err := display.Print(ctx, stdout{}, table, display.Options{Format: "json"}); err != nil {
		return err
	}
	return writeLines(stdout{}, "}")
}

func (a *app) summarize(summary lines) {
	if !a.quiet {
		say("%s", summary)
	}
}
