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

// usualNames lists the column names that take each role. "done" is the terminated flag of a log that has no better one.
var usualNames = map[string][]string{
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

// isOneOf matches a name in any letter case or in the plural.
func isOneOf(name string, names []string) bool {
	name = strings.ToLower(name)
	// The plural of t is ts, which is a time.
	return slices.Contains(names, name) || len(name) > 2 && slices.Contains(names, strings.TrimSuffix(name, "s"))
}

// candidates lists the columns and structs with one of those names. Failing that, it looks inside lists of structs.
func (l *Log) candidates(names ...string) []string {
	return l.candidatesOf(func(column.Field) bool { return true }, names...)
}

// candidatesOf is candidates among the columns that suit.
func (l *Log) candidatesOf(suits func(column.Field) bool, names ...string) []string {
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
		case isOneOf(f.Name, names):
			top = append(top, f.Name)
		case f.Type.Depth > 0 && f.Struct != "" && isOneOf(below, names):
			inner = append(inner, f.Name)
		case names[0] != "state": // only a state can be a whole struct
		case isOneOf(f.Struct, names):
			top = append(top, f.Struct)
		case f.Type.Depth > 0 && isOneOf(structBelow, names):
			inner = append(inner, f.Struct)
		}
	}
	if len(top) == 0 {
		top = inner
	}
	return slices.Compact(top)
}

// candidatesUnder lists the columns whose name is a prefix, such as "next.", and one of those names.
func (l *Log) candidatesUnder(prefix string, names ...string) (found []string) {
	for _, f := range l.Fields {
		rest, ok := strings.CutPrefix(f.Name, prefix)
		if ok && prefix != "" && isOneOf(rest, names) {
			found = append(found, f.Name)
		}
	}
	return found
}

// fieldNamed returns the column of that name, or one of type Nothing if there is none.
func (l *Log) fieldNamed(name string) column.Field {
	for _, f := range l.Fields {
		if f.Name == name {
			return f
		}
	}
	return column.Field{Type: column.Nothing}
}

func (l *Log) hasColumn(name string) bool { return name != "" && l.fieldNamed(name).Name == name }

// operand spells a column or an expression so that it can stand inside another expression.
func (l *Log) operand(source string) string {
	if l.hasColumn(source) {
		return quoteColumn(source)
	}
	return "(" + source + ")"
}

func (l *Log) describeColumns() string {
	const most = 60
	names := slices.DeleteFunc(column.Names(l.Fields), func(name string) bool { return name == FileColumn })
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return "The columns are: " + strings.Join(names, ", ")
}

// finder fills in roles, and collects every problem, so that one message can report them all.
type finder struct {
	log      *Log
	problems []string
}

func (f *finder) fail(format string, args ...any) {
	f.problems = append(f.problems, fmt.Sprintf(format, args...))
}

// one finds a role that is not given.
func (f *finder) one(role string, value *string) {
	if *value == "" {
		*value = f.only(role, f.log.candidates(usualNames[role]...))
	}
}

// many is one for a role that may have several parts.
func (f *finder) many(role string, values *[]string) {
	if len(*values) > 0 {
		return
	}
	if found := f.only(role, f.log.candidates(usualNames[role]...)); found != "" {
		*values = []string{found}
	}
}

// only returns the one candidate, or "" if there is none. For several it returns the role in capitals, as a placeholder.
func (f *finder) only(role string, found []string) string {
	if len(found) < 2 {
		return strings.Join(found, "")
	}
	f.fail("the %s could be %s; choose with --%[1]s", role, strings.Join(found, " or "))
	return strings.ToUpper(role)
}

func (f *finder) require(role string, present bool, advice string) {
	if !present {
		f.fail("no %s column was found; name one with --%[1]s%s", role, advice)
	}
}

// endFlags finds the flags that are not given. Those that share the reward's prefix win,
// because a log with next.reward has the flags of the previous step at its root.
func (f *finder) endFlags(r *Roles, inferred *spec.Inferred, rewardPrefix string) {
	beside := func(role string) []string { return f.log.candidatesUnder(rewardPrefix, usualNames[role]...) }
	anywhere := func(role string) []string { return f.log.candidates(usualNames[role]...) }
	if r.Truncated == "" {
		r.Truncated = f.only("truncated", firstNonEmpty(beside("truncated"), anywhere("truncated")))
		inferred.Truncated = r.Truncated
	}
	if r.Terminated != "" {
		return
	}
	found := firstNonEmpty(beside("terminated"), slices.Concat(beside("done"), anywhere("terminated")), anywhere("done"))
	r.Terminated = f.only("terminated", found)
	inferred.Terminated = r.Terminated
	isDone := slices.Contains(slices.Concat(beside("done"), anywhere("done")), r.Terminated)
	if isDone && given(r.Truncated) { // done is true of a truncated episode too
		r.Terminated = fmt.Sprintf("%s and (%s == nil or not %[2]s)", quoteColumn(r.Terminated), f.log.operand(r.Truncated))
	}
}

func firstNonEmpty(lists ...[]string) []string {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

func quoteColumn(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz_.") == "" {
		return name
	}
	return "$env[" + strconv.Quote(name) + "]"
}

func given(role string) bool { return role != "" && role != None }

func givenList(role []string) bool { return len(role) > 0 && !slices.Equal(role, []string{None}) }
