package formula

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// maxRemembered bounds the inputs whose results an interpreter keeps.
const maxRemembered = 1 << 17

// interpreter runs a part of an expression in expr-lang's machine.
type interpreter struct {
	program *vm.Program
	machine vm.VM
	names   []string
	env     map[string]any
	fail    func(error)

	key     []byte
	seen    index.Bytes
	results *column.Vector
	places  []int32
}

var errUntyped = errors.New("the type of its result is not known; wrap it in int(), float() or string()")

// visitor adapts a function to ast.Walk.
type visitor func(*ast.Node)

func (v visitor) Visit(n *ast.Node) { v(n) }

// operands returns the places of the parts of a node that are values by themselves.
func operands(n ast.Node) (places []*ast.Node) {
	var lists []ast.Node
	switch n := n.(type) {
	case *ast.BinaryNode:
		places = []*ast.Node{&n.Left, &n.Right}
	case *ast.MemberNode:
		places = []*ast.Node{&n.Node}
	case *ast.SliceNode:
		places = []*ast.Node{&n.Node}
	case *ast.BuiltinNode:
		lists = n.Arguments
	case *ast.CallNode:
		places, lists = operands(n.Callee), n.Arguments
	}
	for i := range lists {
		if _, isFunction := lists[i].(*ast.PredicateNode); !isFunction {
			places = append(places, &lists[i])
		}
	}
	return places
}

// interpret leaves one operation to the machine. Its operands are computed over
// whole columns where they can be, and a null among them makes the result null.
func (c *compiler) interpret(n ast.Node) (*node, error) {
	in := &interpreter{env: map[string]any{}, fail: c.fail}
	var args []*node
	// The tree is left as it was, for the operation around this one may need it whole.
	var undo []func()
	replace := func(place *ast.Node, value any) (name string) {
		name, original := fmt.Sprint("$argument", len(undo)), *place
		*place, in.env[name], undo = &ast.IdentifierNode{Value: name}, value, append(undo, func() { *place = original })
		return name
	}
	bind := func(place *ast.Node, arg *node) {
		args, in.names = append(args, arg), append(in.names, replace(place, reflect.Zero(arg.typ.GoType()).Interface()))
	}
	for places := operands(n); len(places) > 0; places = places[1:] {
		arg, err := c.compile(*places[0])
		_, unknown := errors.AsType[*UnknownColumnError](err)
		switch {
		case unknown:
			return nil, err
		case err != nil || arg.constant != nil:
		case arg.typ.IsInstant() && namesZone(*places[0]):
			places = append(places, operands(*places[0])...)
		default:
			bind(places[0], arg)
		}
	}
	var badZone error
	ast.Walk(&n, visitor(func(place *ast.Node) {
		if field := c.fieldOf(*place); field >= 0 {
			bind(place, c.input(field))
		} else if zone, err := constantZone(*place); zone != nil { // the machine would load it again for each row
			replace(place, zone)
		} else if err != nil {
			badZone = err
		}
	}))
	source := n.String()
	for _, restore := range undo {
		restore()
	}
	if badZone != nil {
		return nil, badZone
	}
	// The clock would make a result depend on when it was computed.
	timeless := expr.DisableBuiltin("now")
	checked, err := expr.Compile(source, expr.Env(in.env), timeless)
	if err != nil {
		if name, unknown := strings.CutPrefix(plain(err).Error(), "unknown name "); unknown {
			return nil, &UnknownColumnError{name}
		}
		if err = plain(err); strings.Contains(err.Error(), "mismatched types") && strings.Contains(err.Error(), "string") {
			err = fmt.Errorf("%w; compare text with text in quotes, or convert it with int(), float() or date()", err)
		}
		return nil, err
	}
	in.program = checked
	result := checked.Node().Type()
	if len(args) == 0 {
		value, err := in.machine.Run(in.program, in.env)
		if err != nil {
			return nil, plain(err)
		}
		result = reflect.TypeOf(value)
	}
	typ, known := column.TypeOf(result)
	if !known {
		return nil, errUntyped
	}
	in.results = column.New(typ)[0]
	if len(args) == 0 {
		args = append(args, literal(column.Boolean, true))
	}
	var rows column.Vector
	return apply(typ, func(_ *column.Vector, args []*column.Vector) *column.Vector {
		in.run(args)
		rows.Take(in.results, in.places)
		return &rows
	}, args...), nil
}

// run finds the place in results of each row's result.
func (in *interpreter) run(args []*column.Vector) {
	if in.seen.Len() > maxRemembered {
		in.seen.Reset()
		in.results.Reset(in.results.Type)
	}
	in.places = column.Resize(in.places, args[0].Len())
	missing := make([][]bool, len(args))
	for a, arg := range args {
		missing[a] = arg.Missing()
	}
	for i := range in.places {
		in.key = in.key[:0]
		for a, arg := range args {
			in.key = append(arg.AppendKey(in.key, i), byte(column.Bit(missing[a] != nil && missing[a][i])))
		}
		if in.places[i] = in.seen.Add(in.key); int(in.places[i]) < in.results.Len() {
			continue
		}
		if err := in.add(args, i); err != nil {
			in.fail(err)
			in.results.AppendNull()
		}
	}
}

func (in *interpreter) add(args []*column.Vector, row int) error {
	for a, name := range in.names {
		if in.env[name] = args[a].Value(row); in.env[name] == nil {
			return in.results.AppendGo(nil)
		}
	}
	value, err := in.machine.Run(in.program, in.env)
	if err != nil {
		return err
	}
	return in.results.AppendGo(value)
}
