package formula

import (
	"fmt"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// statistic takes the numbers in all of its arguments, however they are nested.
func statistic(name string, args []*node) *node {
	lists := mapped(args, func(arg *node) *node {
		if arg.typ.Depth == 0 {
			arg = listOf([]*node{arg})
		}
		if arg.typ.Depth > 1 || arg.typ.Kind == column.JSON {
			return libraryList("flatten", []*node{arg})
		}
		return arg
	})
	if len(lists) == 1 {
		return aggregate(name, lists[0])
	}
	return aggregate(name, libraryList("concat", lists))
}

// aggregate makes a number of a list of numbers. It is null if an element is.
func aggregate(name string, numbers *node) *node {
	if numbers.typ.Elem().Is(column.JSON) {
		numbers = mapList(numbers, number)
	}
	elem := numbers.typ.Elem()
	switch {
	case !elem.IsNumber():
		return nil
	case name == "mean":
		total := aggregate("sum", cast(numbers, column.Float64.List()))
		return arithmetic("/", total, arithmetic("max", length(numbers), integerLiteral(1)))
	case name == "median":
		return eachSpan(column.Float64, numbers, median)
	case name == "sum" && isInteger(elem):
		return eachSpan(column.Int64, numbers, sumIntegers)
	case name == "sum":
		return eachSpan(column.Float64, numbers, sumFloats)
	case elem.Is(column.Uint):
		return eachSpan(column.Uint64, numbers, minOrMax[uint64](name))
	case isInteger(elem):
		return eachSpan(column.Int64, numbers, minOrMax[int64](name))
	}
	return eachSpan(column.Float64, numbers, minOrMax[float64](name))
}

type word interface{ int64 | uint64 | float64 }

type spanFunction[T word] func(k *call, row int, values []T) T

func eachSpan[T word](typ column.Type, numbers *node, f spanFunction[T]) *node {
	return apply(typ, strict, func(k *call) {
		elements := k.flatElements(0)
		values := unsafecast.Slice[T](elements.Words)
		results := unsafecast.Slice[T](k.out.Words)
		for row, span := range k.args[0].Words {
			from, to := column.Bounds(span)
			if hasNull(elements, from, to) {
				k.setNull(row)
			} else {
				results[row] = f(k, row, values[from:to])
			}
		}
	}, cast(numbers, typ.List()))
}

func minOrMax[T word](name string) spanFunction[T] {
	return func(k *call, row int, values []T) T {
		switch {
		case len(values) == 0:
			return T(k.setNull(row))
		case name == "min":
			return slices.Min(values)
		}
		return slices.Max(values)
	}
}

func sumFloats(_ *call, _ int, values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func sumIntegers(k *call, row int, values []int64) (total int64) {
	var approximate float64
	for _, value := range values {
		total += value
		approximate += float64(value)
	}
	if hasWrapped(total, approximate) {
		k.overflow(row, fmt.Sprint("the sum ", approximate))
	}
	return total
}

func median(_ *call, _ int, values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)-1)/2]/2 + sorted[len(sorted)/2]/2
}
