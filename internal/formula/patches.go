package formula

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// The functions that the patches call. The first two only change the type of their argument, to any and to a pointer.
const untyped, orNull, rounded, snap = "$untyped", "$orNull", "$rounded", "$snap"

// patch has the machine treat a node as the operations over whole columns would.
func patch(place *ast.Node) {
	keepLists(*place)
	allowNulls(*place)
	snapFloats(*place)
	roundOperands(*place)
	doubtTypes(place)
}

// keepLists keeps expr-lang from making a set of a list that holds the empty text, as there it would find a null.
func keepLists(n ast.Node) {
	isEmpty := func(n ast.Node) bool { text, ok := n.(*ast.StringNode); return ok && text.Value == "" }
	if name, operands := operation(n); name == "in" && slices.ContainsFunc(operands[1:], isEmpty) {
		in := n.(*ast.BinaryNode)
		in.Right = call(untyped, in.Right)
	}
}

// allowNulls keeps expr-lang from comparing integers or texts in a way that fails on nil.
func allowNulls(n ast.Node) {
	if b, ok := n.(*ast.BinaryNode); ok && slices.Contains([]string{"==", "!=", "in"}, b.Operator) {
		if typ := b.Left.Type(); typ == reflect.TypeFor[int]() || typ == reflect.TypeFor[string]() {
			b.Left = call(orNull+typ.String(), b.Left)
		}
	}
}

// snapFloats has the floats on one side of a comparison that count as a constant on the other equal it, as snapped does.
func snapFloats(n ast.Node) {
	b, ok := n.(*ast.BinaryNode)
	if !ok || !slices.Contains([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, b.Operator) {
		return
	}
	for side, decimals := range map[*ast.Node][]float64{&b.Left: floatsIn(b.Right), &b.Right: floatsIn(b.Left)} {
		for _, decimal := range decimals {
			if kind := (*side).Type().Kind(); single(decimal) != decimal && (kind == reflect.Float64 || kind == reflect.Slice || kind == reflect.Interface) {
				*side = call(snap, *side, &ast.FloatNode{Value: single(decimal)}, &ast.FloatNode{Value: decimal})
			}
		}
	}
}

// floatsIn returns a constant float, or those in a list.
func floatsIn(n ast.Node) (floats []float64) {
	switch n := n.(type) {
	case *ast.FloatNode:
		return []float64{n.Value}
	case *ast.UnaryNode:
		if f, ok := n.Node.(*ast.FloatNode); ok && n.Operator == "-" {
			return []float64{-f.Value}
		}
	case *ast.ArrayNode:
		for _, element := range n.Nodes {
			floats = append(floats, floatsIn(element)...)
		}
	}
	return floats
}

func replaceFloat(value, from, to any) any {
	return eachValue(value, func(x any) any {
		if f, ok := x.(float64); ok && f == from {
			return to
		}
		return x
	})
}

// roundOperands makes a float of a large integer of JSON in a sum or a product, where it could wrap around.
func roundOperands(n ast.Node) {
	if name, _ := operation(n); name != "+" && name != "*" && !isBuiltin(n, "sum") {
		return
	}
	places := parts(n)
	if predicate, ok := (*places[len(places)-1]).(*ast.PredicateNode); ok {
		places = parts(predicate)
	}
	for _, place := range places {
		if values := cmp.Or((*place).Nature().Ref, (*place).Nature()); values.Type == nil || values.Kind == reflect.Interface {
			*place = call(rounded, *place)
		}
	}
}

func roundLarge(value any) any {
	return eachValue(value, func(x any) any {
		if n, ok := x.(int); ok && max(n, -n) >= 1<<53 {
			return float64(n)
		} else if u, ok := x.(uint64); ok {
			return float64(u)
		}
		return x
	})
}

// eachValue returns f of a value, or of each element if it is a list.
func eachValue(value any, f func(any) any) any {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return f(value)
	}
	results := make([]any, list.Len())
	for i := range results {
		results[i] = f(list.Index(i).Interface())
	}
	return results
}

// doubtTypes mends the type of what expr-lang takes to be like its first operand.
func doubtTypes(place *ast.Node) {
	switch n := (*place).(type) {
	case *ast.ConditionalNode:
		if n.Exp1.Type() != n.Exp2.Type() && !n.Exp1.Nature().Nil && !n.Exp2.Nature().Nil {
			*place = call(untyped, n)
		}
	case *ast.BuiltinNode:
		other := func(n ast.Node) bool { return n.Type().Kind() != reflect.Int && !n.Nature().Nil }
		if !other(n) && (isBuiltin(n, "mean", "median") || isBuiltin(n, "min", "max") && slices.ContainsFunc(n.Arguments, other)) {
			*place = &ast.BuiltinNode{Name: "float", Arguments: []ast.Node{n}}
			(*place).SetType(reflect.TypeFor[float64]())
		}
	}
}
