package pipeline

import (
	"context"
	"fmt"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
)

// doubts lists the findings that question how the log is read, and not single episodes.
func doubts(ctx context.Context, p *pass) (found []Finding) {
	s, t, inferred := &p.header.Settings, &p.tally, &p.header.Inferred
	if t.IDsRestart(len(p.header.Order) > 0 && p.header.Order[0].IsInstant()) && s.OnRestart == "" {
		found = append(found, restartFinding(ctx, p))
	}
	if seen := t.Findings[episode.StepAgainstOrder]; seen.Count > 0 {
		finding := reader.StepFinding(inferred.Step, strings.Join(s.Order, ","), example(ctx, p, seen.RowRef), seen.Count)
		found = append(found, aboutRole(p, finding))
	}
	if seen := t.Findings[episode.Reordered]; seen.Count > 0 {
		found = append(found, aboutRole(p, Finding{
			What:  fmt.Sprintf("the column %s may be a duration or a time of day, and would reorder the rows of %s", inferred.Order, Count(seen.Count, "id")),
			Count: seen.Count, Example: example(ctx, p, seen.RowRef), Flag: "order", Choices: []string{spec.None, inferred.Order},
		}))
	}
	if flat := &p.header.FlatRewards; inferred.Reward != "" && flat.AreOutcomes() && p.plan.seesWholeLog() {
		found = append(found, aboutRole(p, Finding{
			What:  fmt.Sprintf("the column %s is the same on all steps of each of %s, so it may be their outcome, which a sum would multiply", inferred.Reward, Count(flat.Episodes, "episode")),
			Count: flat.Episodes, Flag: "outcome", Choices: []string{inferred.Reward},
			Advice: "if each step earns it, use --reward " + shell.Quote(inferred.Reward),
		}))
	}
	if needsFinalFlag(p) {
		choices := []string{episode.Last, episode.Before}
		if t.Findings[episode.NeverEnded].Count > 0 {
			choices = []string{episode.Before, episode.Last}
		}
		found = append(found, Finding{
			What:  "a stream without steps, which cannot show whether an end flag is on the final row or on the one before",
			Count: 1, Flag: "final-flag", Choices: choices,
		})
	}
	return found
}

// aboutRole adds to a finding that a stored result cannot change its roles.
func aboutRole(p *pass, f Finding) Finding {
	switch {
	case p.plan.layout == nil:
		f.What += " (compute the results again with your choice)"
	case len(p.plan.priors) > 0:
		f.What += " (a choice that changes the roles needs a new output)"
	}
	return f
}

func restartFinding(ctx context.Context, p *pass) Finding {
	seen := p.tally.Findings[episode.Restart]
	flag, id := reader.PerFileID(&p.header.Settings.Roles, p.rules.Stream)
	return aboutRole(p, Finding{
		What:  Count(seen.Count, "id") + " starting at the same order in two files, as if ids restart in each",
		Count: seen.Count, Example: example(ctx, p, seen.RowRef), Flag: flag, Choices: []string{id},
		Advice: "if the rows of an id belong together, use --on-restart join",
	})
}

// needsFinalFlag reports whether the pass has cut streams at a guess. RLDS defines is_last to be on the final row.
// The finding LoneRow asks the same, with an example.
func needsFinalFlag(p *pass) bool {
	r, t := &p.rules, &p.tally
	s := &p.header.Settings
	guessed := r.Stream && r.FinalRow && r.HasEnd && !r.HasStep && r.FinalFlag == "" && t.Counted+t.Dropped > 0
	return guessed && !strings.Contains(s.Terminated+s.Truncated, "is_last") && t.Findings[episode.LoneRow].Count == 0
}

// flatRewards adds to the evidence of a pass that of its priors.
func flatRewards(p *pass) episode.FlatRewards {
	all := p.tally.FlatRewards
	for _, prior := range p.plan.priors {
		if prior.Taken {
			all.Add(prior.Header.FlatRewards)
		}
	}
	return all
}
