package reader

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Needs is what a job asks of a log beyond its steps.
type Needs struct {
	// Pauses needs a time, Sequence needs the order of episodes, and Clock takes a time if the log has one.
	Pauses, Sequence, Clock bool
	// Times needs the time of each step. Unit is the expression for an episode's unit, if any.
	Times bool
	Unit  string
	// RewardOnArrival says that rewards will be moved to the row before.
	RewardOnArrival bool
	// Policy, if not nil, is the one to weight steps for. Pairs puts its actions in the key, and gives each key its policy.Pair for a code.
	Policy *policy.Table
	Pairs  bool
	// PolicyActions is the action that the policy was made with, if that is known.
	PolicyActions []string
	// Recalled says that the roles come from an earlier result. The next six fields say how that read its files.
	Recalled bool
	// Lists says that a row held an episode, and ListOrder what its steps were sorted by.
	Lists     bool
	ListOrder []string
	// Order has the type of each part of the order.
	Order    []column.Type
	Inferred spec.Inferred
	// Members has the order in which earlier files had the fields of each struct.
	Members map[string][]string
	Inputs  []spec.Input
	// Features, if known from an earlier result, gives the length of each list.
	Features []spec.Feature
	// Reserved holds names that key columns must not have.
	Reserved []string
}

// Layout is how a log is read.
type Layout struct {
	// Roles has those that were found by name filled in, and those that are not read left out.
	Roles    Roles
	Inferred spec.Inferred
	episode.Shape
	// Key holds the parts of the state, and then ActionParts of the action. In a table, Labels come before them.
	Labels      []column.Field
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
	extraLayout
	// Defers says that some formulas wait for a Transformer, and DefersKey that those of the key do.
	Defers, DefersKey bool

	log   *Log
	needs Needs
	// Segments describes each --by.
	Segments []column.Field
	// metrics holds the rewards.
	metrics []formula.Term
	// stepList names the list of --steps, and computedSteps is its formula if it is no column of the files.
	stepList      string
	computedSteps formula.Term
	// skipped holds the row groups that are not read.
	skipped map[groupOf]bool
	// rowOrder holds the parts of the order that travel with the rows.
	rowOrder []string
	// textTimes holds the parts of the order that are text, and are read as times.
	textTimes []string
	// stepTime is the time that an inferred step must agree with, or "".
	stepTime string
	// policyActions names the action columns when they are not in the key.
	policyActions []string
	policyFields  []column.Field
	// columns holds the indexes in the log's fields of those that are read, and requiredColumns those that no file may lack.
	columns, requiredColumns []int
}

// Bind finds and checks the roles, for which it may read the first rows of the log.
// With an error, it still returns the roles that it found.
func (l *Log) Bind(ctx context.Context, roles Roles, needs Needs) (*Layout, error) {
	y := &Layout{Roles: roles, Inferred: needs.Inferred, log: l, needs: needs}
	l.include(needs.Inputs)
	if err := y.findStepList(); err != nil {
		return y, err
	}
	if err := y.findRoles(); err != nil {
		return y, err
	}
	if err := y.findActions(); err != nil {
		return y, err
	}
	if err := y.findTextTimes(ctx); err != nil {
		return y, err
	}
	p, err := y.compile()
	if err != nil {
		return y, err
	}
	y.adopt(p)
	if needs.Pauses && !y.HasClock() {
		return y, fault.Usage("--idle needs a timestamp to go by; give one with --order, such as %s", y.adviseClock())
	}
	if err := y.checkStep(ctx); err != nil {
		return y, err
	}
	if err := y.SetKeyTypes(column.Types(y.Key)); err != nil {
		return y, err
	}
	return y, y.placeFeatures(ctx, p)
}

// adopt sets what follows from the compiled roles.
func (y *Layout) adopt(p *program) {
	y.Key = p.keyFields
	y.ActionParts = len(p.keyFields) - len(p.state)
	y.ID = p.idFields
	y.Members = p.members
	y.columns = p.inputs
	y.requiredColumns = p.required
	y.Labels = y.labelFields()
	y.Segments = p.segmentFields()
	y.extraLayout = newExtraLayout(p)
	y.Defers = len(p.deferred.all) > 0
	y.DefersKey = p.deferred.key
	y.policyFields = p.actionFields
	for _, f := range p.order {
		y.Order = append(y.Order, f.Type)
	}
}

