package reader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// program is the roles compiled. It has buffers, so each scanner has its own.
type program struct {
	listOrder                         []*formula.Formula
	id, order, state, action          []*formula.Formula
	step, reward, propensity          *formula.Formula
	terminated, truncated, where      *formula.Formula
	keyFields, idFields, actionFields []column.Field
	// inputs holds the places, in the log's fields, of all that the formulas read.
	// stepInputs holds those that are read for each step, where rows hold lists.
	inputs, stepInputs []int
	byRole             map[string][]*formula.Formula
	members            map[string][]string
}

// compiler keeps the first error, after which it compiles nothing.
type compiler struct {
	*Layout
	program
	fields []column.Field
	err    error
}

func (y *Layout) newCompiler(fields []column.Field) *compiler {
	return &compiler{Layout: y, fields: fields, program: program{byRole: map[string][]*formula.Formula{}, members: map[string][]string{}}}
}

func (y *Layout) compile() (*program, error) {
	c, r := y.newCompiler(y.log.Fields), &y.Roles
	if len(r.Stream) > 0 {
		c.id, c.idFields = c.composite("stream", r.Stream)
	} else {
		c.id, c.idFields = c.composite("episode", r.Episode)
	}
	inNanoseconds(c.id, column.Timestamp, column.Time)
	for i, f := range c.id {
		c.idFields[i].Type = f.Type
	}
	idInputs := c.inputs
	if c.inputs = nil; y.Lists {
		c.fields = stepFields(c.fields)
	}
	if c.err == nil {
		if c.listOrder, _ = c.composite("order", y.ListOrder); c.err != nil && !y.needs.Recalled {
			c.err = fmt.Errorf("%w\n%s", c.err, UnsortedAdvice)
		}
	}
	c.order, _ = c.composite("order", y.rowOrder)
	inNanoseconds(c.order, column.Timestamp, column.Time, column.Date)
	var stateFields, keyActions []column.Field
	c.state, stateFields = c.composite("state", r.State)
	if c.action, keyActions = c.composite("action", r.Action); len(c.action) == 0 {
		c.action, c.actionFields = c.composite("action", y.policyActions)
	}
	for _, f := range slices.Concat(c.state, c.action) {
		f.WholeCharacters()
	}
	c.keyFields = DistinctNames(slices.Concat(stateFields, keyActions), y.needs.Reserved, "state_")
	c.step, c.reward = c.number("step", r.Step, column.Int64), c.number("reward", r.Reward, column.Float64)
	if y.needs.Policy != nil {
		c.propensity = c.number("propensity", r.Propensity, column.Float64)
	}
	// The truncated flag goes first, as the other may be made of it.
	c.truncated, c.terminated, c.where = c.condition("truncated", r.Truncated), c.condition("terminated", r.Terminated), c.condition("where", r.Where)
	if c.err == nil && (c.reward == nil || len(c.state) == 0 || y.needs.Policy != nil && c.propensity == nil) {
		c.err = fault.Usage("the state, the reward and a policy's propensity cannot be none")
	}
	c.stepInputs = slices.Compact(slices.Sorted(slices.Values(c.inputs)))
	c.inputs = slices.Compact(slices.Sorted(slices.Values(append(idInputs, c.inputs...))))
	return &c.program, c.err
}

func (y *Layout) compileFormula(source string, fields []column.Field) (*formula.Formula, error) {
	if y.needs.Recalled {
		return formula.Recompile(source, fields)
	}
	return formula.Compile(source, fields)
}

func (c *compiler) formula(role, source string) *formula.Formula {
	if c.err != nil || !given(source) {
		return nil
	}
	f, err := c.compileFormula(source, c.fields)
	if unknown, ok := errors.AsType[*formula.UnknownColumnError](err); ok {
		if slices.ContainsFunc(c.fields, func(f column.Field) bool { return f.Struct == unknown.Name }) {
			c.err = fault.Usage("--%s: %s is a struct or a map; an expression takes its parts, such as %[2]s.x. %s", role, unknown.Name, c.log.describeColumns())
			return nil
		}
		c.err = fault.Usage("--%s: %w. %s", role, unknown, c.log.describeColumns())
		return nil
	}
	if err != nil {
		c.err = fault.Usage("--%s %q: %w", role, source, err)
		return nil
	}
	c.byRole[role] = append(c.byRole[role], f)
	if c.inputs = append(c.inputs, f.Inputs...); c.columns == nil {
		for _, input := range f.Inputs {
			c.err = cmp.Or(c.err, c.log.check(input, slices.Contains(f.Optional, input)))
		}
	}
	return f
}

