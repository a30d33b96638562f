package formula

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/mcbatch/mcbatch/internal/column"
)

var listOverloads = []overload{
	{"[,]", takes(anything), func(_ string, args []*node) *node { return listOf(args) }, variadic | takesNull | takesMixed | sameUnit},
	{"..", takes(int64Value, int64Value), scalar(column.Int64.List(), integerRange), 0},
	{"len", takes(list), unary(length), takesStructs},
	{"[], get", takes(list, int64Value), binaryOf(element), takesStructs},
	{"first", takes(list), unary(func(x *node) *node { return element(x, integerLiteral(0)) }), takesStructs},
	{"last", takes(list), unary(func(x *node) *node { return element(x, integerLiteral(-1)) }), takesStructs},
	{"[:]", takes(list, int64Value, int64Value), slice, takesStructs},
	{"take", takes(list, int64Value), binaryOf(take), takesStructs},
	{"reverse", takes(list), unary(reversed), takesStructs},
	{"sort", takes(list, text), func(_ string, args []*node) *node { return sortedBy(args[0], args[0], args[1:]) }, variadic},
	{"uniq, flatten, concat", takes(list, list), libraryList, variadic | sameUnit},
	{"count", takes(list), unary(func(x *node) *node { return aggregate("sum", mapList(x, mustBe(condition, "count"))) }), 0},
	{"sum", takes(list), func(name string, args []*node) *node { return aggregate(name, args[0]) }, sameUnit},
	{"min, max, mean, median", takes(anything, anything), statistic, variadic | sameUnit},
}

// maxElements bounds the elements that an expression builds or visits in one batch, beyond those that it is given.
const maxElements = 1 << 24

func listOf(elements []*node) *node {
	typ, elements, _ := unify(elements)
	if len(elements) == 0 {
		return literal(typ.List(), []any{})
	}
	var all column.Vector
	return apply(typ.List(), seesNulls, func(k *call) {
		all.Reset(typ)
		for row := range k.out.Words {
			for _, arg := range k.args {
				all.AppendValue(arg.Vector, row)
			}
			k.out.Words[row] = column.Span(all.Len()-len(k.args), all.Len())
		}
		k.out.Elems = &all
	}, elements...)
}

func integerRange(v []any) (any, error) {
	from, to := v[0].(int), v[1].(int)
	if float64(to)-float64(from) >= float64(conf.DefaultMemoryBudget) {
		return nil, fmt.Errorf("the range %d..%d has more than %d elements", from, to, conf.DefaultMemoryBudget)
	}
	if to < from {
		return []int{}, nil
	}
	return runtime.MakeRange(from, to), nil
}

func length(list *node) *node {
	return eachRow(column.Int64, func(k *call, row int) uint64 { return uint64(k.args[0].ListLen(row)) }, list)
}

// element counts from the end if the index is negative, and is null if the list has no such element.
func element(list, index *node) *node {
	var places []int32
	var taken, flat column.Vector
	return apply(list.typ.Elem(), strict, func(k *call) {
		places = column.Fill(places, -1, k.out.Len())
		for row, at := range k.args[1].Ints() {
			from, to := k.args[0].Bounds(row)
			if at < 0 {
				at += int64(to - from)
			}
			if at >= 0 && at < int64(to-from) {
				places[row] = int32(from) + int32(at)
			}
		}
		taken.Take(k.args[0].Elems, places)
		k.adopt(taken.Flat(&flat))
	}, list, index).with(list.traits)
}

func constantElements(list *node) []*node {
	elements := make([]*node, list.constant.ListLen(0))
	for i := range elements {
		elements[i] = element(list, integerLiteral(int64(i)))
	}
	return elements
}

// slice takes a text or a list, and two bounds. A negative one counts from the end.
func slice(_ string, args []*node) *node {
	return eachRow(args[0].typ, func(k *call, row int) uint64 {
		from, to := k.args[0].Bounds(row)
		place := func(bound int64) int {
			if bound < 0 {
				bound += int64(to - from)
			}
			return from + int(min(max(bound, 0), int64(to-from)))
		}
		start := place(k.args[1].Ints()[row])
		end := place(k.args[2].Ints()[row])
		return column.Span(min(start, end), end)
	}, args...).with(args[0].traits)
}

