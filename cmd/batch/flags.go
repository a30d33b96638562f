package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/pipeline"
)

// choice adds a flag whose values the shell can complete. The library checks them.
func choice(c *cobra.Command, into *string, name, usage string, values ...string) {
	c.Flags().StringVar(into, name, *into, fmt.Sprintf("%s: `%s`", usage, strings.Join(values, "|")))
	_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag has just been added
}

// parsed is a flag that a function parses.
type parsed struct {
	text string
	set  func(string) error
}

func (p *parsed) String() string        { return p.text }
func (p *parsed) Type() string          { return "value" }
func (p *parsed) Set(text string) error { p.text = text; return p.set(text) }

func duration(into *pipeline.Duration) *parsed {
	return &parsed{set: func(text string) error {
		if into.UnmarshalText([]byte(text)) != nil || *into <= 0 {
			return errors.New("it must be a duration above zero, such as 90s, 30m, 12h or 7d")
		}
		return nil
	}}
}

func (a *app) commonFlags(c *cobra.Command) {
	f, o := c.Flags(), &a.opts
	f.StringVar(&a.config, "config", "", "read flags, and inputs, from this YAML `FILE`")
	f.BoolVar(&a.json, "json", false, "print the summary as JSON on stdout")
	f.BoolVarP(&a.quiet, "quiet", "q", false, "print no progress and no summary")
	f.StringVar(&o.S3Endpoint, "s3-endpoint", "", "the `URL` of MinIO or another S3 server (default $AWS_ENDPOINT_URL)")
	choice(c, &o.S3Auth, "s3-auth", "where S3 credentials come from", "auto", "iam", "anonymous")
}

func (a *app) resourceFlags(c *cobra.Command) {
	f, o := c.Flags(), &a.opts
	f.IntVar(&o.Workers, "workers", 0, "use `N` workers (default one for each processor)")
	f.Var(&parsed{set: func(text string) error {
		size, err := humanize.ParseBytes(text)
		if o.Memory = int64(size); err != nil || size == 0 || size > math.MaxInt64 {
			return errors.New("it must be a size, such as 512MiB or 4GB")
		}
		return nil
	}}, "memory", "stay within this `SIZE`, by spilling to disk (default half of the machine or container)")
	f.StringVar(&o.SpillDir, "spill-dir", "", "spill to this `FOLDER` (default $TMPDIR)")
}

func (a *app) outputFlag(c *cobra.Command, usage string) {
	c.Flags().StringVarP(&a.opts.Output, "output", "o", "", usage)
}

func (a *app) formatFlag(c *cobra.Command) {
	a.view.Format = display.Formats[0]
	choice(c, &a.view.Format, "format", "how to print the table", display.Formats...)
}

func (a *app) shardFlag(c *cobra.Command, usage string) {
	c.Flags().Var(&parsed{set: func(text string) error {
		index, count, _ := strings.Cut(text, "/")
		i, indexErr := strconv.Atoi(index)
		n, countErr := strconv.Atoi(count)
		if a.opts.Shard = (pipeline.Shard{Index: i, Count: n}); indexErr != nil || countErr != nil || n < 1 {
			return errors.New("it must be I/N, such as 0/8")
		}
		return nil
	}}, "shard", usage)
}

// logFlags adds the flags that say how to read a log.
func (a *app) logFlags(c *cobra.Command) {
	f, o := c.Flags(), &a.opts
	f.StringArrayVar(&o.Episode, "episode", nil, "`EXPR` that identifies an episode; none makes the input one stream")
	f.StringArrayVar(&o.Stream, "stream", nil, "`EXPR` that identifies rows that run on, to be cut at end flags and pauses")
	f.StringVar(&o.Step, "step", "", "`EXPR` that counts up by one in an episode")
	f.StringArrayVar(&o.Order, "order", nil, "`EXPR` to sort an episode's rows by, where there is no step")
	f.StringArrayVar(&o.State, "state", nil, "`EXPR` for the state; a,b or a second --state makes a composite")
	f.StringArrayVar(&o.Action, "action", nil, "`EXPR` for the action, which makes the table Q")
	f.StringVar(&o.Reward, "reward", "", "`EXPR` for the reward that followed the row's action")
	f.StringVar(&o.Terminated, "terminated", "", "`EXPR` that says that the episode ended at this row")
	f.StringVar(&o.Truncated, "truncated", "", "`EXPR` that says that a limit cut the episode at this row")
	f.StringVar(&o.Where, "where", "", "keep only the rows for which `EXPR` holds")
	f.Var(duration(&o.Idle), "idle", "end an episode at a pause longer than this `DURATION`")
	f.BoolVar(&o.FinalRow, "final-row", false, "an episode's last row holds only its final state")
	f.BoolVar(&o.RewardOnArrival, "reward-on-arrival", false, "a row's reward belongs to the step into it")
	f.Var(&parsed{set: func(text string) error {
		gamma, err := strconv.ParseFloat(text, 64)
		if o.Gamma = &gamma; err != nil {
			return errors.New("it must be a number from 0 to 1, such as 0.99")
		}
		return nil
	}}, "gamma", "the discount, a `NUMBER` from 0 to 1 (default 1)")
}

func (a *app) choiceFlags(c *cobra.Command, ends ...string) {
	o := &a.opts
	choice(c, &o.OnTruncated, "on-truncated", "what to do with truncated episodes", ends...)
	choice(c, &o.OnUnfinished, "on-unfinished", "what to do with episodes that have no end flag", ends...)
	choice(c, &o.OnInvalid, "on-invalid", "what to do with episodes that have gaps, conflicts or nulls", "drop")
	choice(c, &o.OnRepeat, "on-repeat", "what to do with equal rows in a log without steps", "keep", "drop")
	choice(c, &o.FinalFlag, "final-flag", "with --final-row, which row has the end flag, where the log cannot tell", "before", "last")
}

func (a *app) policyFlags(c *cobra.Command) {
	c.Flags().StringVar(&a.opts.Policy, "policy", "", "estimate for the policy in this Parquet `FILE`, by importance sampling")
	c.Flags().StringVar(&a.opts.Propensity, "propensity", "", "`EXPR` for the probability with which the logged action was taken")
}

func (a *app) estimatorFlags(c *cobra.Command) {
	f, o := c.Flags(), &a.opts
	choice(c, &o.Visit, "visit", "which visits of an episode count (default first)", "first", "every")
	f.Float64Var(&o.Alpha, "alpha", 0, "track a changing system with this constant step `SIZE`")
	f.Float64Var(&o.Initial, "initial", 0, "the `VALUE` that --alpha starts from")
	a.policyFlags(c)
	choice(c, &o.Weighting, "weighting", "the kind of importance sampling (default weighted)", "weighted", "ordinary")
}

func (a *app) firstStepFlag(c *cobra.Command) {
	c.Flags().Int64Var(&a.opts.FirstStep, "first-step", 0, "the step `NUMBER` with which a whole episode starts")
}

// checkNotBlank refuses values that would pass for a flag not given, as an unset shell variable makes.
func checkNotBlank(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		value := f.Value.String()
		if list, ok := f.Value.(pflag.SliceValue); value == "" || ok && slices.Contains(list.GetSlice(), "") {
			err = fmt.Errorf("--%s is empty", f.Name)
		}
		if value == "0" && slices.Contains([]string{"alpha", "workers", "top"}, f.Name) {
			err = fmt.Errorf("--%s must be above 0", f.Name)
		}
	})
	return err
}
