package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/sink"
)

// withExchange adds the hidden flag by which the Python package gets the table of any command that writes one.
// The output goes to the folder unless a flag or --config names one, and is then copied there as table.arrow.
func (a *app) withExchange(c *cobra.Command, do action) action {
	folder := c.Flags().String("exchange", "", "leave the table in this `FOLDER`")
	c.Flags().Lookup("exchange").Hidden = true
	return func(ctx context.Context, args []string) error {
		if *folder == "" {
			return do(ctx, args)
		}
		if c.Name() != "update" { // whose output is also its input
			a.opts.Output = cmp.Or(a.opts.Output, filepath.Join(*folder, "result.parquet"))
		}
		if err := do(ctx, args); err != nil {
			return err
		}
		result, err := sink.Open(ctx, a.opts.Store(), a.opts.Output)
		if err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(*folder, "table.arrow"))
		if err != nil {
			return err
		}
		err = display.Print(ctx, file, &result.Table, display.Options{Format: "arrow"})
		return errors.Join(err, file.Close())
	}
}
