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

// Formula is a compiled expression. It has buffers, so each goroutine compiles its own.
type Formula struct {
	root *node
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
	c := compiler{fields: fields, formula: new(Formula), compiled: map[ast.Node]outcome{}}
	var root ast.Node
	if i := c.find(source); i >= 0 {
		root = placeholder(i)
	} else {
		if len(source) > MaxLength {
			return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", MaxLength)
		}
		tree, err := parser.Parse(source)
		if err != nil {
			return nil, plain(err)
		}
		if err := c.checkVariables(tree.Node); err != nil {
			return nil, err
		}
		ast.Walk(&tree.Node, &c)
		root = tree.Node
	}
	n, err := c.compile(root)
	if err != nil {
		return nil, err
	}
	c.formula.root, c.formula.Type = n, n.typ
	return c.formula, nil
}

// Eval returns the result for n rows of columns, which follow the fields. It is valid until the next call.
func (f *Formula) Eval(n int, columns []*column.Vector) *column.Vector {
	return f.root.eval(n, columns)
}

// Convert makes the result a number or instant of another type, or null where it does not fit.
func (f *Formula) Convert(to column.Type) {
	f.root, f.Type = cast(f.root, to), to
}

// Truth makes the result a boolean: a number is true unless it is zero or NaN.
// It reports false for a result that is no number.
func (f *Formula) Truth() bool {
	if !f.Type.IsNumber() {
		return false
	}
	f.root, f.Type = truth(f.root), column.Boolean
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
	compiled map[ast.Node]outcome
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

// checkVariables refuses a variable that would be taken for a column.
func (c *compiler) checkVariables(root ast.Node) (err error) {
	ast.Walk(&root, visitor(func(n *ast.Node) {
		let, ok := (*n).(*ast.VariableDeclaratorNode)
		if ok && slices.ContainsFunc(c.fields, func(f column.Field) bool { return strings.HasPrefix(f.Name+".", let.Name+".") }) {
			err = fmt.Errorf("%s is a column; give the variable another name", let.Name)
		}
	}))
	return err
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
	return &node{typ: c.fields[field].Type, eval: func(_ int, columns []*column.Vector) *column.Vector { return columns[field] }}
}

func (c *compiler) fail(err error) { c.formula.Failure = cmp.Or(c.formula.Failure, plain(err)) }

func (c *compiler) markOptional(n ast.Node) {
	if field := c.fieldOf(n); field >= 0 {
		c.formula.Optional = append(c.formula.Optional, field)
	}
	if name, operands := operation(n); name == "??" {
		c.markOptional(operands[1])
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
		if args[i], err = c.compile(operand); errors.Is(err, errUntyped) {
			return c.interpret(n)
		} else if err != nil {
			return nil, err
		}
	}
	if name == "??" {
		c.markOptional(operands[0])
	}
	if name == "date" && len(args) == 1 && args[0].typ.Is(column.Text) && args[0].constant == nil {
		return parseInstants(args[0], c.fail), nil
	}
	vectorized, err := vectorize(name, args)
	if vectorized == nil && err == nil {
		return c.interpret(n)
	}
	if err == nil && vectorized.typ == column.Int64 && slices.Contains(keepDurations, name) {
		vectorized.duration = vectorized.duration || slices.ContainsFunc(args, func(arg *node) bool { return arg.duration })
	}
	return vectorized, err
}

// operation names a node for vectorize, and lists its operands.
func operation(n ast.Node) (string, []ast.Node) {
	switch n := n.(type) {
	case *ast.UnaryNode:
		return "unary " + n.Operator, []ast.Node{n.Node}
	case *ast.BinaryNode:
		if list, ok := n.Right.(*ast.ArrayNode); ok && n.Operator == "in" {
			return "in", append([]ast.Node{n.Left}, list.Nodes...)
		}
		if n.Operator != "in" {
			return n.Operator, []ast.Node{n.Left, n.Right}
		}
	case *ast.ConditionalNode:
		return "if", []ast.Node{n.Cond, n.Exp1, n.Exp2}
	case *ast.MemberNode:
		return "index", []ast.Node{n.Node, n.Property}
	case *ast.BuiltinNode:
		if slices.Contains(vectorBuiltins, n.Name) && !slices.ContainsFunc(n.Arguments, isPredicate) {
			return n.Name, n.Arguments
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && slices.Contains(ownFunctions, callee.Value) {
			return callee.Value, n.Arguments
		}
	}
	return "", nil
}

// mapEntry compiles name as a lookup, such as properties.page, in a map column.
func (c *compiler) mapEntry(name string) (*node, error) {
	for i, f := range c.fields {
		key, inMap := strings.CutPrefix(name, f.Struct+".")
		values := c.find(f.Struct + ".value")
		if inMap && f.Name == f.Struct+".key" && f.Type == column.String.List() && values >= 0 {
			return lookup(c.input(i), c.input(values), key), nil
		}
	}
	return nil, &UnknownColumnError{name}
}
