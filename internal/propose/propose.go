// Package propose guesses the roles that a log does not name in the usual way, from the names, types and first values of its columns.
package propose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Words of column names and values that suggest a role, best first.
const (
	timeWords    = "timestamp time ts datetime at date"
	episodeWords = "episode trajectory traj rollout session visit game match conversation journey trip stay case run"
	streamWords  = "user visitor customer client player account anonymous cookie env"
	idWords      = "id ids uuid key index idx number"
	stateWords   = "state page screen event path url stage status channel type name"
	rewardWords  = "reward revenue profit payoff outcome converted conversion success win won score amount value"
	goalWords    = "purchase purchased order conversion converted subscribe signup buy success win won goal"
)

// usualPause is the pause that web analytics takes for the end of a visit.
const usualPause = 30 * time.Minute

// Proposal is a guess at a flag that a log needs.
type Proposal struct {
	Flag   string `json:"flag"`
	Value  string `json:"value"`
	Reason string `json:"reason"`
}

// Log is what is known of a log.
type Log struct {
	// Roles has those that were given or found by name.
	Roles spec.Roles
	episode.Shape
	Columns []*Profile
}

// Roles guesses the roles that the log lacks, and sets them in s.
func Roles(log Log, s *spec.Settings) []Proposal {
	hasNoValue := func(c *Profile) bool { return len(c.counts) == 0 }
	p := &proposer{log: log, settings: s, columns: slices.DeleteFunc(log.Columns, hasNoValue)}
	p.proposeEpisodes()
	r := &log.Roles
	p.take(slices.Concat(r.Episode, r.Stream, r.Order, r.State, r.Action, []string{r.Step, r.Reward, r.Terminated, r.Truncated})...)
	if r.Reward == "" && (r.Outcome == "" || r.Outcome == spec.None) {
		p.proposeReward()
	}
	if len(r.State) == 0 {
		p.proposeState()
	}
	return p.proposals
}

type proposer struct {
	log      Log
	settings *spec.Settings
	// columns holds those that have no role yet.
	columns   []*Profile
	proposals []Proposal
}

// add returns the value.
func (p *proposer) add(flag, value, format string, args ...any) string {
	p.proposals = append(p.proposals, Proposal{flag, value, fmt.Sprintf(format, args...)})
	return value
}

// take rules columns out for further roles.
func (p *proposer) take(names ...string) {
	p.columns = slices.DeleteFunc(p.columns, func(c *Profile) bool { return slices.Contains(names, c.Name) })
}

// best returns the column with the highest score above zero, or nil. Of equals, it takes the one with the most distinct values.
func (p *proposer) best(score func(*Profile) int) (best *Profile) {
	highest := 0
	for _, c := range p.columns {
		s := score(c)
		if s > highest || s == highest && best != nil && len(c.counts) > len(best.counts) {
			best = c
			highest = s
		}
	}
	return best
}

// bestID returns the column that is one of the keywords, or the id of one.
func (p *proposer) bestID(keywords string) *Profile {
	return p.best(func(c *Profile) int {
		if !c.isLabel() || len(c.words) == 0 || naming.Rank(c.words[len(c.words)-1:], idWords+" "+keywords) == 0 {
			return 0
		}
		return naming.Rank(c.words, keywords)
	})
}

// proposeEpisodes proposes the id, and the time that goes with it.
func (p *proposer) proposeEpisodes() {
	log := p.log
	s := p.settings
	if log.Lists {
		return
	}
	clock := p.best(timeScore)
	if clock != nil {
		p.take(clock.Name)
	}
	if len(log.Roles.Episode)+len(log.Roles.Stream) == 0 {
		p.proposeID(clock != nil)
	}
	needsTime := s.Idle > 0 || !log.HasStep && len(log.Roles.Order) == 0
	if clock == nil || !needsTime || len(s.Order) > 0 {
		return
	}
	switch {
	case clock.unixUnit != "":
		s.Order = []string{p.add("order", fmt.Sprintf("from_unix(%s, %q)", formula.QuoteColumn(clock.Name), clock.unixUnit), "%s looks like Unix time", clock.Name)}
	case !naming.IsOneOf(clock.Name, naming.Usual["order"]):
		s.Order = []string{p.add("order", clock.Name, "%s holds times", clock.Name)}
	}
}

