package formula

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

// dialect returns the ways in which the script of a node departs from plain expr-lang.
func dialect(n ast.Node) []expr.Option {
	options := []expr.Option{
		expr.Env(map[string]any{}),
		expr.DisableBuiltin("now"), // the clock would make a result depend on when it was computed
		expr.Function("string", spell, new(func(any) string)),
		expr.Function("int", toInt, new(func(any) int)),
		expr.Function(untyped, func(args ...any) (any, error) { return args[0], nil }),
		expr.Patch(visitor(doubtIntegers)),
		expr.Patch(visitor(keepLists)),
	}
	// In a sum or a product, a large integer could wrap around, where its float only rounds.
	if ast.Find(n, func(n ast.Node) bool {
		name, _ := operation(n)
		return name == "+" || name == "*" || isBuiltin(n, "sum")
	}) == nil {
		options = append(options, expr.Function("fromJSON", fromJSON, new(func(string) any)))
	}
	return options
}

// spell is string(), which keeps a null a null, and spells a whole number the same whether it comes as an integer or a float.
func spell(args ...any) (any, error) {
	if f, isFloat := args[0].(float64); isFloat && f == math.Trunc(f) && math.Abs(f) < 1e21 {
		return strconv.FormatFloat(f+0, 'f', -1, 64), nil // -0 is 0
	}
	if args[0] == nil {
		return nil, errNull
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

// fromJSON keeps the integers that a float would round, such as ids.
func fromJSON(args ...any) (value any, err error) {
	text, ok := args[0].(string)
	switch {
	case args[0] == nil:
		return nil, errNull
	case !ok:
		return nil, fmt.Errorf("fromJSON takes text, not %v", args[0])
	}
	if err := json.Unmarshal([]byte(text), &value); err != nil || !mayHoldLargeInteger(text) {
		return value, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return withNumbers(value), err
}

func mayHoldLargeInteger(text string) bool {
	const largeDigits = 16
	digits := 0
	for i := 0; i < len(text) && digits < largeDigits; i++ {
		if digits++; text[i]-'0' > 9 {
			digits = 0
		}
	}
	return digits == largeDigits
}

// withNumbers replaces each json.Number with a float, or with an integer if it is a large one.
func withNumbers(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	case json.Number:
		f, _ := v.Float64() // Unmarshal has taken it already
		if n, err := v.Int64(); err == nil && math.Abs(f) >= 1<<53 {
			return int(n)
		} else if u, err := strconv.ParseUint(v.String(), 10, 64); err == nil && f >= 1<<53 {
			return u
		}
		return f
	}
	return value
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
