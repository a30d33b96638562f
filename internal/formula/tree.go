package formula

import (
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// visitor adapts a function to ast.Walk.
type visitor func(*ast.Node)

func (v visitor) Visit(n *ast.Node) { v(n) }

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

func isBuiltin(n ast.Node, names ...string) bool {
	builtin, ok := n.(*ast.BuiltinNode)
	return ok && slices.Contains(names, builtin.Name)
}

func isPredicate(n ast.Node) bool {
	_, is := n.(*ast.PredicateNode)
	return is
}

// operands returns the parts of an operator or a call that are always computed.
func operands(n ast.Node) []*ast.Node {
	switch n.(type) {
	case *ast.BinaryNode, *ast.MemberNode, *ast.SliceNode, *ast.BuiltinNode, *ast.CallNode:
		return slices.DeleteFunc(parts(n), func(place *ast.Node) bool { return isPredicate(*place) })
	}
	return nil
}

// children returns the places of the nodes right below one.
func children(n ast.Node) (places []*ast.Node) {
	for _, field := range reflect.ValueOf(n).Elem().Fields() {
		if !field.CanSet() {
			continue
		}
		switch child := field.Addr().Interface().(type) {
		case *ast.Node:
			if *child != nil {
				places = append(places, child)
			}
		case *[]ast.Node:
			for i := range *child {
				places = append(places, &(*child)[i])
			}
		}
	}
	return places
}

// parts is children without the name of what a node calls.
func parts(n ast.Node) []*ast.Node {
	if call, ok := n.(*ast.CallNode); ok {
		return append(children(call.Callee), children(n)[1:]...)
	}
	return children(n)
}

// clone copies a tree. Printing and parsing it would not do, as expr-lang drops some brackets and makes 1 of 1.0.
func clone(n ast.Node) ast.Node {
	own := reflect.New(reflect.TypeOf(n).Elem())
	own.Elem().Set(reflect.ValueOf(n).Elem())
	for _, field := range own.Elem().Fields() {
		if field.Type() == reflect.TypeFor[[]ast.Node]() {
			field.Set(reflect.ValueOf(slices.Clone(field.Interface().([]ast.Node))))
		}
	}
	n = own.Interface().(ast.Node)
	for _, place := range children(n) {
		*place = clone(*place)
	}
	return n
}

// needsPredicate reports whether a node has a # outside any predicate of its own.
func needsPredicate(n ast.Node) bool {
	_, isPointer := n.(*ast.PointerNode)
	return isPointer || !isPredicate(n) && slices.ContainsFunc(children(n), func(place *ast.Node) bool { return needsPredicate(*place) })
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

// method takes apart a node that calls a method. The name is empty for any other.
func method(n ast.Node) (name string, receiver ast.Node, arguments []ast.Node) {
	if call, ok := n.(*ast.CallNode); ok {
		if member, ok := call.Callee.(*ast.MemberNode); ok {
			if name, ok := member.Property.(*ast.StringNode); ok {
				return name.Value, member.Node, call.Arguments
			}
		}
	}
	return "", nil, nil
}