func take(list, count *node) *node {
	checked := eachRow(column.Int64, func(k *call, row int) uint64 {
		n := k.args[0].Ints()[row]
		if n < 0 {
			return k.unreadable(row, "cannot take %d elements", n)
		}
		return k.args[0].Words[row]
	}, count)
	return slice("", []*node{list, integerLiteral(0), checked})
}

// rearranged makes of each list of the first argument another. For each batch, prepare gives the function that
// turns the indexes of a row's list into those to keep.
func rearranged(prepare func(k *call) func(row int, indexes []int32) []int32, args ...*node) *node {
	var places, indexes []int32
	var elements column.Vector
	return apply(args[0].typ, strict, func(k *call) {
		arrange := prepare(k)
		places = places[:0]
		for row, span := range k.args[0].Words {
			from, to := column.Bounds(span)
			if len(places)+to-from > max(maxElements, k.args[0].Elems.Len()) {
				k.fail(row, errTooLarge)
			}
			if k.out.IsNull(row) {
				continue
			}
			start := len(places)
			indexes = column.Sequence(indexes, 0, to-from)
			for _, at := range arrange(row, indexes) {
				places = append(places, int32(from)+at)
			}
			k.out.Words[row] = column.Span(start, len(places))
		}
		elements.Take(k.args[0].Elems, places)
		k.out.Elems = &elements
	}, args...).with(args[0].traits)
}

func reversed(list *node) *node {
	return rearranged(func(*call) func(int, []int32) []int32 {
		return func(_ int, indexes []int32) []int32 {
			slices.Reverse(indexes)
			return indexes
		}
	}, list)
}

// flatElements returns the elements of an argument without a dictionary.
func (k *call) flatElements(arg int) *column.Vector {
	return k.args[arg].Elems.Flat(&k.flat[len(k.args)+arg])
}

// filtered keeps the elements for which a list of as many booleans is true.
func filtered(list, keep *node) *node {
	return rearranged(func(k *call) func(int, []int32) []int32 {
		flags := k.flatElements(1).Words
		return func(row int, indexes []int32) []int32 {
			from, _ := k.args[1].Bounds(row)
			return slices.DeleteFunc(indexes, func(at int32) bool { return flags[from+int(at)] == 0 })
		}
	}, list, keep)
}

// sortedBy sorts a list by one of as many keys. It is null if a key is.
func sortedBy(list, keys *node, options []*node) *node {
	direction := 1
	if len(options) > 0 {
		direction = map[string]int{"asc": 1, "desc": -1}[options[0].knownText()]
	}
	if direction == 0 || len(options) > 1 {
		refuse("the order to sort in must be 'asc' or 'desc'")
	}
	return rearranged(func(k *call) func(int, []int32) []int32 {
		values := k.flatElements(1)
		sign := comparator(values, values)
		if values.Type.Is(column.JSON) {
			sign = jsonComparator(values)
		}
		return func(row int, indexes []int32) []int32 {
			from, _ := k.args[1].Bounds(row)
			slices.SortStableFunc(indexes, func(a, b int32) int { return direction * sign(from+int(a), from+int(b)) })
			return indexes
		}
	}, list, nullIfAnyNull(keys))
}

// nullIfAnyNull makes a list null if one of its elements is.
func nullIfAnyNull(list *node) *node {
	return eachRow(list.typ, func(k *call, row int) uint64 {
		from, to := k.args[0].Bounds(row)
		if hasNull(k.args[0].Elems, from, to) {
			return k.setNull(row)
		}
		return k.args[0].Words[row]
	}, list)
}

func hasNull(v *column.Vector, from, to int) bool {
	return v.Nulls != nil && slices.Contains(v.Nulls[from:to], true)
}

// libraryList has the functions of the library that make a list of the elements of others.
func libraryList(name string, args []*node) *node {
	if len(args) > 1 && name != "concat" {
		return nil
	}
	typ, args, _ := unify(args)
	if typ.Kind == column.JSON {
		return jsonElements(library(jsonType)(name, args))
	}
	if name == "flatten" {
		typ.Depth = 1
	}
	return library(typ.ValueType())(name, args)
}
