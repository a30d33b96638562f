package reader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/naming"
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

// Resolve is Bind for a job: it gives a column the letter case in which a role names it, and checks the log for renamed columns.
func (l *Log) Resolve(ctx context.Context, roles Roles, needs Needs) (*Layout, error) {
	// Recalled roles take an unknown name for an absent column, and a result of format 1 does not say how it spelled them.
	if needs.Recalled && l.opener.Earlier.Read == nil && len(l.Objects) > 0 {
		strict := needs
		strict.Recalled = false
		_, _ = l.bindInAnyCase(ctx, roles, strict) // only for the spellings
		l.reconcile()
	}
	y, err := l.bindInAnyCase(ctx, roles, needs)
	if err == nil {
		err = y.checkRenamed()
	}
	if err == nil {
		err = y.checkOrderIsNoNumber()
	}
	if err == nil {
		err = y.checkInputOrder(ctx)
	}
	typeErr := l.checkTypes()
	if typeErr != nil {
		err = typeErr
	}
	return y, l.explainTypes(err)
}

// bindInAnyCase binds again for as long as a role names a column that the log may have in another letter case.
func (l *Log) bindInAnyCase(ctx context.Context, roles Roles, needs Needs) (*Layout, error) {
	for {
		y, err := l.Bind(ctx, roles, needs)
		unknown, ok := errors.AsType[*formula.UnknownColumnError](err)
		if !ok || len(l.Objects) == 0 || naming.ContainsFold(l.respelled, unknown.Name) {
			return y, err
		}
		l.respelled = append(l.respelled, unknown.Name)
		l.reconcile()
	}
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

// Metrics returns the name of each reward, which is empty for a lone one without a name.
func (y *Layout) Metrics() (names []string) {
	for _, metric := range y.metrics {
		names = append(names, metric.Name)
	}
	return names
}
