package formula

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

// dialect returns the ways in which the script of a node departs from plain expr-lang.
func dialect(n ast.Node) []expr.Option {
	// In a sum or a product, a large integer could wrap around, where its float only rounds.
	arithmetic := ast.Find(n, func(n ast.Node) bool {
		name, _ := operation(n)
		return name == "+" || name == "*" || isBuiltin(n, "sum")
	})
	return []expr.Option{
		expr.Env(map[string]any{}),
		expr.DisableBuiltin("now"), // the clock would make a result depend on when it was computed
		expr.Function("string", spell, new(func(any) string)),
		expr.Function("int", toInt, new(func(any) int)),
		expr.Function("fromJSON", jsonReader{exact: arithmetic == nil}.read, new(func(string, ...string) any)),
		expr.Function(untyped, func(args ...any) (any, error) { return args[0], nil }),
		expr.Patch(visitor(func(place *ast.Node) {
			pickMembers(place)
			keepLists(place)
			doubtIntegers(place)
		})),
	}
}

// spell is string(), which keeps a null a null, and spells a whole number the same whether it comes as an integer or a float.
func spell(args ...any) (any, error) {
	switch x := args[0].(type) {
	case nil:
		return nil, errNull
	case string:
		return args[0], nil
	case float64:
		if x == math.Trunc(x) && math.Abs(x) < 1e21 {
			return strconv.FormatFloat(x+0, 'f', -1, 64), nil // -0 is 0
		}
	}
	return fmt.Sprint(args[0]), nil
}

// toInt is int(), which fails where expr-lang's would wrap around.
func toInt(args ...any) (any, error) {
	f, _ := args[0].(float64)
	if u, _ := args[0].(uint64); u >= 1<<63 || !(math.Abs(f) < 1<<63) {
		return nil, fmt.Errorf("%v does not fit an integer of 64 bits; use string() or float()", args[0])
	}
	return builtin.Int(args[0]), nil
}

// untyped names a function that hides the type of its argument.
const untyped = "$untyped"

// keepLists keeps expr-lang from making a set of a list that holds the empty text, as there it would find a null.
func keepLists(place *ast.Node) {
	isEmpty := func(n ast.Node) bool { text, ok := n.(*ast.StringNode); return ok && text.Value == "" }
	if name, operands := operation(*place); name == "in" && slices.ContainsFunc(operands[1:], isEmpty) {
		in := (*place).(*ast.BinaryNode)
		in.Right = call(untyped, in.Right)
	}
}

// doubtIntegers mends the type of what expr-lang takes for an integer only because its first operand is one.
func doubtIntegers(place *ast.Node) {
	other := func(n ast.Node) bool { return n.Type().Kind() != reflect.Int && !n.Nature().Nil }
	if other(*place) {
		return
	}
	switch n := (*place).(type) {
	case *ast.ConditionalNode:
		if other(n.Exp2) {
			*place = call(untyped, n)
		}
	case *ast.BuiltinNode:
		if isBuiltin(n, "mean", "median") || isBuiltin(n, "min", "max") && slices.ContainsFunc(n.Arguments, other) {
			*place = &ast.BuiltinNode{Name: "float", Arguments: []ast.Node{n}}
			(*place).SetType(reflect.TypeFor[float64]())
		}
	}
}
