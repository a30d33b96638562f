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
	// lost, if not nil, points to the losses of the last result.
	lost *[]loss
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
		return withNulls(k(out, args), args)
	}, args...)
}

func withNulls(out *column.Vector, args []*column.Vector) *column.Vector {
	for _, arg := range args {
		for i, null := range arg.Nulls {
			if null {
				out.SetNull(i)
			}
		}
	}
	return out
}

// apply makes a node of a kernel.
func apply(typ column.Type, k kernel, args ...*node) *node {
	return applyWithLosses(typ, new(losses), k, args...)
}

// applyWithLosses is apply for a kernel that changes l, which arrives with all losses of the arguments.
func applyWithLosses(typ column.Type, l *losses, k kernel, args ...*node) *node {
	l.args = make([][]loss, len(args))
	a := &application{typ: typ, kernel: k, args: args, losses: l, values: make([]*column.Vector, len(args)),
		flat: make([]column.Vector, len(args)), dicts: make([]*column.Vector, len(args))}
	if !slices.ContainsFunc(args, func(arg *node) bool { return arg.constant == nil }) {
		dict := column.New(typ)[0]
		dict.Append(a.run(1))
		if dict.AppendNull(); len(l.own) == 0 {
			return constant(dict)
		}
	}
	return &node{typ: typ, eval: a.eval, lost: &a.lost}
}

type application struct {
	typ    column.Type
	kernel kernel
	args   []*node
	// losses go by the entries of dicts, if there are any, and lost by the rows.
	losses *losses
	lost   []loss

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
		a.values[i], a.losses.args[i] = v, arg.losses()
		encoded = encoded && v.Dict != nil && len(arg.losses()) == 0 && (rows == nil || &v.Index[0] == &rows.Index[0])
		if rows == nil || v.Nulls != nil {
			rows = v
		}
	}
	if !encoded || rows == nil {
		clear(a.dicts)
		out := a.run(n)
		a.lost = append(a.lost[:0], a.losses.own...)
		return out
	}
	result := a.overDictionaries()
	if a.lost = a.lost[:0]; len(a.losses.own) > 0 {
		a.lost = column.Gather(a.lost, a.losses.own, rows.Index)
	}
	return result.Of(rows)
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
	a.losses.n = n
	a.losses.inherit(func(_, _ int) bool { return true })
	return a.kernel(&a.out, a.values)
}

// cast converts, with null for a value that does not fit.
func cast(arg *node, to column.Type) *node { return convert(arg, to, false) }

// convert is cast, which takes the rounding of an integer for a loss if it is to be exact.
func convert(arg *node, to column.Type, exact bool) *node {
	if arg.typ == to {
		return arg
	}
	caster, l := column.Caster{To: to, Round: true, OrNull: true}, new(losses)
	// A float that is no integer is most often NaN, which stands for a missing value.
	mayNull := !column.SameWords(arg.typ, to) && !arg.typ.Is(column.Float, column.Null) && to.Kind != column.Float
	mayRound := exact && arg.typ.Is(column.Int, column.Uint) && arg.typ.Bits == 64 && to.Is(column.Float)
	return applyWithLosses(to, l, func(_ *column.Vector, args []*column.Vector) *column.Vector {
		in := args[0]
		out, _ := caster.Cast(in) // OrNull leaves no error
		for i := 0; mayNull && i < len(out.Nulls); i++ {
			if out.Nulls[i] && !in.IsNull(i) {
				l.add(i, madeNull)
			}
		}
		for i := 0; mayRound && i < len(in.Words); i++ {
			if _, fits := in.AsFloat(i); !fits && !in.IsNull(i) {
				l.add(i, madeRound)
			}
		}
		return out
	}, arg)
}
