package reader

import (
	"slices"
	"strings"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// deferred holds the formulas that a Transformer evaluates over whole episodes. Their row parts are computed
// while reading, and travel as extra columns. A formula that is nil is absent, or is computed while reading.
type deferred struct {
	// key says that a part of the state or the action looks at other steps. All parts then wait, and so do the ratios.
	key bool
	// rewards has an entry for each metric.
	rewards []*formula.Formula
	// These have one value for an episode, but for sign.
	where, outcome, unit, sign *formula.Formula
	by                         []*formula.Formula

	// all has these, and those of the key and the features that wait too.
	all, parts []*formula.Formula
}

func isOverEpisodes(f *formula.Formula) bool { return f.EpisodeFunction() != "" }

// hasRowOutcome reports whether the outcome looks at no other step, so that a final row can give it too.
func (d *deferred) hasRowOutcome() bool { return d.outcome != nil && !isOverEpisodes(d.outcome) }

// episodeRoles are those in which an expression may look at other steps.
var episodeRoles = []string{"state", "features", "action", "reward", "where-episode", "outcome", "by", "unit", "sign"}

// totalLabel is the value of by in the rows for all segments together.
const totalLabel = "all"

// checkEpisodeFunction refuses a function over an episode in a role that is needed before episodes are whole.
func (c *compiler) checkEpisodeFunction(role string, f *formula.Formula) {
	if isOverEpisodes(f) && !slices.Contains(episodeRoles, role) {
		c.fail("--%s cannot use %s(), which needs whole episodes; to keep or remove those, use --where-episode", role, f.EpisodeFunction())
	}
}

// compileRewards compiles each metric. The first that is computed while reading is the rows' own reward, and later ones are extra columns.
func (c *compiler) compileRewards() {
	c.deferred.rewards = make([]*formula.Formula, len(c.metrics))
	for i, metric := range c.metrics {
		f := c.number("reward", metric.Source, column.Float64)
		c.checkNoComparison("reward", metric, f)
		switch {
		case f == nil:
		case isOverEpisodes(f) && c.needs.RewardOnArrival:
			c.fail("--reward cannot use %s() with --reward-on-arrival, which moves rewards to other rows", f.EpisodeFunction())
		case isOverEpisodes(f):
			c.deferred.rewards[i] = f
		case i == 0:
			c.reward = f
		default:
			c.addExtra(rewardColumn(metric.Name), f)
			c.extraRewards++
		}
	}
}

// checkNoComparison refuses SQL's bought = 1, which would name the constant 1.
func (c *compiler) checkNoComparison(role string, term formula.Term, f *formula.Formula) {
	isConstant := f != nil && len(f.Inputs) == 0 && !isOverEpisodes(f) && !strings.Contains(term.Source, "??")
	if isConstant && term.Name != term.Source && slices.Contains(column.Names(c.fields), term.Name) {
		c.fail("--%s %s=%s gives a constant the name of a column; to compare them, write %[2]s == %[3]s, or else choose another name", role, term.Name, term.Source)
	}
}

func rewardColumn(metric string) string { return "reward " + metric }

// compileDeferred compiles the roles of whole episodes, and takes over those that look at other steps.
func (c *compiler) compileDeferred() {
	d := &c.deferred
	r := &c.Roles
	d.where = c.condition("where-episode", r.WhereEpisode)
	d.outcome = c.number("outcome", r.Outcome, column.Float64)
	d.sign = c.number("sign", r.Sign, column.Float64)
	d.unit = c.formula("unit", c.needs.Unit)
	c.compileSegments()
	if c.err != nil {
		return
	}
	// Results store row parts in the order that this gives them.
	d.all = []*formula.Formula{d.where, d.outcome, d.unit, d.sign}
	key := slices.Concat(c.state, c.action)
	d.key = slices.ContainsFunc(key, isOverEpisodes)
	if d.key {
		d.all = slices.Concat([]*formula.Formula{c.propensity, c.target}, d.all, key)
	}
	d.all = slices.Concat(d.all, d.rewards, d.by, c.lateFeatures())
	d.all = slices.DeleteFunc(d.all, func(f *formula.Formula) bool { return f == nil })
	d.parts = formula.Split(d.all)
}

func (c *compiler) compileSegments() {
	for _, term := range c.terms("by", c.Roles.By) {
		if term.Name == "by" { // terms gives an expression the name of its role
			term.Name = term.Source
		}
		if term.Name == totalLabel || slices.Contains(c.byNames, term.Name) {
			c.fail("--by has the name %s twice, counting the rows for all segments; give another, as in --by NAME=EXPR", term.Name)
		}
		c.byNames = append(c.byNames, term.Name)
		f := c.formula("by", term.Source)
		c.checkNoComparison("by", term, f)
		c.deferred.by = append(c.deferred.by, f)
	}
	if slices.Contains(c.deferred.by, nil) {
		c.fail("--by has a part that is empty or none")
	}
}

// roleOf returns the flag that a formula serves.
func (p *program) roleOf(f *formula.Formula) string {
	for role, formulas := range p.byRole {
		if slices.Contains(formulas, f) {
			return role
		}
	}
	return ""
}

// compileTime adds the time of each step as an extra column, for returns that go by time.
func (c *compiler) compileTime() {
	if !c.needs.Times || c.err != nil {
		return
	}
	times, _ := c.composite("order", slices.Concat(c.ListOrder, c.rowOrder))
	at := slices.IndexFunc(times, func(f *formula.Formula) bool { return f.Type.IsInstant() && (!c.Lists || len(c.listsOf(f)) > 0) })
	if at < 0 {
		c.fail("--per, and a --horizon that is a duration, need a timestamp for each step; give one with --order, such as --order \"from_unix(ts, 'ms')\" for a number")
		return
	}
	inNanoseconds(times, column.Timestamp, column.Date)
	c.addExtra(timeColumn, times[at])
}

const timeColumn = "time"

func (p *program) segmentFields() (fields []column.Field) {
	for i, f := range p.deferred.by {
		fields = append(fields, column.Field{Name: p.byNames[i], Type: f.Type})
	}
	return fields
}

// labelFields returns the columns that come before the state in a table's key.
func (y *Layout) labelFields() (labels []column.Field) {
	if y.metrics[0].Name != "" {
		labels = append(labels, column.Field{Name: "metric", Type: column.String})
	}
	if givenList(y.Roles.By) {
		labels = append(labels, column.Field{Name: "by", Type: column.String}, column.Field{Name: "segment", Type: column.String})
	}
	return labels
}
