package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/nightly"
	"github.com/mcbatch/mcbatch/reader"
)

// Finding is something in a log that has no right default. It has What, Count, Example, Flag, Choices and Advice.
type Finding = fault.Finding

// FindingsError lists in Findings all that stopped a job. It is an ErrData.
type FindingsError = fault.FindingsError

// checkCounted stops a pass that needs a choice, or whose choices have left nothing.
func checkCounted(ctx context.Context, p *pass) error {
	if found := findings(ctx, p); len(found) > 0 {
		return &FindingsError{Findings: found}
	}
	if err := checkDropped(p); err != nil {
		return err
	}
	return checkSomeLeft(ctx, p)
}

func checkSomeLeft(ctx context.Context, p *pass) error {
	own := countPass(p)
	all := countAll(p.plan, &own)
	if all.Episodes.Counted > 0 || all.Rows.Dropped == 0 || all.Rows.CarriedOut > 0 || !p.plan.seesWholeLog() {
		return nil
	}
	// A piece of a stream may hold only the end of an episode. It is for merge to say that the pieces do not add up.
	if p.annex != nil && p.rules.Stream && all.Episodes.Unfinished == all.Episodes.Dropped && all.Episodes.Dropped == 1 {
		return nil
	}
	var causes strings.Builder
	for cause, d := range describeCauses(ctx, p) {
		if seen := p.tally.Findings[cause]; seen.Count > 0 && d.chosen == episode.Drop {
			fmt.Fprintf(&causes, "\n  --%s drop dropped %s %s, such as %s", d.flag, Count(seen.Count, d.unit), d.what, example(ctx, p, seen.RowRef))
			if d.advice != "" {
				causes.WriteString("\n    " + d.advice)
			}
		}
	}
	return fault.Data("every episode was dropped, so there is no table%s", causes.String())
}

// seesWholeLog is false of a shard and of a stage of a merge.
func (p *plan) seesWholeLog() bool { return p.mode != episode.Partial && p.stage.Count == 0 }

// findings lists what has been found and has no choice. Doubts about roles come first, as they may explain the rest.
func findings(ctx context.Context, p *pass) []Finding {
	found := doubts(ctx, p)
	for cause, d := range describeCauses(ctx, p) {
		if seen := p.tally.Findings[cause]; seen.Count > 0 && d.flag != "" && d.chosen == "" {
			found = append(found, Finding{What: Count(seen.Count, d.unit) + " " + d.what, Count: seen.Count,
				Flag: d.flag, Choices: d.choices, Advice: cmp.Or(p.advice[cause], d.advice), Example: example(ctx, p, seen.RowRef)})
		}
	}
	return found
}

// describeCauses leaves out the causes that doubts reports.
func describeCauses(ctx context.Context, p *pass) [episode.Causes]described {
	s := &p.header.Settings
	ends := []string{episode.End, episode.Drop}
	if !s.OffPolicy() && s.Alpha == 0 {
		ends = append(ends, episode.Bootstrap)
	}
	invalid := func(unit, what, advice string) described {
		return described{unit, what, "on-invalid", s.OnInvalid, []string{episode.Drop}, advice}
	}
	var advice layoutAdvice
	if len(p.plan.priors) == 0 { // a result that is being added to cannot change how its log is read
		advice = adviseLayout(p)
	}
	return [episode.Causes]described{
		episode.WasTruncated:    {"episode", "with the truncated flag", "on-truncated", s.OnTruncated, ends, ""},
		episode.NeverEnded:      {"episode", "with no end flag", "on-unfinished", s.OnUnfinished, ends, ""},
		episode.Gap:             invalid("episode", "with a gap in the steps", advice.gap),
		episode.Conflict:        invalid("episode", "with different rows for one step", advice.conflict),
		episode.AfterEnd:        invalid("episode", "with rows after the end flag", advice.afterEnd),
		episode.NullEpisode:     invalid("row", "with a null id", failing(p, "episode", "stream")),
		episode.NullOrder:       invalid("episode", "with a null order, a time that cannot be read or lies outside the years 1678 to 2262, or a step that is no whole number", failing(p, "order", "step")),
		episode.NullKey:         invalid("episode", "with a null or NaN "+keyParts(s), failing(p, "steps", "state", "features", "action")),
		episode.NullReward:      invalid("episode", "with a null, NaN or infinite reward", cmp.Or(failing(p, "reward"), strings.TrimSuffix(adviseFinalRow(p)+adviseReward(ctx, p), "; "))),
		episode.RaggedLists:     invalid("episode", "with lists of different lengths", advice.ragged),
		episode.Repeat:          {"row", "equal to another in episode, order and values, which may be a redelivery", "on-repeat", s.OnRepeat, []string{episode.Keep, episode.Drop}, advice.repeat},
		episode.LoneRow:         {"stream", "ending one row after an end flag, as if flags came on the row before the final one", "final-flag", s.FinalFlag, []string{episode.Before, episode.Last}, ""},
		episode.VaryingValue:    invalid("episode", "whose steps differ in a value that is one for the episode", ""),
		episode.BadEpisodeValue: invalid("episode", "with a value that cannot be used", ""),
		episode.Late:            {"row", describeLate(p), "on-late", p.plan.onLate, []string{episode.Drop}, nightly.Remedies},
	}
}

