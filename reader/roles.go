package reader

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// None switches off a role that would be found by name.
const None = spec.None

// Roles says what the columns of a log mean.
type Roles = spec.Roles

var usualNames = map[string][]string{
	"episode":    {"episode_id", "episode", "episode_index", "eps_id", "session_id", "trajectory_id", "mdp_id"},
	"step":       {"step", "t", "timestep", "step_index", "frame_index", "sequence_number"},
	"order":      {"timestamp", "time", "ts", "event_time"},
	"state":      {"state", "state_id", "obs", "observation", "observation.state"},
	"reward":     {"reward", "next.reward"},
	"terminated": {"terminated", "terminal", "termination", "is_terminal"},
	"done":       {"done", "next.done"},
	"truncated":  {"truncated", "truncation", "timeout"},
	"propensity": {"propensity", "action_probability", "action_prob", "pscore"},
}

// candidates lists the columns and structs with one of those names, in any
// letter case or in the plural. Failing that, it looks inside lists of structs.
func (l *Log) candidates(names ...string) []string {
	return l.candidatesOf(func(column.Field) bool { return true }, names...)
}

// candidatesOf is candidates among the columns that suit.
func (l *Log) candidatesOf(suits func(column.Field) bool, names ...string) []string {
	matches := func(name string) bool {
		name = strings.ToLower(name)
		// The plural of t is ts, which is a time.
		return slices.Contains(names, name) || len(name) > 2 && slices.Contains(names, strings.TrimSuffix(name, "s"))
	}
	var top, inner []string
	for i, f := range l.Fields {
		_, below, _ := strings.Cut(f.Name, ".")
		_, structBelow, _ := strings.Cut(f.Struct, ".")
		switch {
		case !suits(f):
		case i >= l.fromPaths:
			// Folders such as steps=1000 and timeout=30 name the settings of an experiment.
			if slices.Contains(names, f.Name) && l.partitionedBy[f.Name] && names[0] != "truncated" {
				top = append(top, f.Name)
			}
		case matches(f.Name):
			top = append(top, f.Name)
		case f.Type.Depth > 0 && f.Struct != "" && matches(below):
			inner = append(inner, f.Name)
		case names[0] != "state":
		case matches(f.Struct):
			top = append(top, f.Struct)
		case f.Type.Depth > 0 && matches(structBelow):
			inner = append(inner, f.Struct)
		}
	}
	if len(top) == 0 {
		top = inner
	}
	return slices.Compact(top)
}

func (l *Log) describeColumns() string {
	const most = 60
	names := slices.DeleteFunc(column.Names(l.Fields), func(name string) bool { return name == FileColumn })
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return "The columns are: " + strings.Join(names, ", ")
}

// finder fills in roles, and keeps every problem, so that one message can report
// them all. A role with several candidates gets its name in capitals, to be replaced.
type finder struct {
	log      *Log
	problems []string
}

func (f *finder) one(role string, value *string) {
	if *value == "" {
		*value = f.only(strings.Replace(role, "done", "terminated", 1), f.log.candidates(usualNames[role]...))
	}
}

// only returns the one candidate, or "" if there is none.
func (f *finder) only(role string, found []string) string {
	if len(found) < 2 {
		return strings.Join(found, "")
	}
	f.problems = append(f.problems, fmt.Sprintf("the %s could be %s; choose with --%s", role, strings.Join(found, " or "), role))
	return strings.ToUpper(role)
}

func (f *finder) many(role string, values *[]string) {
	if len(*values) == 0 {
		var found string
		if f.one(role, &found); found != "" {
			*values = []string{found}
		}
	}
}

func (f *finder) require(role string, present bool, advice string) {
	if !present {
		f.problems = append(f.problems, fmt.Sprintf("no %s column was found; name one with --%s%s", role, role, advice))
	}
}

// endFlags makes done yield to terminated and to truncated.
func (f *finder) endFlags(r *Roles) {
	f.one("truncated", &r.Truncated)
	if f.one("terminated", &r.Terminated); r.Terminated != "" {
		return
	}
	if f.one("done", &r.Terminated); given(r.Terminated) && given(r.Truncated) {
		truncated := "(" + r.Truncated + ")"
		if slices.Contains(column.Names(f.log.Fields), r.Truncated) {
			truncated = quoteColumn(r.Truncated)
		}
		r.Terminated = fmt.Sprintf("%s and (%s == nil or not %[2]s)", quoteColumn(r.Terminated), truncated)
	}
}

func quoteColumn(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz_.") == "" {
		return name
	}
	return "$env[" + strconv.Quote(name) + "]"
}

func given(role string) bool { return role != "" && role != None }

func givenList(role []string) bool { return len(role) > 0 && !slices.Equal(role, []string{None}) }
