package formula

import (
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
)

// node is a compiled part of an expression.
type node struct {
	typ  column.Type
	eval func(n int, columns []*column.Vector) *column.Vector
	// constant is the dictionary of a node that reads no column.
	constant *column.Vector
	unit
}

// A kernel computes from vectors of one length that have no dictionary. It
// returns out, which arrives sized for the result, or a vector of its own.
type kernel func(out *column.Vector, args []*column.Vector) *column.Vector

func constant(dict *column.Vector) *node {
	var rows column.Vector
	return &node{typ: dict.Type, constant: dict, eval: func(n int, _ []*column.Vector) *column.Vector {
		rows.Repeat(dict, n)
		return &rows
	}}
}

func literal(t column.Type, value any) *node {
	dict, err := column.Constant(t, value)
	if err != nil {
		panic(err) // callers pass a value of that type
	}
	return constant(dict)
}

// strict is apply for a kernel whose result is null wherever an argument is.
func strict(typ column.Type, k kernel, args ...*node) *node {
	return apply(typ, func(out *column.Vector, args []*column.Vector) *column.Vector {
		out = k(out, args)
		for _, arg := range args {
			for i, null := range arg.Nulls {
				if null {
					out.SetNull(i)
				}
			}
		}
		return out
	}, args...)
}

// apply makes a node of a kernel.
func apply(typ column.Type, k kernel, args ...*node) *node {
	a := &application{typ: typ, kernel: k, args: args, values: make([]*column.Vector, len(args)),
		flat: make([]column.Vector, len(args)), dicts: make([]*column.Vector, len(args))}
	if !slices.ContainsFunc(args, func(arg *node) bool { return arg.constant == nil }) {
		dict := column.New(typ)[0]
		dict.Append(a.run(1))
		dict.AppendNull()
		return constant(dict)
	}
	return &node{typ: typ, eval: a.eval}
}

type application struct {
	typ    column.Type
	kernel kernel
	args   []*node

	values []*column.Vector
	flat   []column.Vector
	out    column.Vector
	// result is the kernel's result over dicts.
	dicts  []*column.Vector
	result *column.Translation
}

func (a *application) eval(n int, columns []*column.Vector) *column.Vector {
	// While the arguments all come from one encoded column, only its dictionary needs computing.
	var rows *column.Vector
	encoded := n > 0
	for i, arg := range a.args {
		if arg.constant != nil {
			continue
		}
		v := arg.eval(n, columns)
		a.values[i] = v
		encoded = encoded && v.Dict != nil && (rows == nil || &v.Index[0] == &rows.Index[0])
		if rows == nil || v.Nulls != nil {
			rows = v
		}
	}
	if !encoded {
		clear(a.dicts)
		return a.run(n)
	}
	return a.overDictionaries().Of(rows)
}

func (a *application) overDictionaries() *column.Translation {
	entries, fresh := 1<<31, false
	for i, v := range a.values {
		if a.args[i].constant == nil {
			entries, fresh = min(entries, v.Dict.Len()), fresh || v.Dict != a.dicts[i]
			a.dicts[i] = v.Dict
		}
	}
	if !fresh {
		return a.result
	}
	for i, dict := range a.dicts {
		if dict != nil {
			view := dict.Slice(0, entries)
			a.values[i] = &view
		}
	}
	a.result = column.Translate(*a.run(entries))
	return a.result
}

func (a *application) run(n int) *column.Vector {
	for i, arg := range a.args {
		if arg.constant == nil {
			a.values[i] = a.values[i].Flat(&a.flat[i])
			continue
		}
		if a.flat[i].Len() < n || a.flat[i].Type != arg.typ {
			a.flat[i].Take(arg.constant, make([]int32, n))
			if !arg.constant.IsNull(0) {
				a.flat[i].Nulls = nil
			}
		}
		view := a.flat[i].Slice(0, n)
		a.values[i] = &view
	}
	if a.typ.IsWord() {
		a.out.Size(a.typ, n)
	} else {
		a.out.Reset(a.typ)
	}
	return a.kernel(&a.out, a.values)
}

// cast converts, with null for a value that does not fit.
func cast(arg *node, to column.Type) *node {
	if arg.typ == to {
		return arg
	}
	caster := column.Caster{To: to, Round: true, OrNull: true}
	return apply(to, func(_ *column.Vector, args []*column.Vector) *column.Vector {
		out, _ := caster.Cast(args[0]) // OrNull leaves no error
		return out
	}, arg)
}

// castConstant converts a constant that fits, which spares a kernel the cast of each row. It leaves any other node as it is.
func castConstant(arg *node, to column.Type) *node {
	if arg.constant == nil {
		return arg
	}
	if _, err := (&column.Caster{To: to}).Cast(arg.constant); err != nil {
		return arg
	}
	return cast(arg, to)
}

// castChosen rounds a value that would change, or else makes it null, and tells lose if its row is chosen.
func castChosen(exact *column.Caster, v *column.Vector, chosen func(row int) bool, lose func(error)) *column.Vector {
	out, err := exact.Cast(v)
	if err == nil {
		return out
	}
	var rows []int32
	for row := range v.Len() {
		if chosen(row) {
			rows = append(rows, int32(row))
		}
	}
	var taken column.Vector
	taken.Take(v, rows)
	if _, err := exact.Cast(&taken); err != nil {
		lose(err)
	}
	out, _ = (&column.Caster{To: exact.To, Round: true, OrNull: true}).Cast(v) // OrNull leaves no error
	return out
}
