// Command batch turns logs of episodes into tables of state values.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	_ "time/tzdata" // for timezone() in the image, which has no zone files

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/pipeline"
)

// version is set by make dist.
var version string

// The exit codes.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitData        = 3
	exitInterrupted = 130
)

func main() {
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	os.Exit(execute(ctx, os.Args[1:]))
}

// app holds the flags of whichever command runs.
type app struct {
	opts        pipeline.Options
	view        display.Options
	config      string
	json, quiet bool

	// started says that the arguments have been accepted. Until then any error is one of usage.
	started  bool
	progress progress
}

func execute(ctx context.Context, args []string) int {
	a := new(app)
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	a.progress.stop()
	code := exitFailure
	switch {
	case err == nil || errors.Is(err, errClosedPipe):
		return 0
	case ctx.Err() != nil:
		code = exitInterrupted
		err = errors.New("interrupted")
	case errors.Is(err, pipeline.ErrData):
		code = exitData
	case errors.Is(err, pipeline.ErrUsage):
		code = exitUsage
	case !a.started:
		code = exitUsage
		message := strings.ReplaceAll(err.Error(), "\n\t", " ") // as cobra lists the commands that may have been meant
		err = fmt.Errorf("%s; see %s --help", strings.TrimSpace(message), command.CommandPath())
	}
	say("batch: %s", err)
	if a.json {
		failure := map[string]any{"error": err.Error(), "exit_code": code}
		if found, ok := errors.AsType[*pipeline.FindingsError](err); ok {
			failure["findings"] = found.Findings
		}
		_ = printJSON(failure) // the exit code already tells of a failure
	}
	return code
}

func (a *app) root() *cobra.Command {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	root := &cobra.Command{
		Use:   "batch",
		Short: "Turn logs of episodes into tables of state values",
		Long: `Turn logs of episodes into tables of state values, by Monte Carlo prediction.

Inputs are files (Parquet, Arrow, CSV, JSON lines), folders, globs, or Delta or Iceberg tables,
local or s3://bucket/key.
Exit codes: 0 done, 1 storage or system failure (worth a retry), 2 usage, 3 the data.`,
		Example: `  batch simulate blackjack -o logs
  batch run logs -o values.parquet
  batch show values.parquet --top 10`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cobra.EnableCommandSorting = false
	root.AddCommand(a.run(), a.inspect(), a.show(), a.merge(), a.update(), a.annotate(), a.simulate(), a.improve(), a.evaluate(), a.diff(), a.report())
	return root
}

// action is the body of a command.
type action = func(ctx context.Context, args []string) error

// command adds the flags and the checks that all commands share. Its arguments may also come from --config.
func (a *app) command(c *cobra.Command, args cobra.PositionalArgs, do action) *cobra.Command {
	a.commonFlags(c)
	do = a.withExchange(c, do)
	c.Flags().SortFlags = false
	c.RunE = func(c *cobra.Command, given []string) error {
		given, err := applyConfig(c, a.config, given)
		if err != nil {
			return err
		}
		if err := args(c, given); err != nil {
			return err
		}
		if err := checkNotBlank(c.Flags()); err != nil {
			return err
		}
		a.started = true
		a.opts.Inputs = given
		c.Flags().Visit(func(f *pflag.Flag) { a.opts.Explicit = append(a.opts.Explicit, f.Name) })
		a.view.Terminal = isTerminal(os.Stdout)
		if err := a.view.Check(); err != nil {
			return err
		}
		if err := limitRuntime(&a.opts.Resources); err != nil {
			return err
		}
		if !a.quiet {
			a.opts.Progress = a.progress.update
		}
		return do(c.Context(), given)
	}
	return c
}
