package main

import (
	"cmp"
	"encoding"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
)

// topicKey is the annotation that holds a flag's topic in the help.
const topicKey = "topic"

// optionFlags adds a flag for each option of the table that the command takes.
func (a *app) optionFlags(c *cobra.Command, command spec.Command) {
	for option, field := range spec.Fields(&a.opts) {
		if option.Commands&command != 0 {
			addFlag(c, option, field.Addr().Interface())
		}
	}
	for _, topic := range spec.Topics {
		for _, option := range topic.Options {
			_ = c.Flags().SetAnnotation(option.Name, topicKey, []string{topic.Title}) // it fails for the flags of other commands
		}
	}
	a.resourceFlags(c)
	cobra.AddTemplateFunc("byTopic", usagesByTopic)
	c.SetUsageTemplate(strings.Replace(c.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages", "{{byTopic .LocalFlags", 1))
}

func addFlag(c *cobra.Command, option spec.Option, field any) {
	f := c.Flags()
	name, usage := option.Name, option.Usage
	switch field := field.(type) {
	case *string:
		switch {
		case option.Choices != nil:
			choice(c, field, name, usage, option.Choices...)
		case option.Joined:
			f.Var(joined(field), name, usage)
		default:
			f.StringVarP(field, name, option.Shorthand, "", usage)
		}
	case *[]string:
		f.StringArrayVar(field, name, nil, usage)
	case *bool:
		f.BoolVar(field, name, false, usage)
	case *int64:
		f.Int64Var(field, name, 0, usage)
	case *float64:
		f.Float64Var(field, name, 0, usage)
	case **float64:
		f.Var(optionalNumber(field), name, usage)
	case *pipeline.Duration:
		f.Var(duration(field), name, usage)
	case *pipeline.Shard:
		f.Var(shard(field), name, usage)
	case encoding.TextUnmarshaler:
		f.Var(&parsed{set: func(text string) error { return field.UnmarshalText([]byte(text)) }}, name, usage)
	default:
		panic(fmt.Sprintf("--%s has no kind of flag for a %T", name, field))
	}
}

// usagesByTopic lists the flags under their topics, and last those that have none.
func usagesByTopic(flags *pflag.FlagSet) string {
	const general = "General"
	var text strings.Builder
	for _, topic := range slices.Concat(spec.Topics, []spec.Topic{{Title: general}}) {
		group := pflag.NewFlagSet(topic.Title, pflag.ContinueOnError)
		group.SortFlags = false
		flags.VisitAll(func(f *pflag.Flag) {
			if cmp.Or(strings.Join(f.Annotations[topicKey], ""), general) == topic.Title {
				group.AddFlag(f)
			}
		})
		if group.HasFlags() {
			fmt.Fprintf(&text, "%s:\n%s\n", topic.Title, group.FlagUsages())
		}
	}
	return text.String()
}
