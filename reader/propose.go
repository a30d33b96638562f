package reader

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Words of column names and values that suggest a role, best first.
const (
	timeWords     = "timestamp time ts datetime at date"
	lateTimeWords = "first start ingest ingested ingestion received loaded updated processed"
	episodeWords  = "episode trajectory traj rollout session visit game match conversation journey trip stay case run"
	streamWords   = "user visitor customer client player account anonymous cookie env"
	idWords       = "id ids uuid key index idx number"
	stateWords    = "state page screen event path url stage status channel type name"
	rewardWords   = "reward revenue profit payoff outcome converted conversion success win won score amount value"
	goalWords     = "purchase purchased order conversion converted subscribe signup buy success win won goal"
)

// usualPause is the pause that web analytics takes for the end of a visit.
const usualPause = 30 * time.Minute

// Proposal is a guess at a flag that a log needs.
type Proposal struct {
	Flag   string `json:"flag"`
	Value  string `json:"value"`
	Reason string `json:"reason"`
}

// Propose guesses the roles that Bind did not find, from the names, types and first values of the columns, and sets them in s.
// Only inspect may use the guesses, since it shows them to be checked.
func (y *Layout) Propose(ctx context.Context, s *spec.Settings) ([]Proposal, error) {
	profiles, err := y.profiles(ctx)
	if err != nil {
		return nil, err
	}
	p := &proposer{layout: y, settings: s, columns: profiles}
	p.proposeEpisodes()
	r := &y.Roles
	p.take(slices.Concat(r.Episode, r.Stream, r.Order, r.State, r.Action, []string{r.Step, r.Reward, r.Terminated, r.Truncated})...)
	if r.Reward == "" && !given(r.Outcome) {
		p.proposeReward()
	}
	if len(r.State) == 0 {
		p.proposeState()
	}
	return p.proposals, nil
}

type proposer struct {
	layout   *Layout
	settings *spec.Settings
	// columns holds those that have no role yet.
	columns   []*profile
	proposals []Proposal
}

func (p *proposer) add(flag, value, format string, args ...any) string {
	p.proposals = append(p.proposals, Proposal{flag, value, fmt.Sprintf(format, args...)})
	return value
}

func (p *proposer) take(names ...string) {
	p.columns = slices.DeleteFunc(p.columns, func(c *profile) bool { return slices.Contains(names, c.Name) })
}

// best returns the column with the highest score above zero, or nil. Of equals, it takes the one with the most distinct values.
func (p *proposer) best(score func(*profile) int) (best *profile) {
	highest := 0
	for _, c := range p.columns {
		s := score(c)
		if s > highest || s == highest && best != nil && len(c.counts) > len(best.counts) {
			best, highest = c, s
		}
	}
	return best
}

// isLabel is true of a column that is mostly present, and of a type that names things.
func (c *profile) isLabel() bool {
	return c.Type.Is(column.Text, column.Int, column.Uint, column.UUID) && !c.isTime && 2*c.nulls < c.rows
}

func (c *profile) repeats() bool { return len(c.counts) < c.rows-c.nulls }

func (c *profile) describe() string {
	return fmt.Sprintf("%s has %d distinct values in the first %d rows", c.Name, len(c.counts), c.rows)
}

// bestID returns the column that is one of the keywords, or the id of one.
func (p *proposer) bestID(keywords string) *profile {
	return p.best(func(c *profile) int {
		if !c.isLabel() || len(c.words) == 0 || rank(c.words[len(c.words)-1:], idWords+" "+keywords) == 0 {
			return 0
		}
		return rank(c.words, keywords)
	})
}

// proposeEpisodes proposes the id, and the time that goes with it.
func (p *proposer) proposeEpisodes() {
	y, s := p.layout, p.settings
	if y.Lists {
		return
	}
	clock := p.best(timeScore)
	if clock != nil {
		p.take(clock.Name)
	}
	if len(y.Roles.Episode)+len(y.Roles.Stream) == 0 {
		p.proposeID(clock != nil)
	}
	needsTime := s.Idle > 0 || !y.HasStep && len(y.Roles.Order) == 0
	if clock == nil || !needsTime || len(s.Order) > 0 {
		return
	}
	switch {
	case clock.unixUnit != "":
		s.Order = []string{p.add("order", fmt.Sprintf("from_unix(%s, %q)", quoteColumn(clock.Name), clock.unixUnit), "%s looks like Unix time", clock.Name)}
	case !isOneOf(clock.Name, usualNames["order"]):
		s.Order = []string{p.add("order", clock.Name, "%s holds times", clock.Name)}
	}
}