func (c *compiler) number(role, source string, to column.Type) *formula.Formula {
	f := c.formula(role, source)
	if f != nil && !f.Type.IsNumber() {
		c.err = cmp.Or(c.err, fault.Usage("--%s %s is %v, not a number; give another column, or an expression such as float(%[2]s)", role, source, f.Type))
	} else if f != nil {
		f.Convert(to)
	}
	return f
}

func (c *compiler) condition(role, source string) *formula.Formula {
	f := c.formula(role, source)
	if f != nil && !f.Truth() {
		c.err = cmp.Or(c.err, fault.Usage("--%s %s is %v, not a boolean; give a condition such as \"%[2]s == 'yes'\"", role, source, f.Type))
	}
	return f
}

// composite compiles a role that may have several parts, and names them.
func (c *compiler) composite(role string, lists []string) (formulas []*formula.Formula, fields []column.Field) {
	if !givenList(lists) {
		return nil, nil
	}
	for _, term := range c.terms(role, lists) {
		if term.Source == "" || term.Source == None {
			c.err = cmp.Or(c.err, fault.Usage("--%s has a part that is empty or none", role))
		}
		if f := c.formula(role, term.Source); f != nil {
			formulas, fields = append(formulas, f), append(fields, column.Field{Name: term.Name, Type: f.Type})
		}
	}
	return formulas, fields
}

// terms splits lists at their commas, and a struct into its fields.
func (c *compiler) terms(role string, lists []string) (terms []formula.Term) {
	names := column.Names(c.fields)
	for _, list := range lists {
		parts := []formula.Term{{Source: list}}
		if !slices.Contains(names, list) {
			parts = formula.Terms(list)
		}
		for _, term := range parts {
			members := c.membersOf(role, term.Source)
			switch {
			case slices.Contains(names, term.Source):
				term.Name = cmp.Or(term.Name, c.fields[slices.Index(names, term.Source)].OwnName())
			case len(members) > 0:
				terms = append(terms, members...)
				continue
			}
			term.Name = cmp.Or(term.Name, role)
			terms = append(terms, term)
		}
	}
	return terms
}

// membersOf keeps to the order of earlier files, as the parts of an id or a key go by their place.
func (c *compiler) membersOf(role, parent string) (terms []formula.Term) {
	for _, f := range c.fields {
		if f.Struct != "" && strings.HasPrefix(f.Struct+".", parent+".") {
			terms = append(terms, formula.Term{Name: f.OwnName(), Source: f.Name})
			if f.InMap {
				c.err = cmp.Or(c.err, fault.Usage("--%s %s holds the map %s, whose entries have no set order, so equal maps could count as different; name its entries, as in %[3]s.x,%[3]s.y, or give %[3]s.key,%[3]s.value if they always come in one order", role, parent, f.Struct))
			}
		}
	}
	earlier := c.needs.Members[parent]
	slices.SortStableFunc(terms, func(a, b formula.Term) int { return slices.Index(earlier, a.Source) - slices.Index(earlier, b.Source) })
	delete(c.members, parent) // two roles may name one struct
	for _, term := range terms {
		c.members[parent] = append(c.members[parent], term.Source)
	}
	return terms
}

// inNanoseconds brings times of those kinds to one unit, so that ids and orders mean the same in every result.
func inNanoseconds(formulas []*formula.Formula, kinds ...column.Kind) {
	for _, f := range formulas {
		if t := f.Type; t.Is(kinds...) {
			if t.Unit = time.Nanosecond; t.Is(column.Date) {
				t.Kind = column.Timestamp
			}
			f.Convert(t)
		}
	}
}

// DistinctNames renames columns that clash with reserved names or each other. Many readers ignore letter case.
func DistinctNames(fields []column.Field, reserved []string, prefix string) []column.Field {
	taken := slices.Clone(reserved)
	for i := range fields {
		name := &fields[i].Name
		if slices.Contains(reserved, strings.ToLower(*name)) {
			*name = prefix + *name
		}
		for n, base := 2, *name; slices.Contains(taken, strings.ToLower(*name)); n++ {
			*name = fmt.Sprintf("%s_%d", base, n)
		}
		taken = append(taken, strings.ToLower(*name))
	}
	return fields
}
