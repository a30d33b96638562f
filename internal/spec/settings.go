// Package spec says what a job means: its settings, the table of all options, and the schema of its rows.
package spec

import (
	"fmt"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// None switches off a role that would be found by name.
const None = "none"

// The values of Settings.Visit, Method and Weighting.
const (
	FirstVisit = "first"
	EveryVisit = "every"
	MonteCarlo = "mc"
	TD         = "td"
	Weighted   = "weighted"
	Ordinary   = "ordinary"
)

// Roles says what the columns of a log mean. Each is a column's name or an
// expression. One that is left empty is found by name. Reward may be a list of metrics, as in "a=x,b=y".
// The JSON names are those of the flags.
type Roles struct {
	Episode    []string `json:"episode,omitempty"`
	Stream     []string `json:"stream,omitempty"`
	Step       string   `json:"step,omitempty"`
	Order      []string `json:"order,omitempty"`
	State      []string `json:"state,omitempty"`
	Action     []string `json:"action,omitempty"`
	Reward     string   `json:"reward,omitempty"`
	Terminated string   `json:"terminated,omitempty"`
	Truncated  string   `json:"truncated,omitempty"`
	Where      string   `json:"where,omitempty"`
	Propensity string   `json:"propensity,omitempty"`
	Target     string   `json:"target,omitempty"`
	EventID    string   `json:"event-id,omitempty"`

	// Features takes the place of State, for a linear fit.
	Features []string `json:"features,omitempty"`
	// Steps is a list that has an element for each step, where a row holds an episode.
	Steps string `json:"steps,omitempty"`
	// These take one value for each episode.
	WhereEpisode string   `json:"where-episode,omitempty"`
	Outcome      string   `json:"outcome,omitempty"`
	By           []string `json:"by,omitempty"`
	// Sign is 1 or -1 at each step.
	Sign string `json:"sign,omitempty"`
}

// Settings is all that decides a table, given a log. Each has the name and
// meaning of a flag, and its zero value means that it was not given.
type Settings struct {
	Roles
	FinalRow        bool     `json:"final-row,omitempty"`
	RewardOnArrival bool     `json:"reward-on-arrival,omitempty"`
	Idle            Duration `json:"idle,omitempty"`
	Window          Duration `json:"window,omitempty"`
	// Types has a COLUMN=TYPE for each column of CSV or JSON whose type is not to be inferred.
	Types []string `json:"type,omitempty"`

	episode.Choices

	Gamma *float64 `json:"gamma,omitempty"`
	Per   Duration `json:"per,omitempty"`
	// Horizon is a number of steps, such as "10", or a duration, such as "30m".
	Horizon string   `json:"horizon,omitempty"`
	Return  []string `json:"return,omitempty"`

	Visit     string  `json:"visit,omitempty"`
	Method    string  `json:"method,omitempty"`
	Alpha     float64 `json:"alpha,omitempty"`
	Initial   float64 `json:"initial,omitempty"`
	Policy    string  `json:"policy,omitempty"`
	Weighting string  `json:"weighting,omitempty"`
	Clip      float64 `json:"clip,omitempty"`
	InSample  bool    `json:"in-sample,omitempty"`
	Unit      string  `json:"unit,omitempty"`

	Ridge *float64 `json:"ridge,omitempty"`

	Values string   `json:"values,omitempty"`
	Lambda *float64 `json:"lambda,omitempty"`
	Copy   []string `json:"copy,omitempty"`

	FirstStep int64    `json:"first-step,omitempty"`
	CarryAll  bool     `json:"carry-all,omitempty"`
	KeepIDs   Duration `json:"keep-ids,omitempty"`
}

// Bootstraps reports whether values rest on other values, so that they are solved for and not averaged.
func (s *Settings) Bootstraps() bool {
	return s.Method == TD || s.OnTruncated == episode.Bootstrap || s.OnUnfinished == episode.Bootstrap
}

// OffPolicy reports whether the estimate is for another policy than the logged one.
func (s *Settings) OffPolicy() bool { return s.Policy != "" || s.Target != "" }

// HasUnits reports whether episodes are grouped into units for the standard error. A stream that pauses cut is one by default.
func (s *Settings) HasUnits() bool {
	if s.Unit != "" {
		return s.Unit != None
	}
	return len(s.Stream) > 0 && s.Idle > 0 && s.Alpha == 0 && s.Method != TD && !s.IsLinear()
}

// Estimator says in a few words how values were estimated.
func (s *Settings) Estimator() string {
	name := s.Visit + "-visit Monte Carlo"
	switch {
	case s.Ridge != nil:
		name = fmt.Sprint("linear least squares, ridge ", *s.Ridge)
	case s.Method == TD:
		name = "batch TD(0)"
	case s.Alpha > 0:
		name += fmt.Sprint(", alpha ", s.Alpha)
	case s.Weighting != "":
		name += ", " + s.Weighting + " importance sampling"
	}
	if s.Clip > 0 {
		name += fmt.Sprint(", weights clipped at ", s.Clip)
	}
	if s.Gamma != nil {
		name += fmt.Sprint(", gamma ", *s.Gamma)
	}
	return name + s.describeReturns()
}
