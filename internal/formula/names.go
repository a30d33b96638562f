package formula

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/mcbatch/mcbatch/internal/column"
)

// record stands for a struct in a list, whose fields are lists of their own. The value of its node is the
// struct's index in those lists, so every operation on lists serves lists of structs too.
type record struct {
	path string
	// outer has the index in each enclosing list of structs.
	outer []*node
}

func (c *compiler) find(name string) int {
	return slices.IndexFunc(c.fields, func(f column.Field) bool { return f.Name == name })
}

// checkUnquoted is for an operand where a constant makes no sense. It refuses a text that is a column's name,
// since SQL and pandas put such names in double quotes or backticks, and "Event Name" == 'buy' would be false in every row.
func (c *compiler) checkUnquoted(operand ast.Node) {
	array, isArray := operand.(*ast.ArrayNode)
	if isArray && len(array.Nodes) == 1 { // a shell has expanded $env
		operand = array.Nodes[0]
	}
	text, isText := operand.(*ast.StringNode)
	if !isText {
		return
	}
	at := slices.IndexFunc(c.fields, func(f column.Field) bool { return strings.EqualFold(f.Name, text.Value) })
	if at >= 0 {
		refuse("in quotes or backticks, %s is a text; for the column, write $env[%q], within single quotes in a shell", text.Value, c.fields[at].Name)
	}
}

// adviseSyntax continues the message of a syntax error that comes from SQL's =, or from a column with a space in its name.
func (c *compiler) adviseSyntax(source, message string) string {
	if strings.HasSuffix(message, `Operator("=")`) {
		return "; to compare, write =="
	}
	for _, f := range c.fields {
		if strings.Contains(f.Name, " ") && strings.Contains(source, f.Name) && !strings.Contains(source, "$env") {
			return fmt.Sprintf("; in an expression, write the column %s as $env[%[1]q]", f.Name)
		}
	}
	return ""
}

// path returns the dotted name that a tree spells, if it does.
func (c *compiler) path(tree ast.Node) (string, bool) {
	switch t := tree.(type) {
	case *ast.IdentifierNode:
		variable := c.bound(t.Value)
		if variable != nil {
			return variable.path, variable.path != ""
		}
		return t.Value, true
	case *ast.ChainNode:
		return c.path(t.Node)
	case *ast.MemberNode:
		if name, isName := t.Property.(*ast.StringNode); isName {
			parent, ok := c.path(t.Node)
			return strings.TrimPrefix(parent+"."+name.Value, "$env."), ok
		}
	}
	return "", false
}

func (c *compiler) named(path string) *node {
	n := c.resolve(path, nil)
	if n.path == "" {
		n.path = path
	}
	n.identify("name " + path)
	return n
}

func (c *compiler) column(field int) *node {
	if c.inputs[field] == nil {
		n := input(c.fields[field].Type, nil, field)
		n.tick = c.fields[field].Tick
		n.path = c.fields[field].Name
		n.source = []int{field}
		n.identify("name " + n.path)
		c.inputs[field] = n
		c.formula.Inputs = append(c.formula.Inputs, field)
	}
	return c.inputs[field]
}

// field compiles a member of a struct in a list, or of each in a list of them.
func (c *compiler) field(parent *node, name string) *node {
	if parent.typ.Depth > 0 {
		return mapList(parent, func(element *node) *node { return c.field(element, name) })
	}
	return c.resolve(parent.record.path+"."+name, append(slices.Clip(parent.record.outer), parent))
}

// resolve compiles a path, at the given index of each list of structs that it passes through.
func (c *compiler) resolve(path string, indexes []*node) *node {
	unknown := &UnknownColumnError{path}
	field := c.find(path)
	if field >= 0 && int(c.fields[field].Type.Depth) >= len(indexes) {
		return c.columnAt(field, indexes)
	}
	shallowest := -1
	for i, f := range c.fields {
		// A map or a struct that is all null is a plain column.
		if f.Type.Kind == column.Null && strings.HasPrefix(path, f.Name+".") && int(f.Type.Depth) == len(indexes) {
			return c.columnAt(i, indexes)
		}
		if strings.HasPrefix(f.Name, path+".") && (shallowest < 0 || f.Type.Depth < c.fields[shallowest].Type.Depth) {
			shallowest = i
		}
	}
	switch {
	case shallowest >= 0 && int(c.fields[shallowest].Type.Depth) > len(indexes):
		return positions(c.columnAt(shallowest, indexes)).with(traits{record: &record{path, indexes}, refusal: unknown})
	case shallowest >= 0 && len(indexes) > 0:
		last := len(indexes) - 1
		return alias(indexes[last], traits{record: &record{path, indexes[:last]}, refusal: unknown})
	}
	for i, f := range c.fields {
		key, inMap := strings.CutPrefix(path, f.Struct+".")
		if !inMap || f.Name != f.Struct+".key" || f.Type != column.String.List() || len(indexes) > 0 {
			continue
		}
		values := c.find(f.Struct + ".value")
		if values >= 0 && c.fields[values].Type.Depth > 0 {
			return mapEntry(c.column(i), c.column(values), key)
		}
	}
	return nullLiteral().with(traits{refusal: unknown})
}

func (c *compiler) columnAt(field int, indexes []*node) *node {
	n := c.column(field)
	for _, index := range indexes {
		n = element(n, index)
		n.source = []int{field}
	}
	return n
}

// positions returns the list 0, 1, 2 ... that is as long as a list.
func positions(list *node) *node {
	counting := &column.Vector{Type: column.Int64}
	return apply(column.Int64.List(), strict, func(k *call) {
		for row, span := range k.args[0].Words {
			from, to := column.Bounds(span)
			k.out.Words[row] = column.Span(0, to-from)
			for counting.Len() < to-from {
				counting.AppendWord(uint64(counting.Len()))
			}
		}
		k.out.Elems = counting
	}, list)
}

// mapEntry finds the value under a key in a map, which is a list of keys and a list of values.
func mapEntry(keys, values *node, key string) *node {
	matches := mapList(keys, func(name *node) *node { return compare("==", name, textLiteral(key)) })
	return element(values, lastTrue(matches))
}

// QuoteColumn spells the name of a column for an expression.
func QuoteColumn(name string) string {
	if tree, err := parser.Parse(name); err == nil {
		if path, isPath := new(compiler).path(tree.Node); isPath && path == name {
			return name
		}
	}
	return "$env[" + strconv.Quote(name) + "]"
}
