package spec

import "github.com/mcbatch/mcbatch/internal/episode"

// Inferred holds the columns that took a role by their name alone, and whose values are therefore checked against that role.
// Results store it, because their Roles do not say which were named.
type Inferred struct {
	// Step must agree with the log's time.
	Step string `json:"step,omitempty"`
	// Order may not be a point in time, so it must agree with input order.
	Order string `json:"order,omitempty"`
	// Terminated and Truncated must hold only 0 and 1.
	Terminated string `json:"terminated,omitempty"`
	Truncated  string `json:"truncated,omitempty"`
	// Reward must not be an outcome that every step repeats.
	Reward string `json:"reward,omitempty"`
}

// Without leaves out the roles that the user has now named.
func (in Inferred) Without(named Roles) Inferred {
	if named.Step != "" {
		in.Step = ""
	}
	if len(named.Order) > 0 {
		in.Order = ""
	}
	if named.Terminated != "" {
		in.Terminated = ""
	}
	if named.Truncated != "" {
		in.Truncated = ""
	}
	if named.Reward != "" {
		in.Reward = ""
	}
	return in
}

// Doubts returns the checks that need whole episodes. An order that is itself in doubt is no test of the step.
func (in Inferred) Doubts() episode.Doubts {
	return episode.Doubts{Step: in.Step != "" && in.Order == "", Order: in.Order != "", Reward: in.Reward != ""}
}
