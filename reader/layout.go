package reader

import (
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
)

// Needs is what a job asks of a log beyond its steps.
type Needs struct {
	// Pauses needs a time, Sequence needs the order of episodes, and Clock takes a time if the log has one.
	Pauses, Sequence, Clock bool
	// Policy, if not nil, is the one to weight steps for. Pairs puts its actions in the key, and gives each key its policy.Pair for a code.
	Policy *policy.Table
	Pairs  bool
	// Recalled says that the roles have served for earlier files.
	Recalled bool
	// Lists says that those held an episode in each row, and ListOrder what its steps were sorted by.
	Lists     bool
	ListOrder []string
	// Members has the order in which earlier files had the fields of each struct.
	Members map[string][]string
	// Reserved holds names that key columns must not have.
	Reserved []string
}

// Layout is how a log is read.
type Layout struct {
	// Roles has those that were found by name filled in, and those that are not read left out.
	Roles Roles
	episode.Shape
	// Key holds the parts of the state, and then ActionParts of the action.
	Key         []column.Field
	ActionParts int
	ID          []column.Field
	Order       []column.Type
	// ListOrder holds the parts of the order that read lists, and so sort the steps of a row.
	ListOrder []string
	// Members lists the fields of each struct that is a whole role, in the order in which they are its parts.
	Members map[string][]string
	Codec   *keys.Codec
	Policy  *policy.Policy

	log   *Log
	needs Needs
	// rowOrder holds the parts of the order that travel with the rows.
	rowOrder []string
	// policyActions names the action columns when they are not in the key.
	policyActions []string
	policyFields  []column.Field
	// columns holds the places in the log's fields of those that are read.
	columns []int
}

// Bind finds and checks the roles. With an error, it still returns those that it found.
func (l *Log) Bind(roles Roles, needs Needs) (*Layout, error) {
	y := &Layout{Roles: roles, log: l, needs: needs}
	if err := y.findRoles(); err != nil {
		return y, err
	}
	if needs.Policy != nil {
		if err := y.findActions(); err != nil {
			return y, err
		}
	}
	p, err := y.compile()
	if err != nil {
		return y, err
	}
	y.Key, y.ActionParts, y.ID, y.columns = p.keyFields, len(p.keyFields)-len(p.state), p.idFields, p.inputs
	for _, f := range p.order {
		y.Order = append(y.Order, f.Type)
	}
	if needs.Pauses && !y.HasClock() {
		return y, fault.Usage("--idle needs a timestamp to go by; give one with --order, such as --order \"from_unix(ts, 'ms')\" for a number or --order 'date(ts)' for text")
	}
	y.policyFields, y.Members = p.actionFields, p.members
	return y, y.SetKeyTypes(column.Types(y.Key))
}

// HasClock reports whether the order starts with a time.
func (y *Layout) HasClock() bool { return len(y.Order) > 0 && y.Order[0].IsInstant() }

// Ticks returns the unit of each duration that is read.
func (y *Layout) Ticks() map[string]time.Duration {
	ticks := map[string]time.Duration{}
	for _, c := range y.columns {
		if f := y.log.Fields[c]; f.Tick != 0 {
			ticks[f.Name] = f.Tick
		}
	}
	return ticks
}

// SetKeyTypes has keys read as wider types. It must come before any scan.
func (y *Layout) SetKeyTypes(types []column.Type) (err error) {
	if y.Codec != nil && slices.Equal(types, y.Codec.Types) {
		return nil
	}
	for i, t := range types {
		y.Key[i].Type = t
	}
	if y.Codec = keys.NewCodec(types); y.needs.Policy == nil {
		return nil
	}
	state, action := y.Key[:len(y.Key)-y.ActionParts], y.Key[len(y.Key)-y.ActionParts:]
	if y.ActionParts == 0 {
		action = y.policyFields
	}
	ticks := y.Ticks()
	for _, f := range y.needs.Policy.Fields() {
		if own := ticks[f.Name]; own != 0 && f.Tick != 0 && own != f.Tick {
			return TickClash(f.Name, own, "the log", f.Tick, y.needs.Policy.Location)
		}
	}
	for _, f := range action {
		if f.Type.Kind != column.Float || f.Type.Bits != 64 || y.needs.Policy.FitsSingles(f.Name) {
			continue
		}
		// Such an action would seem to be one that the policy never takes.
		if o := y.log.withSingles(f.Name); o != nil {
			return fault.Data("the action %s is float32 in %s and float64 elsewhere, where the same numbers are not equal; rewrite the log with one type", f.Name, o.Path)
		}
	}
	y.Policy, err = y.needs.Policy.Bind(state, action)
	return err
}

