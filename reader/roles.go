package reader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/naming"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// None switches off a role that would be found by name.
const None = spec.None

// Roles says what the columns of a log mean.
type Roles = spec.Roles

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
		case naming.IsOneOf(f.Name, names):
			top = append(top, f.Name)
		case f.Type.Depth > 0 && f.Struct != "" && naming.IsOneOf(below, names):
			inner = append(inner, f.Name)
		case names[0] != "state": // only a state can be a whole struct
		case naming.IsOneOf(f.Struct, names):
			top = append(top, f.Struct)
		case f.Type.Depth > 0 && naming.IsOneOf(structBelow, names):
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
		if ok && prefix != "" && naming.IsOneOf(rest, names) {
			found = append(found, f.Name)
		}
	}
	return found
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
		*value = f.only(role, f.log.candidates(naming.Usual[role]...))
	}
}

// many is one for a role that may have several parts.
func (f *finder) many(role string, values *[]string) {
	if len(*values) > 0 {
		return
	}
	found := f.only(role, f.log.candidates(naming.Usual[role]...))
	if found != "" {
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
	beside := func(role string) []string { return f.log.candidatesUnder(rewardPrefix, naming.Usual[role]...) }
	anywhere := func(role string) []string { return f.log.candidates(naming.Usual[role]...) }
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
		r.Terminated = fmt.Sprintf("%s and (%s == nil or not %[2]s)", formula.QuoteColumn(r.Terminated), f.log.operand(r.Truncated))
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

func given(role string) bool { return role != "" && role != None }

func givenList(role []string) bool { return len(role) > 0 && !slices.Equal(role, []string{None}) }

func (y *Layout) findRoles() error {
	r := &y.Roles
	f := &finder{log: y.log}
	named := r.Reward != ""
	y.findMetrics(f)
	if !named && given(r.Reward) {
		y.Inferred.Reward = r.Reward
	}
	if len(r.Features) == 0 {
		f.many("state", &r.State)
	}
	y.Lists = y.stepList != "" || y.rewardIsList()
	if y.Lists && (len(r.Stream) > 0 || y.needs.Pauses) {
		return fault.Usage("each row is a whole episode, as the reward or --steps is a list; --stream and --idle do not apply")
	}
	if len(r.Stream) > 0 && len(r.Episode) > 0 {
		return fault.Usage("--stream replaces --episode; give only one of them")
	}
	y.findStep(f)
	if len(r.Stream) == 0 {
		f.many("episode", &r.Episode)
	}
	f.endFlags(r, &y.Inferred, y.rewardPrefix())
	y.Stream = !y.Lists && (len(r.Stream) > 0 || slices.Equal(r.Episode, []string{None}))
	y.HasStep = y.Lists || given(r.Step)
	y.HasEnd = given(r.Terminated) || given(r.Truncated)
	y.findOrder(f)
	if y.weighted() {
		f.one("propensity", &r.Propensity)
		f.require("propensity", r.Propensity != "", ": the probability with which the logged action was taken")
	}
	f.require("state", len(r.State)+len(r.Features) > 0, "")
	f.require("reward", r.Reward != "" || given(r.Outcome), ", or compute one, such as --reward \"event == 'purchase'\"")
	f.require("episode", y.Lists || len(r.Episode)+len(r.Stream) > 0, "; for rows that run on, use --stream COLUMN or --episode none")
	if len(f.problems) > 0 {
		return fault.Usage("%s\n%s", strings.Join(f.problems, "\n"), y.log.describeColumns())
	}
	return nil
}

// findMetrics divides the reward into its metrics. A log that has only an outcome has one metric without a source.
func (y *Layout) findMetrics(f *finder) {
	r := &y.Roles
	if r.Reward == "" {
		f.one("reward", &r.Reward)
		outcome, err := y.compileFormula(r.Outcome, y.log.Fields)
		if err == nil && slices.ContainsFunc(outcome.Inputs, func(c int) bool { return y.log.Fields[c].Name == r.Reward }) {
			r.Reward = None // it would be counted twice
		}
	}
	y.metrics = []formula.Term{{Source: r.Reward}}
	if given(r.Reward) && !y.log.hasColumn(r.Reward) {
		y.metrics = formula.Terms(r.Reward)
	}
	names := y.Metrics()
	slices.Sort(names)
	if len(names) > 1 && (names[0] == "" || len(slices.Compact(names)) < len(y.metrics)) {
		f.fail("several rewards need a name each, as in --reward buys=bought --reward revenue=price")
	}
}

// rewardPrefix returns "next." for a reward that reads next.reward, and so on. It is empty for a column of any other name.
func (y *Layout) rewardPrefix() string {
	reward, err := y.compileFormula(y.metrics[0].Source, y.stepView())
	if err != nil {
		return ""
	}
	for _, c := range reward.Inputs {
		name := y.log.Fields[c].Name
		dot := strings.LastIndexByte(name, '.')
		if naming.IsOneOf(name[dot+1:], naming.Usual["reward"]) {
			return name[:dot+1]
		}
	}
	return ""
}

func (y *Layout) findStep(f *finder) {
	r := &y.Roles
	if r.Step == "" {
		if y.Lists {
			r.Step = y.listedStep()
		} else {
			f.one("step", &r.Step)
		}
		y.Inferred.Step = r.Step
	}
	if !y.needs.Recalled && slices.Equal(r.Order, []string{None}) { // the user has ruled the time out
		y.Inferred.Step = ""
	}
	if y.Inferred.Step != "" {
		y.stepTime = y.timeOfSteps()
	}
}
