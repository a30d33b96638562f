package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcbatch/mcbatch/internal/display"
)

// choice adds a flag whose values the shell can complete. The library checks them.
func choice(c *cobra.Command, into *string, name, usage string, values ...string) {
	set := func(text string) error {
		*into = text
		return nil
	}
	c.Flags().Var(&parsed{text: *into, kind: strings.Join(values, "|"), set: set}, name, usage)
	_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag has just been added
}

func (a *app) commonFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringVar(&a.config, "config", "", "read flags, and inputs, from this YAML `FILE`")
	f.BoolVar(&a.json, "json", false, "print the summary as JSON on stdout")
	f.BoolVarP(&a.quiet, "quiet", "q", false, "print no progress and no summary")
	f.StringVar(&a.opts.S3Endpoint, "s3-endpoint", "", "the `URL` of MinIO or another S3 server (default $AWS_ENDPOINT_URL)")
	choice(c, &a.opts.S3Auth, "s3-auth", "where S3 credentials come from", "auto", "iam", "anonymous")
}

func (a *app) resourceFlags(c *cobra.Command) {
	f := c.Flags()
	f.IntVar(&a.opts.Workers, "workers", 0, "use `N` workers (default one for each processor)")
	f.Var(size(&a.opts.Memory), "memory", "stay within this `SIZE`, by spilling to disk (default half of the machine or container)")
	f.StringVar(&a.opts.SpillDir, "spill-dir", "", "spill to this `FOLDER` (default $TMPDIR)")
}

func (a *app) outputFlag(c *cobra.Command, usage string) {
	c.Flags().StringVarP(&a.opts.Output, "output", "o", "", usage)
}

func (a *app) formatFlag(c *cobra.Command) {
	a.view.Format = display.Formats[0]
	choice(c, &a.view.Format, "format", "how to print the table", display.Formats...)
}

// checkNotBlank refuses values that would pass for a flag not given, as an unset shell variable makes.
func checkNotBlank(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		value := f.Value.String()
		list, isList := f.Value.(pflag.SliceValue)
		if value == "" || isList && slices.Contains(list.GetSlice(), "") {
			err = fmt.Errorf("--%s is empty", f.Name)
		}
		if value == "0" && slices.Contains([]string{"alpha", "workers", "top"}, f.Name) {
			err = fmt.Errorf("--%s must be above 0", f.Name)
		}
	})
	return err
}