func timeScore(c *Profile) int {
	named := naming.Rank(c.words, timeWords) > 0
	switch {
	case !c.isTime && (c.unixUnit == "" || !named):
		return 0
	case naming.IsOneOf(c.Name, naming.Usual["order"]):
		return 3
	case naming.IsSideTime(c.words):
		return 1
	}
	return 2
}

func (p *proposer) proposeID(hasClock bool) {
	log := p.log
	s := p.settings
	episodes := p.bestID(episodeWords)
	streams := p.bestID(streamWords)
	if episodes == nil && streams == nil && !log.HasEnd {
		streams = p.best(func(c *Profile) int {
			return naming.Rank(c.words, idWords) * int(column.Bit(c.isLabel() && c.repeats()))
		})
	}
	switch {
	case episodes != nil:
		s.Episode = []string{p.add("episode", episodes.Name, "%s", episodes.describe())}
	case streams != nil && (log.HasEnd || hasClock):
		s.Stream = []string{p.add("stream", streams.Name, "%s", streams.describe())}
		if !log.HasEnd && s.Idle == 0 {
			s.Idle = spec.Duration(usualPause)
			p.add("idle", "30m", "there is no end flag, so a pause must end an episode")
		}
	case streams != nil:
		s.Episode = []string{p.add("episode", streams.Name, "%s", streams.describe())}
	case log.HasEnd:
		s.Episode = []string{p.add("episode", spec.None, "there are end flags, but no id")}
	}
	p.take(slices.Concat(s.Episode, s.Stream)...)
}

// proposeReward prefers a number with a reward's name, then an event that is a goal, then a number that most rows lack.
func (p *proposer) proposeReward() {
	isAmount := func(c *Profile) bool { return c.Type.IsNumber() && naming.Rank(c.words, idWords+" "+timeWords) == 0 }
	number := p.best(func(c *Profile) int { return naming.Rank(c.words, rewardWords) * int(column.Bit(isAmount(c))) })
	reason := "is a number with such a name"
	if number == nil {
		if p.proposeGoal() {
			return
		}
		number = p.best(func(c *Profile) int {
			empty := c.nulls + c.counts["0"] + c.counts["false"]
			return int(column.Bit(isAmount(c) && 2*empty > c.rows && empty < c.rows))
		})
		reason = "is a number that is null or zero in most rows"
	}
	if number == nil {
		return
	}
	source := number.Name
	switch {
	case number.nulls == 0:
	case number.Type.Is(column.Bool):
		source = formula.QuoteColumn(source) + " ?? false"
	default:
		source = formula.QuoteColumn(source) + " ?? 0"
	}
	p.settings.Reward = p.add("reward", source, "%s %s", number.Name, reason)
	p.take(number.Name)
}

func (p *proposer) proposeGoal() bool {
	events := p.best(func(c *Profile) int {
		_, score := c.goal()
		return score
	})
	if events == nil {
		return false
	}
	value, _ := events.goal()
	p.settings.Reward = p.add("reward", formula.QuoteColumn(events.Name)+" == "+strconv.Quote(value), "it holds in %d of the first %d rows", events.counts[value], events.rows)
	return true
}

// proposeState wants a label whose values come up again and again.
func (p *proposer) proposeState() {
	state := p.best(func(c *Profile) int {
		if !c.isLabel() || !c.repeats() || len(c.counts) < 2 || naming.Rank(c.words, "next action") > 0 {
			return 0
		}
		isID := naming.Rank(c.words, strings.Join([]string{idWords, episodeWords, streamWords, timeWords}, " ")) > 0
		return 4*naming.Rank(c.words, stateWords) + int(column.Bit(!isID)*(1+column.Bit(c.Type.Is(column.Text))))
	})
	if state != nil {
		p.settings.State = []string{p.add("state", state.Name, "%s", state.describe())}
	}
}
