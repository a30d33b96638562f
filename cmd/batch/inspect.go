package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/mcbatch/mcbatch/internal/display"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/pipeline"
)

func (a *app) inspect() *cobra.Command {
	c := &cobra.Command{
		Use:   "inspect INPUT...",
		Short: "Say what a log holds, and how to run it",
		Long:  "Read a log, and print its columns, their roles, its findings and a run command to paste.\nWhere a role has no usual name, propose one from the types and values of the columns.\n\n" + rolesHelp,
		Example: `  batch inspect logs
  batch inspect events --stream user_id --idle 30m --state page --reward 'revenue ?? 0'`,
	}
	a.optionFlags(c, spec.Inspect)
	return a.command(c, cobra.ArbitraryArgs, func(ctx context.Context, _ []string) error {
		found, err := pipeline.Inspect(ctx, a.opts)
		a.progress.stop()
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(struct {
				*pipeline.Inspection
				Command string `json:"command"`
			}{found, a.runCommand(found)})
		}
		l := describeInspection(found)
		l.add("run", "%s", a.runCommand(found))
		return writeLines(stdout{}, l.String())
	})
}

func describeInspection(found *pipeline.Inspection) (l lines) {
	s := &found.Summary
	longest := 0
	var columns []string
	for _, c := range found.Columns {
		longest = max(longest, len(display.Safe(c.Name)))
	}
	for _, c := range found.Columns {
		columns = append(columns, fmt.Sprintf("%-*s  %s", longest, display.Safe(c.Name), c.Type))
	}
	l.add("files", "%d", s.Objects)
	l.add("columns", "%s", strings.Join(columns, "\n"))
	for _, p := range found.Proposals {
		l.add("proposal", "--%s %s: %s", p.Flag, quote(p.Value), p.Reason)
	}
	l.add("roles", "%s", cmp.Or(spellFlags(&pipeline.Settings{Roles: s.Settings.Roles}), "none found"))
	if found.Problem != "" {
		l.add("problem", "%s", found.Problem)
		return l
	}
	l.add("layout", "%s", found.Layout)
	l.add("order", "%s", found.Order)
	l.addCounts(&s.Summary)
	l.add("lengths", "%v to %v steps", s.Lengths.Min, s.Lengths.Max)
	l.add("distinct", "%s", keyCount(s.Keys, s.Kind, &s.Settings))
	for _, f := range found.Findings {
		l.add("finding", "%s", f)
	}
	if len(found.Findings) == 0 {
		l.add("findings", "none")
	}
	if len(found.Findings)+len(found.Proposals) > 0 {
		l.add("note", "the counts above and the command below take each proposal, and each finding's first choice; check them")
	}
	l.addNotes(s.Notes)
	return l
}

// runCommand spells the command for the log, with capitals for the roles that were not found.
func (a *app) runCommand(found *pipeline.Inspection) string {
	s := found.Summary.Settings
	s.Method = ""
	s.Visit = ""
	s.Ridge = nil
	s.Gamma = a.opts.Gamma
	if len(s.State)+len(s.Features) == 0 {
		s.State = []string{"STATE"}
	}
	if s.Reward == "" && s.Outcome == "" {
		s.Reward = "REWARD"
	}
	if found.Problem != "" && len(s.Episode)+len(s.Stream) == 0 {
		s.Episode = []string{"EPISODE"}
	}
	words := []string{"batch", "run"}
	for _, input := range a.opts.Inputs {
		if strings.HasPrefix(input, "-") {
			input = "./" + input
		}
		words = append(words, input)
	}
	for _, flag := range [][2]string{{"--config", a.config}, {"--s3-endpoint", a.opts.S3Endpoint}, {"--s3-auth", a.opts.S3Auth}} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return shellescape.QuoteCommand(words) + " " + spellFlags(&s) + " -o values.parquet"
}