// HasClock reports whether the order starts with a time.
func (y *Layout) HasClock() bool { return len(y.Order) > 0 && y.Order[0].IsInstant() }

// Ticks returns the unit of each duration that is read.
func (y *Layout) Ticks() map[string]time.Duration {
	ticks := map[string]time.Duration{}
	for _, c := range y.columns {
		f := y.log.Fields[c]
		if f.Tick != 0 {
			ticks[f.Name] = f.Tick
		}
	}
	return ticks
}

// SetKeyTypes has keys read as wider types. It must come before any scan.
func (y *Layout) SetKeyTypes(types []column.Type) error {
	if y.Codec != nil && slices.Equal(types, y.Codec.Types) {
		return nil
	}
	for i, t := range types {
		y.Key[i].Type = t
	}
	y.Codec = keys.NewCodec(types)
	if y.needs.Policy == nil {
		return nil
	}
	return y.bindPolicy()
}

// bindPolicy matches the policy's columns with the state and the action.
func (y *Layout) bindPolicy() (err error) {
	stateParts := len(y.Key) - y.ActionParts
	state, action := y.Key[:stateParts], y.Key[stateParts:]
	if y.ActionParts == 0 {
		action = y.policyFields
	}
	ticks := y.Ticks()
	for _, f := range y.needs.Policy.Fields() {
		own := ticks[f.Name]
		if own != 0 && f.Tick != 0 && own != f.Tick {
			return spec.TickClash(f.Name, own, "the log", f.Tick, y.needs.Policy.Location)
		}
	}
	for _, f := range action {
		if f.Type.Kind != column.Float || f.Type.Bits != 64 || y.needs.Policy.FitsSingles(f.Name) {
			continue
		}
		// Such an action would seem to be one that the policy never takes.
		if o := y.log.withFloat32(f.Name); o != nil {
			return fault.Data("the action %s is float32 in %s and float64 elsewhere, where the same numbers are not equal; rewrite the log with one type", f.Name, o.Path)
		}
	}
	y.Policy, err = y.needs.Policy.Bind(state, action)
	return err
}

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

// rewardPrefix returns "next." for a reward that reads next.reward, and so on. It is empty for a column of any other name.
func (y *Layout) rewardPrefix() string {
	reward, err := y.compileFormula(y.metrics[0].Source, y.stepView())
	if err != nil {
		return ""
	}
	for _, c := range reward.Inputs {
		name := y.log.Fields[c].Name
		dot := strings.LastIndexByte(name, '.')
		if isOneOf(name[dot+1:], usualNames["reward"]) {
			return name[:dot+1]
		}
	}
	return ""
}

// stepView returns the fields as the formulas of one step see them.
func (y *Layout) stepView() []column.Field {
	if y.Lists {
		return stepFields(y.log.Fields)
	}
	return y.log.Fields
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

// findActions takes the log's action columns from the policy, unless they were given.
func (y *Layout) findActions() error {
	if y.needs.Policy == nil || len(y.Roles.Action) > 0 {
		return nil
	}
	var err error
	y.policyActions = y.needs.PolicyActions
	if !slices.ContainsFunc(y.policyActions, isComputed) {
		y.policyActions = nil
		err = y.findActionColumns()
	}
	if y.needs.Pairs {
		y.Roles.Action = y.policyActions
		y.policyActions = nil
	}
	return err
}

// isComputed is true of a role that is more than names of columns.
func isComputed(role string) bool { return strings.ContainsAny(role, "=([?+-*/%<>!") }

func (y *Layout) findActionColumns() error {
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
		if y.log.hasColumn(name) {
			found = []string{name}
		}
		if len(found) != 1 {
			return fault.Usage("the policy %s has the action column %s, and the log has no one column of that name; if it is a part of the state, give the --state that the policy was made with. %s", y.needs.Policy.Location, name, y.log.describeColumns())
		}
		if found[0] != name {
			name += "=" + quoteColumn(found[0])
		}
		y.policyActions = append(y.policyActions, name)
	}
	return nil
}
