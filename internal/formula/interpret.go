package formula

import (
	"errors"
	"reflect"
	"slices"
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

	key     []byte
	seen    index.Bytes
	results *column.Vector
	places  []int32
}

// inputFinder lists the columns of a tree, and notes a call that only vectorize knows.
type inputFinder struct {
	*compiler
	found   []int
	foreign string
}

func (f *inputFinder) Visit(n *ast.Node) {
	if field := f.fieldOf(*n); field >= 0 && !slices.Contains(f.found, field) {
		f.found = append(f.found, field)
	}
	if name, _ := operation(*n); slices.Contains(ownFunctions, name) {
		f.foreign = name
	}
}

func (c *compiler) interpret(n ast.Node) (*node, error) {
	finder := inputFinder{compiler: c}
	if ast.Walk(&n, &finder); finder.foreign != "" {
		return nil, errors.New("the result of " + finder.foreign + " can only be compared, indexed or used in arithmetic")
	}
	in := &interpreter{env: map[string]any{}}
	var args []*node
	for _, field := range finder.found {
		in.names = append(in.names, placeholder(field).String())
		in.env[placeholder(field).String()] = reflect.Zero(c.fields[field].Type.GoType()).Interface()
		args = append(args, c.input(field))
	}
	// The clock would make a result depend on when it was computed.
	source, timeless := n.String(), expr.DisableBuiltin("now")
	checked, err := expr.Compile(source, expr.Env(in.env), timeless)
	if err != nil {
		if name, unknown := strings.CutPrefix(plain(err).Error(), "unknown name "); unknown {
			return nil, &UnknownColumnError{name}
		}
		return nil, plain(err)
	}
	// Compiled without types, the program also takes nulls.
	if in.program, err = expr.Compile(source, timeless); err != nil {
		return nil, plain(err)
	}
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
		return nil, errors.New("the type of its result is not known; wrap it in int(), float() or string()")
	}
	in.results = column.New(typ)[0]
	if len(args) == 0 {
		args = append(args, literal(column.Nothing, nil))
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
		for a, name := range in.names {
			in.env[name] = args[a].Value(i)
		}
		if value, err := in.machine.Run(in.program, in.env); err != nil || in.results.AppendGo(value) != nil {
			in.results.AppendNull()
		}
	}
}
