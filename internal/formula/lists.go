package formula

import (
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// picker takes one element from each list.
type picker struct {
	places      []int32
	taken, flat column.Vector
}

func (p *picker) pick(lists *column.Vector) *column.Vector {
	p.taken.Take(lists.Elems, p.places)
	return p.taken.Flat(&p.flat)
}

// element indexes a list, from its end if the index is negative.
func element(list, index *node) *node {
	var p picker
	return apply(list.typ.Elem(), func(_ *column.Vector, args []*column.Vector) *column.Vector {
		p.places = column.Fill(p.places, -1, args[0].Len())
		for i, at := range args[1].Ints() {
			from, to := column.Bounds(args[0].Words[i])
			if at < 0 {
				at += int64(to - from)
			}
			if at >= 0 && at < int64(to-from) && !args[1].IsNull(i) {
				p.places[i] = int32(from) + int32(at)
			}
		}
		return p.pick(args[0])
	}, list, index)
}

// lookup finds the value under a key in a map, which is a list of keys and a list of values.
func lookup(keys, values *node, key string) *node {
	var p picker
	return apply(values.typ.Elem(), func(_ *column.Vector, args []*column.Vector) *column.Vector {
		p.places = column.Fill(p.places, -1, args[0].Len())
		for i, span := range args[0].Words {
			place, end := column.Bounds(args[1].Words[i])
			for at, to := column.Bounds(span); at < to && place < end; at, place = at+1, place+1 {
				if names, j := args[0].Elems.At(at); string(names.Bytes(j)) == key {
					p.places[i] = int32(place)
				}
			}
		}
		return p.pick(args[1])
	}, keys, values)
}

// eachElement applies to the elements of a list the node that build makes.
func eachElement(list *node, build func(elem *node) (*node, error)) (*node, error) {
	inner, err := build(&node{typ: list.typ.Elem(), eval: func(_ int, elems []*column.Vector) *column.Vector { return elems[0] }})
	if err != nil {
		return nil, err
	}
	var out column.Vector
	return apply(inner.typ.List(), func(_ *column.Vector, args []*column.Vector) *column.Vector {
		elems := args[0].Elems
		out = column.Vector{Type: inner.typ.List(), Words: args[0].Words, Nulls: args[0].Nulls, Elems: inner.eval(elems.Len(), []*column.Vector{elems})}
		return &out
	}, list), nil
}

// onList has the operations that make a number of a flat list.
func onList(name string, list *node) *node {
	elem := list.typ.Elem()
	switch {
	case name == "len":
		return eachRow(column.Int64, func(v []*column.Vector, i int) uint64 {
			from, to := column.Bounds(v[0].Words[i])
			return uint64(to - from)
		}, list)
	case !elem.Is(column.Int, column.Float):
	case name == "mean":
		return binary("/", onList("sum", cast(list, column.Float64.List())), binary("max", onList("len", list), literal(column.Int64, 1)))
	case elem.Is(column.Int):
		return reduceNumbers[int64](name, column.Int64, list)
	default:
		return reduceNumbers[float64](name, column.Float64, list)
	}
	return nil
}

func reduceNumbers[T int64 | float64](name string, typ column.Type, list *node) *node {
	if name == "sum" {
		return reduce(typ, list, sum[T])
	}
	pick := map[string]func([]T) T{"min": slices.Min[[]T], "max": slices.Max[[]T]}[name]
	if pick == nil {
		return nil
	}
	return reduce(typ, list, func(elems []T) (T, bool) {
		if len(elems) == 0 {
			return 0, false
		}
		return pick(elems), true
	})
}

func sum[T int64 | float64](elems []T) (total T, fits bool) {
	var exact float64
	for _, elem := range elems {
		total, exact = total+elem, exact+float64(elem)
	}
	return total, !wrapped(float64(total), exact)
}

// reduce gives null for a list that holds one, and where f reports false.
func reduce[T int64 | float64](typ column.Type, list *node, f func(elems []T) (T, bool)) *node {
	var flat column.Vector
	return strict(typ, func(out *column.Vector, args []*column.Vector) *column.Vector {
		elems := args[0].Elems.Flat(&flat)
		values, results := unsafecast.Slice[T](elems.Words), unsafecast.Slice[T](out.Words)
		for row, span := range args[0].Words {
			from, to := column.Bounds(span)
			result, ok := f(values[from:to])
			if results[row] = result; !ok || elems.Nulls != nil && slices.Contains(elems.Nulls[from:to], true) {
				out.SetNull(row)
			}
		}
		return out
	}, list)
}