func (y *Layout) findRoles() error {
	r, f := &y.Roles, &finder{log: y.log}
	f.one("reward", &r.Reward)
	f.many("state", &r.State)
	if y.Lists = given(r.Reward) && y.rewardIsList(); y.Lists {
		y.findListedStep()
		if len(r.Stream) > 0 || y.needs.Pauses {
			return fault.Usage("the reward is a list, so each row is a whole episode; --stream and --idle do not apply")
		}
	} else {
		f.one("step", &r.Step)
	}
	if len(r.Stream) > 0 && len(r.Episode) > 0 {
		return fault.Usage("--stream replaces --episode; give only one of them")
	}
	if len(r.Stream) == 0 {
		f.many("episode", &r.Episode)
	}
	f.endFlags(r)
	y.Stream = !y.Lists && (len(r.Stream) > 0 || slices.Equal(r.Episode, []string{None}))
	y.HasStep, y.HasEnd = y.Lists || given(r.Step), given(r.Terminated) || given(r.Truncated)
	y.findOrder(f)
	if y.needs.Policy != nil {
		f.one("propensity", &r.Propensity)
		f.require("propensity", r.Propensity != "", ": the probability with which the logged action was taken")
	}
	f.require("state", len(r.State) > 0, "")
	f.require("reward", r.Reward != "", ", or compute one, such as --reward \"event == 'purchase'\"")
	f.require("episode", y.Lists || len(r.Episode)+len(r.Stream) > 0, "; for rows that run on, use --stream COLUMN or --episode none")
	if len(f.problems) > 0 {
		return fault.Usage("%s\n%s", strings.Join(f.problems, "\n"), y.log.describeColumns())
	}
	return nil
}

// findOrder leaves the order unread where steps make it needless.
func (y *Layout) findOrder(f *finder) {
	r, asked := &y.Roles, y.Roles.Order
	places := !y.HasStep || y.Stream || y.needs.Pauses
	switch {
	case places || y.needs.Sequence:
		if len(r.Order) == 0 {
			if f.many("order", &r.Order); len(r.Order) == 1 {
				r.Order[0] = y.asOrder(r.Order[0])
			}
		}
		y.HasOrder = givenList(r.Order)
	case !y.needs.Clock:
		r.Order = nil
	case len(r.Order) == 0:
		if found := y.log.candidates(usualNames["order"]...); len(found) == 1 && y.log.typeOf(found[0]).IsInstant() {
			r.Order = found
		}
	}
	if y.rowOrder = r.Order; y.Lists && !given(r.Step) {
		y.findListOrder(f, asked)
	}
}

// asOrder reads text as times, which do not sort by their bytes: zones and fractions of a second differ.
func (y *Layout) asOrder(name string) string {
	if t := y.log.typeOf(name); t.Is(column.Text) || y.Lists && t == column.String.List() {
		return "date(" + quoteColumn(name) + ")"
	}
	return name
}

// typeOf returns the type of a column, or Nothing if there is none of that name.
func (l *Log) typeOf(name string) column.Type {
	if i := slices.Index(column.Names(l.Fields), name); i >= 0 {
		return l.Fields[i].Type
	}
	return column.Nothing
}

// findActions takes the log's action columns from the policy, unless they were given.
func (y *Layout) findActions() error {
	if len(y.Roles.Action) > 0 {
		return nil
	}
	p, err := y.compile()
	if err != nil {
		return err
	}
	names, err := y.needs.Policy.Actions(p.keyFields)
	if err != nil {
		return err
	}
	for _, name := range names {
		// A result, and so a policy made from it, renames a column whose name it uses itself.
		found := y.log.candidates(strings.ToLower(name), strings.ToLower(strings.TrimPrefix(name, "state_")))
		if slices.Contains(column.Names(y.log.Fields), name) {
			found = []string{name}
		}
		if len(found) != 1 {
			return fault.Usage("the policy %s has the action column %s, and the log has no one column of that name. %s", y.needs.Policy.Location, name, y.log.describeColumns())
		}
		if found[0] != name {
			name += "=" + quoteColumn(found[0])
		}
		y.policyActions = append(y.policyActions, name)
	}
	if y.needs.Pairs {
		y.Roles.Action, y.policyActions = y.policyActions, nil
	}
	return nil
}
