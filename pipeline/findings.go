package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/reader"
)

// Finding is something in a log that has no right default.
type Finding struct {
	// What says what was found, and how often.
	What  string `json:"what"`
	Count int64  `json:"count"`
	// Example locates the first case.
	Example string `json:"example"`
	// Flag takes one of Choices to go on. Advice, if any, is a better remedy to try first.
	Flag    string   `json:"flag"`
	Choices []string `json:"choices"`
	Advice  string   `json:"advice,omitempty"`
}

func (f Finding) String() string {
	remedy := "--" + f.Flag + " " + strings.Join(f.Choices, ", or --"+f.Flag+" ")
	if f.Advice != "" {
		remedy = f.Advice + "; or else " + remedy
	} else {
		remedy = "use " + remedy
	}
	return fmt.Sprintf("%s, such as %s\n    %s", f.What, f.Example, remedy)
}

// FindingsError lists all findings that stopped a job. It is an ErrData.
type FindingsError struct{ Findings []Finding }

func (e *FindingsError) Error() string {
	var text strings.Builder
	text.WriteString("the log needs a choice before it can be counted:")
	for _, f := range e.Findings {
		text.WriteString("\n  " + f.String())
	}
	return text.String()
}

// Is makes it an ErrData.
func (*FindingsError) Is(target error) bool { return target == ErrData }

// findings lists what has been found and has no choice.
func findings(ctx context.Context, p *pass) (found []Finding) {
	s := &p.header.Settings
	ends := []string{episode.End, episode.Drop}
	if !s.OffPolicy() && s.Alpha == 0 {
		ends = append(ends, episode.Bootstrap)
	}
	invalid := func(unit, what, advice string) described {
		return described{unit, what, "on-invalid", s.OnInvalid, []string{episode.Drop}, advice}
	}
	restart := ""
	ragged := ""
	gap := "if the column does not count up by one, give it as --order with --step none"
	after := "if the last row holds only a final state, use --final-row; if one id holds many episodes, use --stream"
	if len(s.Episode) > 0 && !p.rules.Stream {
		restart = "if ids restart in each file, use --episode " + shell.Quote("_file,"+strings.Join(s.Episode, ","))
	}
	if p.rules.Lists {
		gap = "if the list does not count up by one, use --step none"
		restart = strings.TrimPrefix(restart+"; if a row is one step, with its reward in a list, use --reward "+shell.Quote(s.Reward+"[0]"), "; ")
	}
	if len(p.header.ListOrder) > 0 {
		ragged = reader.UnsortedAdvice
	}
	// An expression can also be null because it fails on a value, which a default would hide.
	zero := ""
	if !strings.ContainsAny(s.Reward, " +-*/([=") {
		zero = "if a null means no reward, use --reward " + shell.Quote(s.Reward+" ?? 0")
	}
	finalRows := ""
	if (s.FinalRow || s.RewardOnArrival) && !p.rules.AwaitFinalRow {
		finalRows = "if they are final rows, whose episodes were counted without them, start a new output with --final-flag before"
	}
	// A result that is being added to cannot change how its log is read.
	if len(p.plan.priors) > 0 {
		restart = ""
		ragged = ""
		gap = ""
		after = ""
		if p.rules.Mode != episode.Nightly || p.plan.priors[0].Header.Summary.Episodes.Invalid > 0 {
			zero = ""
		}
	}
	for cause, d := range [episode.Causes]described{
		episode.WasTruncated:    {"episode", "with the truncated flag", "on-truncated", s.OnTruncated, ends, ""},
		episode.NeverEnded:      {"episode", "with no end flag", "on-unfinished", s.OnUnfinished, ends, ""},
		episode.Gap:             invalid("episode", "with a gap in the steps", gap),
		episode.Conflict:        invalid("episode", "with different rows for one step", restart),
		episode.AfterEnd:        invalid("episode", "with rows after the end flag", after),
		episode.NullEpisode:     invalid("row", "with a null id", failing(p, "episode", "stream")),
		episode.NullOrder:       invalid("episode", "with a null order, a time that cannot be read or lies outside the years 1678 to 2262, or a step that is no whole number", failing(p, "order", "step")),
		episode.NullKey:         invalid("episode", "with a null or NaN state or action", failing(p, "steps", "state", "action")),
		episode.NullReward:      invalid("episode", "with a null, NaN or infinite reward", cmp.Or(failing(p, "reward"), zero)),
		episode.RaggedLists:     invalid("episode", "with lists of different lengths", ragged),
		episode.Repeat:          {"row", "equal to another in episode, order and values, which may be a redelivery", "on-repeat", s.OnRepeat, []string{episode.Keep, episode.Drop}, ""},
		episode.LoneRow:         {"stream", "ending one row after an end flag, as if flags came on the row before the final one", "final-flag", s.FinalFlag, []string{episode.Before, episode.Last}, ""},
		episode.VaryingValue:    invalid("episode", "whose steps differ in a value that is one for the episode", ""),
		episode.BadEpisodeValue: invalid("episode", "with a value that cannot be used", ""),
		episode.Late:            {"row", describeLate(p), "on-late", p.plan.onLate, []string{episode.Drop}, finalRows},
	} {
		if seen := p.tally.Findings[cause]; seen.Count > 0 && d.chosen == "" {
			found = append(found, Finding{What: Count(seen.Count, d.unit) + " " + d.what, Count: seen.Count,
				Flag: d.flag, Choices: d.choices, Advice: cmp.Or(p.advice[cause], d.advice), Example: example(ctx, p, seen.RowRef)})
		}
	}
	return found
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
	what := "that came too late: for an episode already counted"
	if p.header.Forgotten != nil {
		what += ", or with no time or from before " + time.Unix(0, *p.header.Forgotten).UTC().Format(time.RFC3339) + " (see --keep-ids)"
	}
	if p.plan.minRowRef > 0 || p.rules.Applied != nil {
		what += ", or earlier in the log's order than what is counted"
	}
	return what
}

// Count spells a number of things, such as "1,204 rows".
func Count(n int64, unit string) string { return fault.Count(n, unit) }
