package formula

import (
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