func timeScore(c *profile) int {
	named := rank(c.words, timeWords) > 0
	switch {
	case !c.isTime && (c.unixUnit == "" || !named):
		return 0
	case isOneOf(c.Name, usualNames["order"]):
		return 3
	case rank(c.words, lateTimeWords) > 0:
		return 1
	}
	return 2
}

func (p *proposer) proposeID(hasClock bool) {
	y, s := p.layout, p.settings
	episodes, streams := p.bestID(episodeWords), p.bestID(streamWords)
	if episodes == nil && streams == nil && !y.HasEnd {
		streams = p.best(func(c *profile) int { return rank(c.words, idWords) * int(column.Bit(c.isLabel() && c.repeats())) })
	}
	switch {
	case episodes != nil:
		s.Episode = []string{p.add("episode", episodes.Name, "%s", episodes.describe())}
	case streams != nil && (y.HasEnd || hasClock):
		s.Stream = []string{p.add("stream", streams.Name, "%s", streams.describe())}
		if !y.HasEnd && s.Idle == 0 {
			s.Idle = spec.Duration(usualPause)
			p.add("idle", "30m", "there is no end flag, so a pause must end an episode")
		}
	case streams != nil:
		s.Episode = []string{p.add("episode", streams.Name, "%s", streams.describe())}
	case y.HasEnd:
		s.Episode = []string{p.add("episode", None, "there are end flags, but no id")}
	}
	p.take(slices.Concat(s.Episode, s.Stream)...)
}

// proposeReward prefers a number with a reward's name, then an event that is a goal, then a number that most rows lack.
func (p *proposer) proposeReward() {
	isAmount := func(c *profile) bool { return c.Type.IsNumber() && rank(c.words, idWords+" "+timeWords) == 0 }
	number := p.best(func(c *profile) int { return rank(c.words, rewardWords) * int(column.Bit(isAmount(c))) })
	reason := "is a number with such a name"
	if number == nil {
		if p.proposeGoal() {
			return
		}
		number = p.best(func(c *profile) int {
			empty := c.nulls + c.counts["0"] + c.counts["false"]
			return int(column.Bit(isAmount(c) && 2*empty > c.rows && empty < c.rows))
		})
		reason = "is a number that is null or zero in most rows"
	}
	if number == nil {
		return
	}
	source := number.Name
	if number.nulls > 0 {
		source = quoteColumn(source) + " ?? 0"
	}
	if number.nulls > 0 && number.Type.Is(column.Bool) {
		source = quoteColumn(number.Name) + " ?? false"
	}
	p.settings.Reward = p.add("reward", source, "%s %s", number.Name, reason)
	p.take(number.Name)
}

func (p *proposer) proposeGoal() bool {
	events := p.best(func(c *profile) int {
		_, score := c.goal()
		return score
	})
	if events == nil {
		return false
	}
	value, _ := events.goal()
	p.settings.Reward = p.add("reward", quoteColumn(events.Name)+" == "+strconv.Quote(value), "it holds in %d of the first %d rows", events.counts[value], events.rows)
	return true
}

// goal returns the value of a column of events that sounds most like a goal, and its score.
func (c *profile) goal() (goal string, score int) {
	const mostEvents, longest = 500, 40
	if !c.Type.Is(column.Text) || len(c.counts) > mostEvents {
		return "", 0
	}
	for _, value := range slices.Sorted(maps.Keys(c.counts)) {
		s := rank(wordsOf(value), goalWords)
		if len(value) <= longest && (s > score || s == score && len(value) < len(goal)) {
			goal, score = value, s
		}
	}
	return goal, score
}

// proposeState wants a label whose values come up again and again.
func (p *proposer) proposeState() {
	state := p.best(func(c *profile) int {
		if !c.isLabel() || !c.repeats() || len(c.counts) < 2 || rank(c.words, "next action") > 0 {
			return 0
		}
		isID := rank(c.words, strings.Join([]string{idWords, episodeWords, streamWords, timeWords}, " ")) > 0
		return 4*rank(c.words, stateWords) + int(column.Bit(!isID)*(1+column.Bit(c.Type.Is(column.Text))))
	})
	if state != nil {
		p.settings.State = []string{p.add("state", state.Name, "%s", state.describe())}
	}
}
