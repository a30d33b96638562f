package formula

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// interpreter runs a script once for each distinct row of inputs.
type interpreter struct {
	*script
	fail func(error)

	rows keys.Numberer
	// nulls has a bit for each input, as the numberer does not tell a null from a zero.
	nulls   []*column.Vector
	results *column.Vector
	// known holds the place in results for each number, and places that for each row.
	known, places []int32
}

var errUntyped = errors.New("the type of its result is not known; wrap it in int(), float() or string()")

// interpret leaves an operation to expr-lang's machine.
func (c *compiler) interpret(n ast.Node) (*node, error) {
	s, err := c.newScript(n)
	if err != nil {
		return nil, err
	}
	var args []*node
	for _, in := range s.inputs {
		args = append(args, in.node)
	}
	result := s.program.Node().Type()
	if len(args) == 0 {
		value, err := s.run()
		if err != nil {
			return nil, plain(err)
		}
		result, args = reflect.TypeOf(value), []*node{literal(column.Boolean, true)}
	}
	typ, known := column.TypeOf(result)
	if !known {
		return nil, errUntyped
	}
	in := &interpreter{script: s, fail: c.fail, results: column.New(typ)[0], nulls: column.New(make([]column.Type, len(args)/64+1)...)}
	var rows column.Vector
	interpreted := apply(typ, func(_ *column.Vector, args []*column.Vector) *column.Vector {
		in.runAll(args)
		rows.Take(in.results, in.places)
		return &rows
	}, args...)
	interpreted.duration = result == reflect.TypeFor[time.Duration]()
	return interpreted, nil
}

// runAll finds the place in results of each row's result.
func (in *interpreter) runAll(args []*column.Vector) {
	in.markNulls(args)
	if forgot := in.rows.Number(slices.Concat(args, in.nulls)); forgot {
		in.results.Reset(in.results.Type)
	}
	in.places = column.Sequence(in.places, in.results.Len(), in.results.Len()+len(in.rows.Fresh))
	keys.Learn(&in.known, &in.rows, in.places)
	for _, row := range in.rows.Fresh {
		for i, input := range in.inputs {
			input.value = args[i].Value(int(row))
		}
		value, err := in.run()
		if err == nil {
			err = in.results.AppendGo(value)
		}
		if err != nil {
			in.fail(err)
			in.results.AppendNull()
		}
	}
	in.places = column.Gather(in.places, in.known, in.rows.Numbers)
}

func (in *interpreter) markNulls(args []*column.Vector) {
	for _, bits := range in.nulls {
		bits.Size(column.Uint64, args[0].Len())
		clear(bits.Words)
	}
	for i, arg := range args {
		for row, missing := range arg.Missing() {
			if missing && arg.Value(row) == nil {
				in.nulls[i/64].Words[row] |= 1 << (i % 64)
			}
		}
	}
}
