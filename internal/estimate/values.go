package estimate

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
)

// Values holds an estimate for each key. It takes keys many at a time, so that their cache misses overlap.
type Values struct {
	keys   index.Words
	values []float64
	// Initial is the value of a key that has none.
	Initial float64

	numbers []int32
}

// places returns where the values of keys lie. It is valid until the next call.
func (v *Values) places(codes []uint64) []int32 {
	v.numbers = v.keys.AddAll(v.numbers, codes)
	for len(v.values) < len(v.keys.Keys) {
		v.values = append(column.Room(v.values, 1), v.Initial)
	}
	return v.numbers
}

// Get sets dst to the value of each key.
func (v *Values) Get(dst []float64, codes []uint64) {
	places := v.places(codes)
	column.Gather(dst, v.values, places)
}
