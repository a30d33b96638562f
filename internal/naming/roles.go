// Package naming reads column names: which role one suggests, and whether two are spellings of the same.
package naming

import (
	"slices"
	"strings"
)

// Usual lists the column names that take each role. "done" is the terminated flag of a log that has no better one.
var Usual = map[string][]string{
	"episode":    {"episode_id", "episode", "episode_index", "eps_id", "session_id", "trajectory_id", "mdp_id"},
	"step":       {"step", "t", "timestep", "step_index", "frame_index", "sequence_number"},
	"order":      {"timestamp", "time", "ts", "event_time"},
	"state":      {"state", "state_id", "obs", "observation", "observation.state"},
	"reward":     {"reward", "next.reward"},
	"terminated": {"terminated", "terminal", "termination", "is_terminal"},
	"done":       {"done", "next.done"},
	"truncated":  {"truncated", "truncation", "timeout"},
	"propensity": {"propensity", "propensity_score", "action_probability", "action_prob", "pscore"},
}

// IsOneOf matches a name in any letter case or in the plural.
func IsOneOf(name string, names []string) bool {
	name = strings.ToLower(name)
	// The plural of t is ts, which is a time.
	return slices.Contains(names, name) || len(name) > 2 && slices.Contains(names, strings.TrimSuffix(name, "s"))
}

// MayTakeRole reports whether a role could be found in a member of that name, or below it.
func MayTakeRole(name string) bool {
	for _, names := range Usual {
		if IsOneOf(name, strings.Split(strings.Join(names, "."), ".")) {
			return true
		}
	}
	return false
}

// IsSideTime reports whether the words of a time's name say that it is not when the event happened.
func IsSideTime(words []string) bool {
	return Rank(words, "first start ingest ingested ingestion received loaded updated processed") > 0
}
