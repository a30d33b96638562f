package formula

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"
)

// script is a part of an expression that expr-lang's machine runs, on one row at a time.
type script struct {
	program *vm.Program
	machine vm.VM
	inputs  []*input
}

// input is a node that a script reads, and its value in the row in hand.
type input struct {
	*node
	value any
}

// errNull ends a script that has come to need a null input.
var errNull = errors.New("an input is null")

// run gives nil if it needs a null input.
func (s *script) run() (any, error) {
	value, err := s.machine.Run(s.program, nil)
	if errors.Is(err, errNull) {
		return nil, nil
	}
	return value, err
}

// scriptWriter replaces parts of a tree with calls that give their values.
type scriptWriter struct {
	*compiler
	script
	options []expr.Option
	undo    []func()
}

// newScript leaves the tree as it was, for the operation around this one may need it whole.
func (c *compiler) newScript(n ast.Node) (*script, error) {
	w := &scriptWriter{compiler: c, options: []expr.Option{
		expr.Env(map[string]any{}),
		expr.DisableBuiltin("now"), // the clock would make a result depend on when it was computed
		expr.Function(untyped, func(args ...any) (any, error) { return args[0], nil }),
		expr.Patch(visitor(doubtIntegers)),
	}}
	err := cmp.Or(w.bindOperands(n), w.bindRest(n))
	source := n.String()
	for _, restore := range w.undo {
		restore()
	}
	if err != nil {
		return nil, err
	}
	if w.program, err = expr.Compile(source, w.options...); err == nil {
		return &w.script, nil
	}
	err = plain(err)
	if name, unknown := strings.CutPrefix(err.Error(), "unknown name "); unknown {
		return nil, &UnknownColumnError{name}
	}
	if strings.Contains(err.Error(), "mismatched types") && strings.Contains(err.Error(), "string") {
		err = fmt.Errorf("%w; compare text with text in quotes, or convert it with int(), float() or date()", err)
	}
	return nil, err
}

// untyped names a function that hides the type of its argument.
const untyped = "$untyped"

// doubtIntegers hides the type of what expr-lang takes for an integer only because its first operand is one.
func doubtIntegers(place *ast.Node) {
	isInt := func(n ast.Node) bool { return n.Type().Kind() == reflect.Int }
	doubt := false
	switch n := (*place).(type) {
	case *ast.ConditionalNode:
		doubt = !isInt(n.Exp2) && !n.Exp2.Nature().Nil
	case *ast.BuiltinNode:
		mixed := slices.ContainsFunc(n.Arguments, func(arg ast.Node) bool { return !isInt(arg) })
		doubt = n.Name == "mean" || n.Name == "median" || mixed && (n.Name == "min" || n.Name == "max")
	}
	if doubt && isInt(*place) {
		*place = &ast.CallNode{Callee: &ast.IdentifierNode{Value: untyped}, Arguments: []ast.Node{*place}}
	}
}

// bindOperands has as much as it can computed over whole columns.
func (w *scriptWriter) bindOperands(n ast.Node) error {
	for _, place := range operands(n) {
		arg, err := w.compile(*place)
		_, unknown := errors.AsType[*UnknownColumnError](err)
		switch {
		case unknown, err == nil && arg.constant != nil:
		case err == nil && !needsGoType(n, *place, arg):
			w.bind(place, arg, n)
		case takesNull(n):
			err = w.bindScript(place)
		default:
			err = w.bindOperands(*place)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bindRest binds the columns that predicates and the like read, and the time zones, which the machine would load again for each row.
func (w *scriptWriter) bindRest(n ast.Node) (badZone error) {
	parents := map[*ast.Node]ast.Node{}
	ast.Walk(&n, visitor(func(parent *ast.Node) {
		for _, place := range operands(*parent) {
			parents[place] = *parent
		}
	}))
	ast.Walk(&n, visitor(func(place *ast.Node) {
		if field := w.fieldOf(*place); field >= 0 {
			w.bind(place, w.input(field), parents[place])
		} else if zone, err := constantZone(*place); zone != nil {
			w.replace(place, reflect.TypeOf(zone), func(...any) (any, error) { return zone, nil })
		} else if err != nil {
			badZone = err
		}
	}))
	return badZone
}

func (w *scriptWriter) bind(place *ast.Node, arg *node, parent ast.Node) {
	in, typ, nullable := &input{node: arg}, arg.typ.GoType(), takesNull(parent)
	if name, _ := operation(parent); nullable && name != "??" {
		typ = reflect.PointerTo(typ) // or else the machine compares in a way that fails on nil
	}
	w.inputs = append(w.inputs, in)
	w.replace(place, typ, func(...any) (any, error) {
		if in.value == nil && !nullable {
			return nil, errNull
		}
		return in.value, nil
	})
}

// bindScript runs an operand by itself, so that a null input ends only that.
func (w *scriptWriter) bindScript(place *ast.Node) error {
	inner, err := w.newScript(*place)
	if err == nil && len(inner.inputs) > 0 {
		w.inputs = append(w.inputs, inner.inputs...)
		w.replace(place, inner.program.Node().Type(), func(...any) (any, error) { return inner.run() })
	}
	return err
}

func (w *scriptWriter) replace(place *ast.Node, typ reflect.Type, get func(...any) (any, error)) {
	name, original := fmt.Sprint("$argument", len(w.undo)), *place
	*place, w.undo = &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}}, append(w.undo, func() { *place = original })
	w.options = append(w.options, expr.Function(name, get, reflect.New(reflect.FuncOf(nil, []reflect.Type{typ}, false)).Interface()))
}

// takesNull reports whether an operation takes null for a value.
func takesNull(n ast.Node) bool {
	name, _ := operation(n)
	return name == "??" || name == "==" || name == "!="
}

// needsGoType reports whether an operation needs to know more of an operand than its column holds: a zone, or that it is a duration.
func needsGoType(n, operand ast.Node, arg *node) bool {
	_, isCall := n.(*ast.CallNode)
	name, _ := operation(n)
	return arg.typ.IsInstant() && namesZone(operand) || arg.duration && (isCall || name == "+" || name == "-")
}

// visitor adapts a function to ast.Walk.
type visitor func(*ast.Node)

func (v visitor) Visit(n *ast.Node) { v(n) }

// operands returns the places of the parts of a node that are values by themselves.
func operands(n ast.Node) (places []*ast.Node) {
	var list []ast.Node
	switch n := n.(type) {
	case *ast.UnaryNode:
		places = []*ast.Node{&n.Node}
	case *ast.BinaryNode:
		places = []*ast.Node{&n.Left, &n.Right}
	case *ast.ConditionalNode:
		places = []*ast.Node{&n.Cond, &n.Exp1, &n.Exp2}
	case *ast.MemberNode:
		places = []*ast.Node{&n.Node, &n.Property}
	case *ast.SliceNode:
		places = []*ast.Node{&n.Node, &n.From, &n.To}
	case *ast.ArrayNode:
		list = n.Nodes
	case *ast.BuiltinNode:
		list = n.Arguments
	case *ast.CallNode:
		places, list = operands(n.Callee), n.Arguments
	}
	for i := range list {
		places = append(places, &list[i])
	}
	return slices.DeleteFunc(places, func(place *ast.Node) bool { return *place == nil || isPredicate(*place) })
}

func isPredicate(n ast.Node) bool {
	_, is := n.(*ast.PredicateNode)
	return is
}
