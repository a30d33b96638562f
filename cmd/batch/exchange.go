package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/sink"
)

// withExchange adds the hidden flag by which the Python package gets both the table and the summary of a command.
// The table is printed as an Arrow stream, and what the command itself prints goes to summary.json in the flag's folder.
// So does its output, as result.parquet, unless a flag or --config names one.
func (a *app) withExchange(c *cobra.Command, do action) action {
	folder := c.Flags().String("exchange", "", "print the table, and leave the summary in this `FOLDER`")
	c.Flags().Lookup("exchange").Hidden = true
	return func(ctx context.Context, args []string) error {
		if *folder == "" {
			return do(ctx, args)
		}
		if c.Name() != "update" { // whose output is also its input
			a.opts.Output = cmp.Or(a.opts.Output, filepath.Join(*folder, "result.parquet"))
		}
		summary, err := os.Create(filepath.Join(*folder, "summary.json"))
		if err != nil {
			return err
		}
		pipe := os.Stdout
		os.Stdout = summary // it stays open, for the report of a failure
		if err := do(ctx, args); err != nil {
			return err
		}
		result, err := sink.Open(ctx, a.opts.Store(), a.opts.Output)
		if a.opts.DryRun && errors.Is(err, fs.ErrNotExist) { // the first update has made no table yet
			return nil
		}
		if err != nil {
			return err
		}
		return display.Print(ctx, pipe, &result.Table, display.Options{Format: "arrow"})
	}
}
