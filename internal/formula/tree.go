package formula

import (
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

// parts returns the places of all that a node is made of, but for the name of what it calls.
func parts(n ast.Node) (places []*ast.Node) {
	var list []ast.Node
	switch n := n.(type) {
	case *ast.UnaryNode:
		places = []*ast.Node{&n.Node}
	case *ast.ChainNode:
		places = []*ast.Node{&n.Node}
	case *ast.PredicateNode:
		places = []*ast.Node{&n.Node}
	case *ast.BinaryNode:
		places = []*ast.Node{&n.Left, &n.Right}
	case *ast.MemberNode:
		places = []*ast.Node{&n.Node, &n.Property}
	case *ast.PairNode:
		places = []*ast.Node{&n.Key, &n.Value}
	case *ast.VariableDeclaratorNode:
		places = []*ast.Node{&n.Value, &n.Expr}
	case *ast.ConditionalNode:
		places = []*ast.Node{&n.Cond, &n.Exp1, &n.Exp2}
	case *ast.SliceNode:
		places = slices.DeleteFunc([]*ast.Node{&n.Node, &n.From, &n.To}, func(place *ast.Node) bool { return *place == nil })
	case *ast.CallNode:
		places, list = parts(n.Callee), n.Arguments
	case *ast.BuiltinNode:
		list = n.Arguments
	case *ast.ArrayNode:
		list = n.Nodes
	case *ast.SequenceNode:
		list = n.Nodes
	case *ast.MapNode:
		list = n.Pairs
	}
	for i := range list {
		places = append(places, &list[i])
	}
	return places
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
