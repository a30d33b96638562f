// Package formula evaluates expr-lang expressions over vectors.
//
// Common operations run over whole columns, or once over a dictionary. The
// rest run in expr-lang's own machine, once for each distinct input. An
// operation that fails on a value, such as an index out of range, gives null.
package formula

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/mcbatch/mcbatch/internal/column"
)

// MaxLength bounds an expression's text, and so its nesting.
const MaxLength = 64 << 10

var errTooLong = fmt.Errorf("the expression is longer than the limit of %d bytes", MaxLength)

// Formula is a compiled expression. It has buffers, so each goroutine compiles its own.
type Formula struct {
	root *node
	// cuts says that it takes a slice, which goes by bytes in text.
	cuts bool
	// isCondition says that it has been through Truth.
	isCondition bool
	last        *column.Vector
	// Type is the type of the result.
	Type column.Type
	// Inputs holds the places, in the fields that it was compiled against, of the columns that it reads.
	Inputs []int
	// Optional holds those of Inputs that stand left of ??, and so may be absent from a file.
	Optional []int
	// Failure is the first time that a function failed on a value, and so gave null.
	Failure error
}

// UnknownColumnError says that an expression names a column that is not there.
type UnknownColumnError struct{ Name string }

func (e *UnknownColumnError) Error() string { return "there is no column " + strconv.Quote(e.Name) }

// Compile compiles source. An exact column name wins over its reading as an expression.
func Compile(source string, fields []column.Field) (*Formula, error) {
	return compile(source, fields, false)
}

// Recompile is Compile for an expression that has served for other files, and so has no misspelled name. A column left of ?? may be absent.
func Recompile(source string, fields []column.Field) (*Formula, error) {
	return compile(source, fields, true)
}

func compile(source string, fields []column.Field, trusted bool) (*Formula, error) {
	c := compiler{fields: fields, trusted: trusted, formula: new(Formula), compiled: map[ast.Node]outcome{}}
	var root ast.Node
	if i := c.find(source); i >= 0 {
		root = placeholder(i)
	} else {
		if len(source) > MaxLength {
			return nil, errTooLong
		}
		tree, err := parser.Parse(source)
		if err != nil {
			return nil, plain(err)
		}
		if err := c.expandVariables(&tree.Node); err != nil {
			return nil, err
		}
		ast.Walk(&tree.Node, &c)
		ast.Walk(&tree.Node, visitor(c.markOptional))
		root = tree.Node
	}
	c.root = root
	n, err := c.compile(root)
	if err != nil {
		return nil, err
	}
	c.formula.root, c.formula.Type = n, n.typ
	c.formula.cuts = ast.Find(root, func(n ast.Node) bool { _, is := n.(*ast.SliceNode); return is }) != nil
	return c.formula, nil
}

// Eval returns the result for n rows of columns, which follow the fields. It is valid until the next call.
func (f *Formula) Eval(n int, columns []*column.Vector) *column.Vector {
	f.last = f.root.eval(n, columns)
	if slices.ContainsFunc(f.root.losses(), func(lost loss) bool { return lost&madeNull != 0 }) {
		f.Failure = cmp.Or(f.Failure, errNoFit)
	}
	return f.last
}

