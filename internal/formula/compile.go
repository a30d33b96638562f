package formula

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/mcbatch/mcbatch/internal/column"
)

const (
	// MaxLength bounds an expression's text, and its operations with variables written out.
	MaxLength = 64 << 10
	// maxNesting bounds calls, lists and members inside each other. The parser bounds chains of operators.
	maxNesting = 100
)

var errTooLong = fmt.Errorf("the expression is longer than the limit of %d bytes", MaxLength)

// compileError carries an error of compilation, as a panic, up to compileSource.
type compileError struct{ error }

func refuse(format string, args ...any) { panic(compileError{fmt.Errorf(format, args...)}) }

// usable refuses a node that is no plain value.
func usable(n *node) *node {
	if n.refusal != nil {
		panic(compileError{n.refusal})
	}
	return n
}

type compiler struct {
	fields []column.Field
	// allowsAbsent says that a column left of ?? may be absent.
	allowsAbsent bool
	formula      *Formula
	inputs       map[int]*node
	// bindings holds the variables and the #, #index and #acc in sight, the innermost last.
	bindings       []binding
	nesting, steps int
}

type binding struct {
	name  string
	value *node
}

func newCompiler(fields []column.Field, allowsAbsent bool) *compiler {
	return &compiler{fields: fields, allowsAbsent: allowsAbsent, formula: new(Formula), inputs: map[int]*node{}}
}

func (c *compiler) compileSource(source string) (f *Formula, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case compileError:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	var tree ast.Node = &ast.IdentifierNode{Value: source}
	if c.find(source) < 0 {
		tree = c.parse(source)
	}
	c.checkUnquoted(tree)
	root := usable(c.compile(tree))
	if root.typ.Kind == column.JSON {
		refuse("the type of its result is not known; wrap it in int(), float() or string()")
	}
	c.formula.root = root
	c.formula.Type = root.typ
	return c.formula, nil
}

func (c *compiler) parse(source string) ast.Node {
	if len(source) > MaxLength {
		panic(compileError{errTooLong})
	}
	tree, err := parser.Parse(source)
	if located, ok := errors.AsType[*file.Error](err); ok {
		err = errors.New(located.Message + c.adviseSyntax(source, located.Message)) // without the excerpt
	}
	if err != nil {
		panic(compileError{err})
	}
	return tree.Node
}

func (c *compiler) compile(tree ast.Node) *node {
	// The parser shares the middle of a < b < c, and reduce compiles its body again, so steps can outgrow the text.
	c.steps++
	if c.steps > 2*MaxLength {
		panic(compileError{errTooLong})
	}
	switch tree.(type) {
	case *ast.BinaryNode, *ast.ConditionalNode, *ast.VariableDeclaratorNode:
	default:
		c.nesting++
		defer func() { c.nesting-- }()
	}
	if c.nesting > maxNesting {
		refuse("the expression is nested more than %d deep", maxNesting)
	}
	n := c.translate(tree)
	if n.size > MaxLength {
		refuse("with its variables written out, %w", errTooLong)
	}
	return n
}

func (c *compiler) translate(tree ast.Node) *node {
	name, ok := tree.(*ast.IdentifierNode)
	if ok && c.bound(name.Value) != nil {
		return c.bound(name.Value)
	}
	if path, ok := c.path(tree); ok {
		return c.named(path)
	}
	switch t := tree.(type) {
	case *ast.NilNode:
		return identified(nullLiteral())
	case *ast.BoolNode:
		return identified(literal(column.Boolean, t.Value))
	case *ast.IntegerNode:
		return identified(literal(column.Int64, t.Value))
	case *ast.FloatNode:
		return identified(literal(column.Float64, t.Value))
	case *ast.StringNode:
		return identified(textLiteral(t.Value))
	case *ast.BytesNode:
		return identified(literal(column.Type{Kind: column.Binary}, string(t.Value)))
	case *ast.PointerNode:
		if c.bound("#"+t.Name) == nil {
			refuse("there is no #%s here", t.Name)
		}
		return c.bound("#" + t.Name)
	case *ast.ChainNode:
		return c.compile(t.Node)
	case *ast.SequenceNode:
		return c.compileAll(t.Nodes...)[len(t.Nodes)-1]
	case *ast.VariableDeclaratorNode:
		return c.let(t)
	case *ast.UnaryNode:
		return c.operate("unary "+t.Operator, t.Node)
	case *ast.BinaryNode:
		return c.binary(t)
	case *ast.ConditionalNode:
		return c.operate("?:", t.Cond, t.Exp1, t.Exp2)
	case *ast.ArrayNode:
		return c.operate("[,]", t.Nodes...)
	case *ast.MapNode:
		var operands []ast.Node
		for _, pair := range t.Pairs {
			operands = append(operands, pair.(*ast.PairNode).Key, pair.(*ast.PairNode).Value)
		}
		return c.operate("{:}", operands...)
	case *ast.MemberNode:
		return c.member(t)
	case *ast.SliceNode:
		return c.slice(t)
	case *ast.BuiltinNode:
		return c.builtin(t)
	case *ast.CallNode:
		return c.call(t)
	}
	panic(compileError{fmt.Errorf("%v is not supported", tree)})
}

