package formula

import (
	"cmp"
	"errors"
	"fmt"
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
	inputs []*input
	fail   func(error)

	rows keys.Numberer
	// nulls sets apart the rows that have any, as the numberer does not tell a null from a zero. odd counts those that it sets apart from all others.
	nulls   column.Vector
	odd     uint64
	results *column.Vector
	// failures says, by place in results, why one is null.
	failures []error
	// known holds the place in results for each number, and places that for each row.
	known, places []int32
}

var (
	errUntyped = errors.New("the type of its result is not known; wrap it in int(), float() or string()")
	// errAnyType is the errUntyped of a value whose type can differ from row to row.
	errAnyType = fmt.Errorf("%w", errUntyped)
)

// interpret leaves an operation to expr-lang's machine. If result is not nil, it stands for a type that is not known.
func (c *compiler) interpret(n ast.Node, result reflect.Type) (*node, error) {
	if null := c.nullOperand(n); null != nil {
		return null, nil
	}
	if result == nil && n != c.root && c.inheritsAnyType(n) { // the root may have a worse fault to report
		return nil, errAnyType
	}
	s, inputs, err := c.newScript(n)
	if err != nil {
		return nil, err
	}
	var args []*node
	for _, in := range inputs {
		args = append(args, in.node)
	}
	result = cmp.Or(result, s.program.Node().Type())
	if len(args) == 0 {
		value, err := s.run()
		if err != nil {
			return nil, plain(err)
		}
		result, args = reflect.TypeOf(value), []*node{literal(column.Boolean, true)}
	}
	typ, known := column.TypeOf(result)
	if !known && result.Kind() == reflect.Interface {
		return nil, errAnyType
	} else if !known {
		return nil, errUntyped
	}
	in := &interpreter{script: s, inputs: inputs, fail: c.fail, results: column.New(typ)[0]}
	var rows column.Vector
	interpreted := apply(typ, func(_ *column.Vector, args []*column.Vector) *column.Vector {
		in.runAll(args)
		rows.Take(in.results, in.places)
		return &rows
	}, args...)
	if result == reflect.TypeFor[time.Duration]() {
		interpreted.unit = nanoseconds
	} else if i := slices.IndexFunc(args, isTimed); i >= 0 && hasUnit(typ) && !isBuiltin(n, "int", "float", "len", "count") {
		interpreted.unit = unit{args[i].tick, true} // there is no telling what was made of it
	}
	return interpreted, nil
}

// inheritsAnyType spares each link of a chain, such as a sum of members of JSON, the compiling of all before it.
func (c *compiler) inheritsAnyType(n ast.Node) (inherits bool) {
	name, operands := operation(n)
	if !slices.Contains([]string{"??", "if", "+", "-", "*"}, name) {
		return false
	}
	for i, operand := range operands {
		_, err := c.compile(operand)
		if err != nil && !errors.Is(err, errUntyped) {
			return false
		}
		inherits = inherits || errors.Is(err, errAnyType) && (name != "if" || i > 0)
	}
	return inherits
}

// nullOperand returns an operand that makes an operation null in every row, as a column does that is all null and so has no type.
func (c *compiler) nullOperand(n ast.Node) *node {
	for _, place := range operands(n) {
		if arg, err := c.compile(*place); err == nil && arg.constant == nil && arg.typ.Is(column.Null) && needs(n, place) {
			return arg
		}
	}
	return nil
}

// runAll finds the place in results of each row's result.
func (in *interpreter) runAll(args []*column.Vector) {
	in.markNulls(args)
	if forgot := in.rows.Number(append(slices.Clip(args), &in.nulls)); forgot {
		in.results.Reset(in.results.Type)
		in.failures = in.failures[:0]
	}
	in.places = column.Sequence(in.places, in.results.Len(), in.results.Len()+len(in.rows.Fresh))
	keys.Learn(&in.known, &in.rows, in.places)
	for _, row := range in.rows.Fresh {
		if err := in.add(args, int(row)); err != nil {
			in.results.AppendNull()
			column.Grow(&in.failures, in.results.Len())[in.results.Len()-1] = err
		}
	}
	in.places = column.Gather(in.places, in.known, in.rows.Numbers)
	for i := 0; len(in.failures) > 0 && i < len(in.places); i++ {
		if place := int(in.places[i]); place < len(in.failures) && in.failures[place] != nil {
			in.fail(in.failures[place])
			break
		}
	}
}

func (in *interpreter) add(args []*column.Vector, row int) error {
	for i, input := range in.inputs {
		if input.value = args[i].Value(row); input.value == nil && input.needed {
			return in.results.AppendGo(nil)
		}
	}
	value, err := in.run()
	if err != nil {
		return err
	}
	return in.results.AppendGo(value)
}

// markNulls gives a row a bit for each input that is null. Where bits cannot say it, as of a null in a list, the row gets a word of its own.
func (in *interpreter) markNulls(args []*column.Vector) {
	const bits = 32
	in.nulls.Size(column.Uint64, args[0].Len())
	clear(in.nulls.Words)
	for i, arg := range args {
		for row, missing := range arg.Missing() {
			switch {
			case !missing:
			case i < bits && arg.IsNull(row):
				in.nulls.Words[row] |= 1 << i
			case i >= bits || arg.Type.Depth > 0:
				in.odd++
				in.nulls.Words[row] = in.odd << bits
			}
		}
	}
}
