package reader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	shell "al.essio.dev/pkg/shellescape"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// program is the roles compiled. It has buffers, so each scanner has its own.
type program struct {
	listOrder                         []*formula.Formula
	id, order, state, action          []*formula.Formula
	step, reward, propensity, target  *formula.Formula
	terminated, truncated, where      *formula.Formula
	keyFields, idFields, actionFields []column.Field
	inferredFlags                     []inferredFlag
	// stepsFormula computes the list of --steps, unless that is a column.
	stepsFormula *formula.Formula
	deferred     deferred
	byNames      []string
	features     []*formula.Formula
	featureNames []string
	// extras are the formulas of the first extra columns, of which extraRewards are rewards.
	extras       []*formula.Formula
	extraFields  []column.Field
	extraRewards int
	// inputs holds the indexes, in the log's fields, of all that the formulas read.
	// stepInputs holds those that are read for each step, where rows hold lists.
	// required holds those that some formula reads without a default.
	inputs, stepInputs, required []int
	byRole                       map[string][]*formula.Formula
	members                      map[string][]string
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

// fail records a usage error, unless there is one already.
func (c *compiler) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fault.Usage(format, args...)
	}
}

func (y *Layout) compile() (*program, error) {
	c := y.newCompiler(y.log.Fields)
	r := &y.Roles
	c.compileID()
	c.stepsFormula = c.formula("steps", y.computedSteps.Source)
	rowInputs := c.inputs
	c.inputs = nil
	list := y.stepListColumn()
	if list >= 0 {
		c.inputs = []int{list}
	}
	c.fields = y.stepView()
	c.compileOrder()
	c.compileKey()
	c.step = c.number("step", r.Step, column.Int64)
	c.compileRewards()
	c.compileTime()
	c.compileEventID()
	if y.weighted() {
		c.propensity = c.number("propensity", r.Propensity, column.Float64)
		c.target = c.number("target", r.Target, column.Float64)
	}
	// The truncated flag goes first, as the other may be made of it.
	c.inferredFlag("truncated", y.Inferred.Truncated)
	c.truncated = c.condition("truncated", r.Truncated)
	c.inferredFlag("terminated", y.Inferred.Terminated)
	c.terminated = c.condition("terminated", r.Terminated)
	c.where = c.condition("where", r.Where)
	if !given(r.Reward) && !given(r.Outcome) || len(c.state) == 0 || y.weighted() && c.propensity == nil {
		c.fail("the state, the reward and a policy's propensity cannot be none")
	}
	c.compileDeferred()
	c.stepInputs = sortedSet(c.inputs)
	c.inputs = sortedSet(append(rowInputs, c.inputs...))
	return &c.program, c.err
}

func sortedSet(columns []int) []int { return slices.Compact(slices.Sorted(slices.Values(columns))) }

func (c *compiler) compileID() {
	if len(c.Roles.Stream) > 0 {
		c.id, c.idFields = c.composite("stream", c.Roles.Stream)
	} else {
		c.id, c.idFields = c.composite("episode", c.Roles.Episode)
	}
	inNanoseconds(c.id, column.Timestamp, column.Time)
	for i, f := range c.id {
		c.idFields[i].Type = f.Type
	}
}

// EventColumn names the extra column that holds a hash of each row's event id, or zero if that is null.
const EventColumn = "event id"

func (c *compiler) compileEventID() {
	// The expression is compiled alone first, for its errors to be in the user's words.
	if c.formula("event-id", c.Roles.EventID) == nil {
		return
	}
	hash := c.formula("event-id", "hash("+c.Roles.EventID+")")
	if hash != nil {
		c.addExtra(EventColumn, hash)
	}
}

func (c *compiler) compileOrder() {
	if c.err != nil {
		return
	}
	c.listOrder, _ = c.composite("order", c.ListOrder)
	if c.err != nil && !c.needs.Recalled {
		c.err = fmt.Errorf("%w\n%s", c.err, UnsortedAdvice)
	}
	c.order, _ = c.composite("order", c.rowOrder)
	inNanoseconds(c.order, column.Timestamp, column.Time, column.Date)
}

// compileKey compiles the state and the action. An action that only the policy needs stays out of the key.
func (c *compiler) compileKey() {
	var stateFields, keyActions []column.Field
	c.state, stateFields = c.composite("state", c.Roles.State)
	if givenList(c.Roles.Features) {
		c.state, stateFields = c.composite("state", []string{noState})
		c.compileFeatures()
	}
	c.action, keyActions = c.composite("action", c.Roles.Action)
	if len(c.action) == 0 {
		c.action, c.actionFields = c.composite("action", c.policyActions)
	}
	for _, f := range slices.Concat(c.state, c.action) {
		f.WholeCharacters()
	}
	c.keyFields = DistinctNames(slices.Concat(stateFields, keyActions), slices.Concat(c.needs.Reserved, column.Names(c.labelFields())), "state_")
}

func (y *Layout) compileFormula(source string, fields []column.Field) (*formula.Formula, error) {
	if y.needs.Recalled {
		return formula.Recompile(source, fields)
	}
	return formula.Compile(source, fields)
}

