package formula

import (
	"fmt"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// positiveConstant returns a constant number above zero, or refuses.
func positiveConstant(x *node, what string) float64 {
	if !x.isKnown(column.Int, column.Float) {
		refuse("%s must be a constant number", what)
	}
	value := cast(x, column.Float64).constant.Floats()[0]
	if !(value > 0) || math.IsInf(value, 0) {
		refuse("%s must be above zero", what)
	}
	return value
}

func bin(x, width *node) *node {
	size := positiveConstant(width, "the width of a bin")
	if x.typ.Depth > 0 {
		return mapList(x, func(element *node) *node { return bin(element, width) })
	}
	value := number(x)
	if value == nil {
		refuse("bin takes numbers, not %v", x.typ)
	}
	if !isInteger(value.typ) || !isInteger(width.typ) {
		return eachFloat(value, lowerEdge(size, value.typ.Bits == 32))
	}
	step := width.constant.Ints()[0]
	return apply(column.Int64, strict, func(k *call) {
		edges := k.out.Ints()
		for i, n := range k.args[0].Ints() {
			edges[i] = floorDivide(n, step) * step
			if edges[i] > n {
				k.overflow(i, fmt.Sprint("the bin of ", n))
			}
		}
	}, cast(value, column.Int64))
}

// lowerEdge takes a width for the decimal that it prints as, so that 0.3 lies in the bin 0.3 of width 0.1, and not in 0.2.
func lowerEdge(width float64, isFloat32 bool) func(float64) float64 {
	// The width is units/scale, where scale is a power of ten.
	units := width
	scale := 1.0
	for power := 1.0; power <= 1e15; power *= 10 {
		whole := math.Round(width * power)
		if whole/power == width {
			units = whole
			scale = power
			break
		}
	}
	return func(f float64) float64 {
		bin := math.RoundToEven(f / width)
		edge := bin * units / scale
		if float64(float32(edge)) == f && edge > f && (isFloat32 || widenedFloat32(edge) == f) {
			edge = f
		}
		return (bin - float64(column.Bit(edge > f))) * units / scale
	}
}
