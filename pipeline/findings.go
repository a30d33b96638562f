package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/nightly"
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
		seen := p.tally.Findings[cause]
		if seen.Count > 0 && d.chosen == episode.Drop {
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
		seen := p.tally.Findings[cause]
		if seen.Count > 0 && d.flag != "" && d.chosen == "" {
			found = append(found, Finding{What: Count(seen.Count, d.unit) + " " + d.what, Count: seen.Count,
				Flag: d.flag, Choices: d.choices, Advice: cmp.Or(p.advice[cause], d.advice), Example: example(ctx, p, seen.RowRef)})
		}
	}
	return found
}

// causeText puts a cause into words: a count of the unit with what is wrong, the flag that settles it, and the choice given for that flag.
type causeText struct {
	unit, what, flag, chosen string
	choices                  []string
	advice                   string
}

// describeCauses leaves out the causes that doubts reports.
func describeCauses(ctx context.Context, p *pass) [episode.Causes]causeText {
	s := &p.header.Settings
	ends := []string{episode.End, episode.Drop}
	if !s.OffPolicy() && s.Alpha == 0 {
		ends = append(ends, episode.Bootstrap)
	}
	invalid := func(unit, what, advice string) causeText {
		return causeText{unit, what, "on-invalid", s.OnInvalid, []string{episode.Drop}, advice}
	}
	var advice layoutAdvice
	if len(p.plan.priors) == 0 { // a result that is being added to cannot change how its log is read
		advice = adviseLayout(p)
	}
	return [episode.Causes]causeText{
		episode.WasTruncated:    {"episode", "with the truncated flag", "on-truncated", s.OnTruncated, ends, ""},
		episode.NeverEnded:      {"episode", "with no end flag", "on-unfinished", s.OnUnfinished, ends, ""},
		episode.Gap:             invalid("episode", "with a gap in the steps", advice.gap),
		episode.Conflict:        invalid("episode", "with different rows for one step", advice.conflict),
		episode.AfterEnd:        invalid("episode", "with rows after the end flag", advice.afterEnd),
		episode.NullEpisode:     invalid("row", "with a null id", adviseFailure(p, "episode", "stream")),
		episode.NullOrder:       invalid("episode", "with a null order, a time that cannot be read or lies outside the years 1678 to 2262, or a step that is no whole number", adviseFailure(p, "order", "step")),
		episode.NullKey:         invalid("episode", "with a null or NaN "+keyParts(s), adviseFailure(p, "steps", "state", "features", "action")),
		episode.NullReward:      invalid("episode", "with a null, NaN or infinite reward", cmp.Or(adviseFailure(p, "reward"), strings.TrimSuffix(adviseFinalRow(p)+adviseReward(ctx, p), "; "))),
		episode.RaggedLists:     invalid("episode", "with lists of different lengths", advice.ragged),
		episode.Repeat:          {"row", "equal to another in episode, order and values, which may be a redelivery", "on-repeat", s.OnRepeat, []string{episode.Keep, episode.Drop}, advice.repeat},
		episode.LoneRow:         {"stream", "ending one row after an end flag, as if flags came on the row before the final one", "final-flag", s.FinalFlag, []string{episode.Before, episode.Last}, ""},
		episode.VaryingValue:    invalid("episode", "whose steps differ in a value that is one for the episode", ""),
		episode.BadEpisodeValue: invalid("episode", "with a value that cannot be used", ""),
		episode.Late:            {"row", describeLate(p), "on-late", p.plan.onLate, []string{episode.Drop}, nightly.Remedies},
	}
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
