package formula

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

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
	inputs    []*input
	functions []expr.Option
	// durations holds those among the parts that the machine takes as they are.
	durations []*node
	undo      []func()
}

// newScript leaves the tree as it was, for the operation around this one may need it whole.
func (c *compiler) newScript(n ast.Node) (*script, []*input, error) {
	w := &scriptWriter{compiler: c}
	defer func() {
		for _, restore := range slices.Backward(w.undo) {
			restore()
		}
	}()
	if err := w.bindParts(n, n); err != nil {
		return nil, nil, err
	}
	ast.Walk(&n, visitor(w.catchNulls))
	program, err := compileTree(n, w.functions)
	if err == nil && mixesUnits(w.durations) {
		return nil, nil, errUnits
	} else if err == nil {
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

// bindParts has the largest parts of a node that are values by themselves computed over whole columns. The script is of root.
func (w *scriptWriter) bindParts(root, n ast.Node) error {
	if place, names := memberPath(n); place != nil && len(names) > 0 {
		if text, err := w.compile(*place); err == nil && text.constant == nil && text.typ.Is(column.Text, column.Binary) {
			w.bind(place, onlyMember(text, names))
			return nil
		}
	}
	methodName, receiver, _ := method(n)
	for _, place := range parts(n) {
		arg, err := w.compile(*place)
		zone, badZone := constantZone(*place)
		path, isPath := w.path(*place)
		if err == nil && arg.tick != 0 && methodName == "" {
			w.durations = append(w.durations, arg)
		}
		switch {
		case badZone != nil || err != nil && isPath && !w.isVariable(path):
			return cmp.Or(badZone, err)
		case zone != nil: // the machine would load it again for each row
			w.replace(place, reflect.TypeOf(zone), func(...any) (any, error) { return zone, nil })
		case err == nil && arg.constant == nil && arg.isDuration() && methodName != "":
			w.bindDuration(place, arg)
		case err != nil || arg.constant != nil || !isPath && losesMeaning(*place, arg, *place == receiver, n == root && slices.Contains(operands(n), place)):
			if err := w.bindParts(root, *place); err != nil {
				return err
			}
		case arg.typ.Is(column.Decimal) && isBuiltin(n, "string"):
			w.bind(place, decimalText(arg))
		default:
			w.bind(place, arg).needed = n == root && needs(n, place)
		}
	}
	return nil
}

// losesMeaning reports whether a column would lack what the machine knows of a value: a time's zone,
// the methods of a weekday, or that a number is a duration. As an operand, that is its bare count.
func losesMeaning(n ast.Node, value *node, isReceiver, isOperand bool) bool {
	if value.typ.IsInstant() {
		return namesZone(n)
	}
	return isReceiver && !value.typ.Is(column.Null) || value.isDuration() && !isOperand
}

func (w *scriptWriter) bind(place *ast.Node, arg *node) *input {
	return w.bindAs(place, arg, arg.typ.GoType(), func(value any) any { return value })
}

func (w *scriptWriter) bindDuration(place *ast.Node, arg *node) {
	count := *wholeNanoseconds(arg)
	count.unit = unit{}
	w.bindAs(place, &count, reflect.TypeFor[time.Duration](), func(value any) any { return time.Duration(value.(int)) })
}

func (w *scriptWriter) bindAs(place *ast.Node, arg *node, typ reflect.Type, convert func(any) any) *input {
	in := &input{node: arg}
	w.inputs = append(w.inputs, in)
	w.replace(place, typ, func(...any) (any, error) {
		if in.value == nil {
			return nil, errNull
		}
		return convert(in.value), nil
	})
	return in
}

// catchNulls makes a script of each operand that may be null, so that a null input ends only that.
func (w *scriptWriter) catchNulls(parent *ast.Node) {
	places, null := nullable(*parent)
	for _, place := range places {
		if !strings.Contains((*place).String(), argumentPrefix) {
			continue
		}
		program, err := compileTree(*place, w.functions)
		if err != nil { // it needs a variable from outside, or else the whole will say what is wrong
			continue
		}
		inner := &script{program: program}
		w.replace(place, program.Node().Type(), func(...any) (any, error) {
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
	return slices.Contains(operands(n), operand) && !slices.Contains(allowed, operand) && !slices.Contains(logicOperators, name)
}

const argumentPrefix = "$argument"

func (w *scriptWriter) replace(place *ast.Node, typ reflect.Type, get func(...any) (any, error)) {
	name, original := fmt.Sprint(argumentPrefix, len(w.undo)), *place
	*place, w.undo = call(name), append(w.undo, func() { *place = original })
	w.functions = append(w.functions, expr.Function(name, get, reflect.New(reflect.FuncOf(nil, []reflect.Type{typ}, false)).Interface()))
}