// layoutAdvice holds, for some causes, another way to read the log that would remove them.
type layoutAdvice struct{ gap, conflict, afterEnd, ragged, repeat string }

func adviseLayout(p *pass) layoutAdvice {
	s := &p.header.Settings
	advice := layoutAdvice{
		gap:      "if the column does not count up by one, give it as --order with --step none",
		afterEnd: "if the last row holds only a final state, use --final-row; if one id holds many episodes, use --stream",
	}
	flag, id := reader.PerFileID(&s.Roles, p.rules.Stream)
	if flag == "episode" && len(p.plan.files) > 1 && !strings.Contains(strings.Join(s.Episode, ","), reader.FileColumn) {
		restart := "if ids restart in each file, use --episode " + shell.Quote(id)
		advice.conflict = restart
		advice.repeat = restart
		advice.afterEnd += "; " + restart
	}
	if p.rules.Lists {
		advice.gap = "if the list does not count up by one, use --step none"
		advice.conflict = strings.TrimPrefix(advice.conflict+"; if a row is one step, with its reward in a list, use --reward "+shell.Quote(s.Reward+"[0]"), "; ")
	}
	if len(p.header.ListOrder) > 0 {
		advice.ragged = reader.UnsortedAdvice
	}
	return advice
}

// adviseFinalRow starts the advice on null rewards where every episode has one, as when a row of each is no step.
// A default alone would then count that row, or pay each reward a step late.
func adviseFinalRow(p *pass) string {
	r := &p.rules
	if p.tally.Counted > 0 || !r.HasEnd || r.Lists || r.FinalRow || r.RewardOnArrival || len(p.plan.priors) > 0 {
		return ""
	}
	return "if only the last row of each lacks it, use --final-row, and if only the first, --reward-on-arrival; "
}

// adviseReward offers a default that suits the first bad reward.
func adviseReward(ctx context.Context, p *pass) string {
	seen := p.tally.Findings[episode.NullReward]
	if seen.Count == 0 || p.plan.layout == nil {
		return ""
	}
	if named := p.plan.layout.DefaultedRewards(); named != "" && len(p.plan.priors) == 0 {
		return "if a null means no reward, use --reward " + shell.Quote(named)
	}
	reward := p.plan.layout.PlainReward()
	if reward == "" {
		return ""
	}
	value := p.tasks.RewardAt(ctx, seen.RowRef)
	priors := p.plan.priors
	switch {
	case strings.Contains(value, "NaN") && len(priors) == 0:
		return "if NaN means no reward, use --reward " + shell.Quote(fmt.Sprintf("isnan(%s ?? 0) ? 0 : (%[1]s ?? 0)", reward))
	case strings.Contains(value, "NaN") || strings.Contains(value, "Inf"):
		return ""
	case len(priors) > 0 && priors[0].Header.Summary.Episodes.Invalid > 0: // the default would have saved episodes that are gone
		return ""
	}
	return "if a null means no reward, use --reward " + shell.Quote(reward+" ?? 0")
}

// failing names the first of the roles whose expression has failed on a value, and why.
func failing(p *pass, roles ...string) string {
	for _, role := range roles {
		if err := p.failures[role]; err != nil {
			return fmt.Sprintf("mend --%s, which fails on a value (%.200s)", role, err)
		}
	}
	return ""
}

type described struct {
	unit, what, flag, chosen string
	choices                  []string
	advice                   string
}

func describeLate(p *pass) string {
	if p.plan.history == nil {
		return ""
	}
	return "that came too late (" + p.plan.history.Blockage() + ")"
}

// Count spells a number of things, such as "1,204 rows".
func Count(n int64, unit string) string { return fault.Count(n, unit) }

func keyParts(s *Settings) string {
	if s.IsLinear() {
		return "feature, an infinite one, or a list of another length"
	}
	return "state or action"
}
