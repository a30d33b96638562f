package pipeline

import (
	"context"
	"fmt"
	"strings"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/reader"
)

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
	priors := p.plan.priors
	named := p.plan.layout.DefaultedRewards()
	if named != "" && len(priors) == 0 {
		return "if a null means no reward, use --reward " + shell.Quote(named)
	}
	reward := p.plan.layout.PlainReward()
	if reward == "" {
		return ""
	}
	value := p.tasks.RewardAt(ctx, seen.RowRef)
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

// adviseFailure names the first of the roles whose expression has failed on a value, and why.
func adviseFailure(p *pass, roles ...string) string {
	for _, role := range roles {
		if err := p.failures[role]; err != nil {
			return fmt.Sprintf("mend --%s, which fails on a value (%.200s)", role, err)
		}
	}
	return ""
}

// coarserState says how to get fewer states. The layout is nil in a merge.
func coarserState(layout *reader.Layout) string {
	if layout != nil && layout.BinnedState() != "" {
		return "group them, such as with --state " + shell.Quote(layout.BinnedState())
	}
	return "choose a coarser --state, with no id or time in it"
}