// NullFailure returns a failure in one of the rows whose result is null, if there is any. It makes earlier results invalid.
func (f *Formula) NullFailure(n int, columns []*column.Vector) error {
	first := f.Failure
	if first == nil {
		return nil
	}
	var rows []int32
	for row, null := range f.Eval(n, columns).Nulls {
		if null {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	picked := make([]*column.Vector, len(columns))
	for _, c := range f.Inputs {
		var taken column.Vector
		taken.Take(columns[c], rows)
		picked[c] = taken.Flat(new(column.Vector))
	}
	defer func() { f.Failure = first }()
	f.Failure = nil
	f.Eval(len(rows), picked)
	return f.Failure
}

// Convert makes the result a number or instant of another type, or null where it does not fit.
func (f *Formula) Convert(to column.Type) {
	f.root, f.Type = cast(f.root, to), to
}

// WholeCharacters makes it fail where a slice cuts a character in two, as other tools cannot read a file with such text.
func (f *Formula) WholeCharacters() {
	if f.cuts && f.Type.Is(column.Text) {
		f.root = validText(f.root, func(err error) { f.Failure = cmp.Or(f.Failure, err) })
	}
}

// Truth makes the result a boolean: a number is true unless it is zero or NaN.
// It reports false for a result that is no number.
func (f *Formula) Truth() bool {
	if !f.Type.IsNumber() {
		return false
	}
	f.root, f.Type, f.isCondition = truth(f.root), column.Boolean, true
	return true
}

// plain drops the source excerpt from an error of expr-lang.
func plain(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}

type compiler struct {
	fields   []column.Field
	formula  *Formula
	root     ast.Node
	compiled map[ast.Node]outcome
	trusted  bool
	// variables holds the names of those that were not expanded.
	variables []string
}

type outcome struct {
	node *node
	err  error
}

func (c *compiler) find(name string) int {
	return slices.IndexFunc(c.fields, func(f column.Field) bool { return f.Name == name })
}

// A column's name need not be an identifier, so in the tree it goes by its place.
const placeholderPrefix = "$column"

func placeholder(field int) ast.Node {
	return &ast.IdentifierNode{Value: placeholderPrefix + strconv.Itoa(field)}
}

// fieldOf returns the place of the column that a placeholder stands for, or -1.
func (c *compiler) fieldOf(n ast.Node) int {
	if id, ok := n.(*ast.IdentifierNode); ok {
		if digits, ok := strings.CutPrefix(id.Value, placeholderPrefix); ok {
			if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(c.fields) {
				return i
			}
		}
	}
	return -1
}

// Visit replaces each name or dotted path of a column with its placeholder.
func (c *compiler) Visit(n *ast.Node) {
	if name, ok := c.path(*n); ok {
		if i := c.find(name); i >= 0 {
			*n = placeholder(i)
		}
	}
}

func (c *compiler) path(n ast.Node) (string, bool) {
	if i := c.fieldOf(n); i >= 0 {
		return c.fields[i].Name, true
	}
	switch n := n.(type) {
	case *ast.IdentifierNode:
		return n.Value, true
	case *ast.ChainNode:
		return c.path(n.Node)
	case *ast.MemberNode:
		parent, ok := c.path(n.Node)
		if name, isName := n.Property.(*ast.StringNode); ok && isName {
			return strings.TrimPrefix(parent+"."+name.Value, "$env."), true
		}
	}
	return "", false
}

func (c *compiler) input(field int) *node {
	if !slices.Contains(c.formula.Inputs, field) {
		c.formula.Inputs = append(c.formula.Inputs, field)
	}
	return &node{typ: c.fields[field].Type, unit: unit{tick: c.fields[field].Tick}, eval: func(_ int, columns []*column.Vector) *column.Vector { return columns[field] }}
}

func (c *compiler) fail(err error) { c.formula.Failure = cmp.Or(c.formula.Failure, plain(err)) }

// markOptional notes the column that stands left of a ??. If the expression is trusted, one that is not there becomes a null.
func (c *compiler) markOptional(parent *ast.Node) {
	or, ok := (*parent).(*ast.BinaryNode)
	if !ok || or.Operator != "??" {
		return
	}
	place := &or.Left
	if inner, ok := or.Left.(*ast.BinaryNode); ok && inner.Operator == "??" {
		place = &inner.Right
	}
	if field := c.fieldOf(*place); field >= 0 {
		c.formula.Optional = append(c.formula.Optional, field)
	} else if name, ok := c.path(*place); ok && c.trusted && !c.isVariable(name) {
		if _, err := c.mapEntry(name); err != nil {
			*place = new(ast.NilNode)
		}
	}
}

// compile remembers each outcome, as an operation that cannot be vectorized asks for its operands again.
func (c *compiler) compile(n ast.Node) (*node, error) {
	done, known := c.compiled[n]
	if !known {
		done.node, done.err = c.translate(n)
		c.compiled[n] = done
	}
	return done.node, done.err
}

func (c *compiler) translate(n ast.Node) (*node, error) {
	if field := c.fieldOf(n); field >= 0 {
		return c.input(field), nil
	}
	if name, ok := c.path(n); ok {
		return c.mapEntry(name)
	}
	if call := c.timeMethod(n); call != nil {
		return call, nil
	}
	name, operands := operation(n)
	args := make([]*node, len(operands))
	for i, operand := range operands {
		var err error
		if args[i], err = c.compile(operand); errors.Is(err, errUntyped) && slices.Contains(logicOperators, name) {
			args[i], err = c.interpret(operand, reflect.TypeFor[bool]())
		}
		if errors.Is(err, errUntyped) {
			return c.interpret(n, nil)
		} else if err != nil {
			return nil, err
		}
	}
	if name == "date" && len(args) == 1 && args[0].typ.Is(column.Text) && args[0].constant == nil {
		return parseInstants(args[0], c.fail), nil
	}
	timed := slices.ContainsFunc(args, isTimed)
	unit, err := inOneUnit(name, args)
	if err != nil {
		return nil, err
	}
	vectorized, err := vectorize(name, args)
	if vectorized == nil && err == nil {
		return c.interpret(n, nil)
	}
	if err == nil && timed && hasUnit(vectorized.typ) {
		own := *vectorized // it may be an operand
		own.unit = unit
		return &own, nil
	}
	return vectorized, err
}

// mapEntry compiles name as a lookup, such as properties.page, in a map column. A map or struct that is all null is a plain column.
func (c *compiler) mapEntry(name string) (*node, error) {
	for i, f := range c.fields {
		if f.Type == column.Nothing && strings.HasPrefix(name, f.Name+".") {
			return c.input(i), nil
		}
		key, inMap := strings.CutPrefix(name, f.Struct+".")
		values := c.find(f.Struct + ".value")
		if inMap && f.Name == f.Struct+".key" && f.Type == column.String.List() && values >= 0 {
			entry := lookup(c.input(i), c.input(values), key)
			entry.tick = c.fields[values].Tick
			return entry, nil
		}
	}
	return nil, &UnknownColumnError{name}
}
