package formula

import (
	"fmt"
	"math"
	"strconv"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm"
)

// compileTree is expr.Compile for a copy of a tree, with the ways in which a script departs from plain expr-lang.
func compileTree(n ast.Node, functions []expr.Option) (*vm.Program, error) {
	n = clone(n)
	pickMembers(&n)
	ast.Walk(&n, visitor(func(place *ast.Node) {
		// now is left without a function, as the clock would make a result depend on when it was computed.
		if b, ok := (*place).(*ast.BuiltinNode); ok && isBuiltin(b, "string", "int", "fromJSON", "now") {
			*place = call(b.Name, b.Arguments...)
		}
	}))
	same := func(args ...any) (any, error) { return args[0], nil }
	return expr.Compile("nil", append([]expr.Option{
		expr.Env(map[string]any{}),
		expr.DisableBuiltin("now"),
		expr.Function("string", spell, new(func(any) string)),
		expr.Function("int", toInt, new(func(any) int)),
		expr.Function("fromJSON", readJSON, new(func(string, ...string) any)),
		expr.Function(untyped, same),
		expr.Function(orNull+"int", same, new(func(any) *int)),
		expr.Function(orNull+"string", same, new(func(any) *string)),
		expr.Function(rounded, func(args ...any) (any, error) { return roundLarge(args[0]), nil }),
		expr.Function(snap, func(args ...any) (any, error) { return replaceFloat(args[0], args[1], args[2]), nil }),
		expr.Patch(visitor(func(root *ast.Node) { *root = n })),
		expr.Patch(visitor(patch)),
		expr.Patch(forgetTypes{}),
	}, functions...)...)
}

// forgetTypes has expr-lang check a patched tree afresh. Or else it passes by every call, and by any error in its
// arguments. Only a patch that could be repeated runs right before that check.
type forgetTypes struct{}

func (forgetTypes) Visit(n *ast.Node)  { (*n).SetType(nil) }
func (forgetTypes) Reset()             {}
func (forgetTypes) ShouldRepeat() bool { return false }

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