// formula returns nil for a role that is not given, and after an error.
func (c *compiler) formula(role, source string) *formula.Formula {
	if c.err != nil || !given(source) {
		return nil
	}
	f, err := c.compileFormula(source, c.fields)
	if err != nil {
		c.explain(role, source, err)
		return nil
	}
	c.byRole[role] = append(c.byRole[role], f)
	c.inputs = append(c.inputs, f.Inputs...)
	for _, input := range f.Inputs {
		if !slices.Contains(f.Optional, input) {
			c.required = append(c.required, input)
		}
	}
	c.checkEpisodeFunction(role, f)
	if c.columns != nil || c.err != nil { // Bind sets the columns once it has checked them
		return f
	}
	for _, input := range f.Inputs {
		c.err = c.log.check(input, slices.Contains(f.Optional, input))
		if c.err != nil {
			return nil
		}
	}
	return f
}

func (c *compiler) explain(role, source string, err error) {
	unknown, isUnknown := errors.AsType[*formula.UnknownColumnError](err)
	switch {
	case !isUnknown:
		c.fail("--%s %q: %w", role, source, err)
	case slices.ContainsFunc(c.fields, func(f column.Field) bool { return f.Struct == unknown.Name }):
		c.fail("--%s: %s is a struct or a map; an expression takes its parts, such as %[2]s.x. %s", role, unknown.Name, c.log.describeColumns())
	default:
		c.fail("--%s: %w. %s", role, unknown, c.log.describeColumns())
	}
}

func (c *compiler) number(role, source string, to column.Type) *formula.Formula {
	f := c.formula(role, source)
	switch {
	case f == nil:
	case f.Type.IsNumber():
		f.Convert(to)
	case role == "step" && c.Inferred.Step != "":
		c.fail("the column %s was taken for the step by its name, but it is %v; give --step none, or another column%s", source, f.Type, c.conversion(role, source, f.Type))
	default:
		c.fail("--%s %s is %v, not a number; give another column%s", role, source, f.Type, c.conversion(role, source, f.Type))
	}
	return f
}

// conversion offers an expression that makes a number of that type, if there is one.
func (c *compiler) conversion(role, source string, t column.Type) string {
	if !t.Is(column.Text) {
		return ""
	}
	return ", or --" + role + " " + shell.Quote("float("+c.argument(source)+")") + " if the text spells numbers"
}

// operand spells a column or an expression so that it can stand inside another expression.
func (l *Log) operand(source string) string {
	if l.hasColumn(source) {
		return formula.QuoteColumn(source)
	}
	return "(" + source + ")"
}

// argument spells a column or an expression as the argument of a function.
func (c *compiler) argument(source string) string {
	if c.log.hasColumn(source) {
		return formula.QuoteColumn(source)
	}
	return source
}

func (c *compiler) condition(role, source string) *formula.Formula {
	f := c.formula(role, source)
	if f == nil || f.Truth() {
		return f
	}
	example := ""
	if f.Type.Is(column.Text) {
		example = ", such as " + shell.Quote(c.log.operand(source)+` == "yes"`)
	}
	c.fail("--%s %s is %v, not a boolean; give a condition%s", role, source, f.Type, example)
	return f
}

// composite compiles a role that may have several parts, and names them.
func (c *compiler) composite(role string, lists []string) (formulas []*formula.Formula, fields []column.Field) {
	for _, term := range c.terms(role, lists) {
		if !given(term.Source) {
			c.fail("--%s has a part that is empty or none", role)
		}
		if role == "order" && slices.Contains(c.textTimes, term.Source) {
			term.Source = "date(" + c.argument(term.Source) + ")"
		}
		f := c.formula(role, term.Source)
		if f != nil {
			formulas = append(formulas, f)
			fields = append(fields, column.Field{Name: term.Name, Type: f.Type})
		}
	}
	return formulas, fields
}

// terms is the compiler's, without its refusal of a map, which is only for keys.
func (y *Layout) terms(role string, lists []string) []formula.Term {
	return y.newCompiler(y.log.Fields).terms(role, lists)
}

// terms splits lists at their commas, and a struct into its fields.
func (c *compiler) terms(role string, lists []string) (terms []formula.Term) {
	if !givenList(lists) {
		return nil
	}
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

// membersOf lists the fields of a struct in the order of earlier files, as the parts of an id or a key are matched by position.
func (c *compiler) membersOf(role, parent string) (terms []formula.Term) {
	for _, f := range c.fields {
		if f.Struct != "" && strings.HasPrefix(f.Struct+".", parent+".") {
			terms = append(terms, formula.Term{Name: f.OwnName(), Source: f.Name})
			if f.InMap {
				c.fail("--%s %s holds the map %s, whose entries have no set order, so equal maps could count as different; name its entries, as in %[3]s.x,%[3]s.y, or give %[3]s.key,%[3]s.value if they always come in one order", role, parent, f.Struct)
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
		t := f.Type
		if !t.Is(kinds...) {
			continue
		}
		t.Unit = time.Nanosecond
		if t.Is(column.Date) {
			t.Kind = column.Timestamp
		}
		f.Convert(t)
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
