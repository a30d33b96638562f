package formula

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// scalarFunction computes one row from Go values, none of which is nil. It may panic on a value that it does not take.
type scalarFunction func(values []any) (any, error)

func scalar(typ column.Type, f scalarFunction) builder {
	return func(_ string, args []*node) *node { return eachDistinct(typ, f, args...) }
}

// library builds one of expr-lang's own functions.
func library(result column.Type) builder {
	return func(name string, args []*node) *node { return eachDistinct(result, libraryFunction(name), args...) }
}

func libraryFunction(name string) scalarFunction {
	f := builtin.Builtins[builtin.Index[name]]
	return func(values []any) (any, error) {
		switch {
		case f.Fast != nil:
			return f.Fast(values[0]), nil
		case f.Safe != nil:
			result, _, err := f.Safe(conf.DefaultMemoryBudget, values...)
			return result, err
		}
		return f.Func(values...)
	}
}

// eachDistinct makes a strict node that calls f once for each distinct row of scalars, and for each row of lists.
func eachDistinct(typ column.Type, f scalarFunction, args ...*node) *node {
	m := &memo{f: f, results: column.New(typ)[0], values: make([]any, len(args))}
	for i, arg := range args {
		if arg.constant != nil {
			m.values[i] = goValue(arg.constant, 0)
			continue
		}
		m.varying = append(m.varying, i)
		m.inputs = append(m.inputs, new(column.Vector))
		m.hasLists = m.hasLists || arg.typ.Depth > 0
	}
	return apply(typ, strict, m.run, args...)
}

// memo remembers the results of a scalar function.
type memo struct {
	f      scalarFunction
	values []any
	// varying holds the places of the arguments that are not constant.
	varying []int
	// hasLists rules out numbering, which does not tell a null in a list from a zero.
	hasLists bool

	numberer keys.Numberer
	// results and failures have an entry for each call of f. known has the entry for each number.
	results  *column.Vector
	failures []*Failure
	known    []int32

	rows, entries, places []int32
	inputs                []*column.Vector
	out                   column.Vector
}

func (m *memo) run(k *call) {
	m.rows = column.Sequence(m.rows, 0, k.out.Len())
	if k.out.Nulls != nil {
		m.rows = slices.DeleteFunc(m.rows, func(row int32) bool { return k.out.Nulls[row] })
	}
	if m.hasLists || len(m.varying) == 0 {
		m.forget()
		for _, row := range m.rows {
			m.add(k, row)
		}
		m.entries = column.Sequence(m.entries, 0, len(m.rows))
	} else {
		m.lookUp(k)
	}
	m.places = column.Fill(m.places, -1, k.out.Len())
	column.Scatter(m.places, m.entries, m.rows)
	taken := Result{m.results, m.failures}.take(&m.out, m.places)
	for row, failure := range taken.Failures {
		k.fail(row, failure)
	}
	k.adopt(taken.Vector)
}

// lookUp sets the entry of each of rows.
func (m *memo) lookUp(k *call) {
	for i, arg := range m.varying {
		m.inputs[i].Take(k.args[arg].Vector, m.rows)
	}
	if m.numberer.Number(m.inputs) {
		m.forget()
	}
	m.entries = column.Sequence(m.entries, m.results.Len(), m.results.Len()+len(m.numberer.Fresh))
	keys.Learn(&m.known, &m.numberer, m.entries)
	for _, fresh := range m.numberer.Fresh {
		m.add(k, m.rows[fresh])
	}
	m.entries = column.Gather(m.entries, m.known, m.numberer.Numbers)
}

func (m *memo) forget() {
	m.results.Reset(m.results.Type)
	m.failures = nil
}

func (m *memo) add(k *call, row int32) {
	for _, arg := range m.varying {
		m.values[arg] = goValue(k.args[arg].Vector, int(row))
	}
	err := m.call()
	if err != nil {
		m.results.AppendNull()
	}
	if err != nil || m.failures != nil {
		column.Grow(&m.failures, m.results.Len())[m.results.Len()-1] = asFailure(err)
	}
}

func (m *memo) call() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if len(m.results.Data) > maxBytes || m.results.Elems != nil && (m.results.Elems.Len() > maxElements || len(m.results.Elems.Data) > maxBytes) {
		return errTooLarge
	}
	result, err := m.f(m.values)
	if err != nil {
		return err
	}
	if m.results.Type.Is(column.JSON) && result != nil {
		result = string(appendJSON(nil, result))
	}
	return m.results.AppendGo(result)
}

func asFailure(err error) *Failure {
	failure, ok := errors.AsType[*Failure](err)
	if ok || err == nil {
		return failure
	}
	return &Failure{Reason: fmt.Sprintf("%.200s", err)}
}

// goValue is Value, with JSON decoded.
func goValue(v *column.Vector, i int) any {
	v, i = v.At(i)
	switch {
	case v.Type.Kind != column.JSON || v.IsNull(i):
		return v.Value(i)
	case v.Type.Depth == 0:
		return decodeJSON(v.Bytes(i))
	}
	from, to := v.Bounds(i)
	elements := make([]any, to-from)
	for at := range elements {
		elements[at] = goValue(v.Elems, from+at)
	}
	return elements
}
