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

	"github.com/mcbatch/mcbatch/internal/column"
)

// script is a part of an expression that expr-lang's machine runs, on one row at a time.
type script struct {
	program *vm.Program
	machine vm.VM
}

// errNull ends a script that has come to need a null.
var errNull = errors.New("a value is null")

// run gives nil if it needs a null.
func (s *script) run() (any, error) {
	value, err := s.machine.Run(s.program, nil)
	if errors.Is(err, errNull) {
		return nil, nil
	}
	return value, err
}

// input is a node that a script reads, and its value in the row in hand.
type input struct {
	*node
	value any
	// needed says that the result is null if this is, which spares the machine a slow failure.
	needed bool
}

// scriptWriter replaces parts of a tree with calls that give their values.
type scriptWriter struct {
	*compiler
	inputs  []*input
	options []expr.Option
	undo    []func()
}

// newScript leaves the tree as it was, for the operation around this one may need it whole.
func (c *compiler) newScript(n ast.Node) (*script, []*input, error) {
	w := &scriptWriter{compiler: c, options: dialect(n)}
	defer func() {
		for _, restore := range slices.Backward(w.undo) {
			restore()
		}
	}()
	if err := cmp.Or(w.bindOperands(n), w.bindRest(n)); err != nil {
		return nil, nil, err
	}
	ast.Walk(&n, visitor(w.catchNulls))
	program, err := expr.Compile(n.String(), w.options...)
	if err == nil {
		return &script{program: program}, w.inputs, nil
	}
	err = plain(err)
	if name, unknown := strings.CutPrefix(err.Error(), "unknown name "); unknown {
		err = &UnknownColumnError{name}
	} else if strings.Contains(err.Error(), "mismatched types") && strings.Contains(err.Error(), "string") {
		err = fmt.Errorf("%w; compare text with text in quotes, or convert it with int(), float() or date()", err)
	}
	return nil, nil, err
}

// bindOperands has the operands computed over whole columns, where they can be.
func (w *scriptWriter) bindOperands(n ast.Node) error {
	for places := operands(n); len(places) > 0; places = places[1:] {
		arg, err := w.compile(*places[0])
		_, unknown := errors.AsType[*UnknownColumnError](err)
		switch {
		case unknown:
			return err
		case err != nil || arg.constant != nil:
		case arg.typ.IsInstant() && namesZone(*places[0]):
			places = append(places, operands(*places[0])...)
		case arg.typ.Is(column.Decimal) && isBuiltin(n, "string"):
			w.bind(places[0], decimalText(arg))
		default:
			w.bind(places[0], arg).needed = needs(n, places[0])
		}
	}
	return nil
}

// bindRest binds the other columns, and the time zones, which the machine would load again for each row.
func (w *scriptWriter) bindRest(n ast.Node) (badZone error) {
	ast.Walk(&n, visitor(func(place *ast.Node) {
		if field := w.fieldOf(*place); field >= 0 {
			w.bind(place, w.input(field))
		} else if zone, err := constantZone(*place); zone != nil {
			w.replace(place, reflect.TypeOf(zone), func(...any) (any, error) { return zone, nil })
		} else if err != nil {
			badZone = err
		}
	}))
	return badZone
}

func (w *scriptWriter) bind(place *ast.Node, arg *node) *input {
	in := &input{node: arg}
	w.inputs = append(w.inputs, in)
	w.replace(place, arg.typ.GoType(), func(...any) (any, error) {
		if in.value == nil {
			return nil, errNull
		}
		return in.value, nil
	})
	return in
}

// catchNulls makes a script of each operand that may be null, so that a null input ends only that.
func (w *scriptWriter) catchNulls(parent *ast.Node) {
	places, null := nullable(*parent)
	for _, place := range places {
		source := (*place).String()
		if !strings.Contains(source, argumentPrefix) {
			continue
		}
		program, err := expr.Compile(source, w.options...)
		if err != nil { // it needs a variable from outside, or else the whole will say what is wrong
			continue
		}
		inner, typ := &script{program: program}, program.Node().Type()
		if name, _ := operation(*parent); name != "??" && null == nil && typ.Kind() != reflect.Interface {
			typ = reflect.PointerTo(typ) // or else the machine compares in a way that fails on nil
		}
		w.replace(place, typ, func(...any) (any, error) {
			value, err := inner.run()
			if value == nil {
				value = null
			}
			return value, err
		})
	}
}

// nullable returns the operands of a node that may be null, and what it takes a null for.
func nullable(n ast.Node) (places []*ast.Node, null any) {
	switch n := n.(type) {
	case *ast.ConditionalNode:
		return []*ast.Node{&n.Cond}, false
	case *ast.BinaryNode:
		switch n.Operator {
		case "??", "==", "!=":
			return []*ast.Node{&n.Left, &n.Right}, nil
		case "in":
			return []*ast.Node{&n.Left}, nil
		}
	}
	return nil, nil
}

// needs reports whether a node is null wherever one of its own operands is.
func needs(n ast.Node, operand *ast.Node) bool {
	allowed, _ := nullable(n)
	name, _ := operation(n)
	return slices.Contains(operands(n), operand) && !slices.Contains(allowed, operand) && !slices.Contains([]string{"and", "&&", "or", "||"}, name)
}

const argumentPrefix = "$argument"

func (w *scriptWriter) replace(place *ast.Node, typ reflect.Type, get func(...any) (any, error)) {
	name, original := fmt.Sprint(argumentPrefix, len(w.undo)), *place
	*place, w.undo = call(name), append(w.undo, func() { *place = original })
	w.options = append(w.options, expr.Function(name, get, reflect.New(reflect.FuncOf(nil, []reflect.Type{typ}, false)).Interface()))
}