func identified(literal *node) *node {
	literal.identify(literal.typ.String() + " " + literal.constant.Text(0))
	return literal
}

func (c *compiler) compileAll(trees ...ast.Node) []*node {
	nodes := make([]*node, len(trees))
	for i, tree := range trees {
		nodes[i] = c.compile(tree)
	}
	return nodes
}

func (c *compiler) operate(name string, operands ...ast.Node) *node {
	args := c.compileAll(operands...)
	buildsValue := slices.Contains([]string{"+", "[,]", "{:}"}, name)
	if !buildsValue && len(args) > 0 && !slices.ContainsFunc(args, func(arg *node) bool { return arg.constant == nil }) {
		c.checkUnquoted(operands[0]) // later ones may well be texts, such as a unit or a layout
	}
	return operate(name, args...)
}

func (c *compiler) bound(name string) *node {
	for _, b := range slices.Backward(c.bindings) {
		if b.name == name {
			return b.value
		}
	}
	return nil
}

// compileWith compiles a tree in sight of more names.
func (c *compiler) compileWith(tree ast.Node, bindings ...binding) *node {
	outer := len(c.bindings)
	c.bindings = append(c.bindings, bindings...)
	n := c.compile(tree)
	c.bindings = c.bindings[:outer]
	return n
}

func (c *compiler) let(t *ast.VariableDeclaratorNode) *node {
	if slices.ContainsFunc(c.fields, func(f column.Field) bool { return strings.HasPrefix(f.Name+".", t.Name+".") }) {
		refuse("%s is a column; give the variable another name", t.Name)
	}
	return c.compileWith(t.Expr, binding{t.Name, c.compile(t.Value)})
}

func (c *compiler) binary(t *ast.BinaryNode) *node {
	if t.Operator == "??" {
		return operate("??", c.optional(t.Left), c.compile(t.Right))
	}
	list, isList := t.Right.(*ast.ArrayNode)
	if isList && t.Operator == "in" {
		return c.operate("in [,]", append([]ast.Node{t.Left}, list.Nodes...)...)
	}
	span, isBinary := t.Right.(*ast.BinaryNode)
	if isBinary && t.Operator == "in" && span.Operator == ".." {
		return c.operate("in ..", t.Left, span.Left, span.Right)
	}
	return c.operate(t.Operator, t.Left, t.Right)
}

// optional compiles what stands left of a ??.
func (c *compiler) optional(tree ast.Node) *node {
	or, ok := tree.(*ast.BinaryNode)
	if ok && or.Operator == "??" {
		return operate("??", c.optional(or.Left), c.optional(or.Right))
	}
	c.checkUnquoted(tree)
	n := c.compile(tree)
	c.formula.Optional = append(c.formula.Optional, n.source...)
	_, absent := errors.AsType[*UnknownColumnError](n.refusal)
	if absent && c.allowsAbsent && n.record == nil {
		return identified(nullLiteral())
	}
	return n
}

func (c *compiler) member(t *ast.MemberNode) *node {
	args := c.compileAll(t.Node, t.Property)
	if args[0].record == nil || !args[1].isKnown(column.Text) {
		return operate("[]", args...)
	}
	n := c.field(args[0], args[1].constant.Text(0))
	n.identify("[]", args...)
	return n
}

func (c *compiler) slice(t *ast.SliceNode) *node {
	from := cmp.Or[ast.Node](t.From, &ast.IntegerNode{Value: 0})
	to := cmp.Or[ast.Node](t.To, &ast.IntegerNode{Value: math.MaxInt})
	n := c.operate("[:]", t.Node, from, to)
	c.formula.slicesText = c.formula.slicesText || n.typ.Depth == 0
	return n
}

func (c *compiler) builtin(t *ast.BuiltinNode) *node {
	if len(t.Arguments) > 1 {
		if body, ok := t.Arguments[1].(*ast.PredicateNode); ok {
			return c.predicate(t.Name, c.compile(t.Arguments[0]), body.Node, c.compileAll(t.Arguments[2:]...))
		}
	}
	return c.operate(t.Name, t.Arguments...)
}

// call compiles a function that expr-lang lacks, or a method.
func (c *compiler) call(t *ast.CallNode) *node {
	if method, ok := t.Callee.(*ast.MemberNode); ok {
		if name, ok := method.Property.(*ast.StringNode); ok {
			return c.operate("."+name.Value, append([]ast.Node{method.Node}, t.Arguments...)...)
		}
	}
	return c.operate(t.Callee.String(), t.Arguments...)
}
