// Package estimate holds the estimators that are not a plain mean of returns:
// a constant step size, values that rest on other values, and off-policy evaluation.
package estimate

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/reducer"
)

// visitor numbers the keys of episodes, and finds the visits that count.
type visitor struct {
	gamma      float64
	everyVisit bool

	keys index.Words
	// seen holds, for each key, the number of the last episode that visited it.
	seen    []int64
	episode int64

	// These describe the current episode: for each step, and then the steps that count.
	numbers []int32
	returns []float64
	counted []int32
}

func (v *visitor) number(code uint64) int32 {
	n := v.keys.Add(code)
	if int(n) == len(v.seen) {
		v.seen = append(v.seen, 0)
	}
	return n
}

func (v *visitor) numberAll(codes []uint64) {
	v.numbers = v.keys.AddAll(v.numbers, codes)
	v.seen = append(v.seen, make([]int64, len(v.keys.Keys)-len(v.seen))...)
}

func (v *visitor) visit(codes []uint64, rewards []float64) {
	v.episode++
	v.returns, v.counted = reducer.Returns(v.returns, rewards, v.gamma), column.Resize(v.counted, len(codes))
	v.numberAll(codes)
	n, every := uint64(0), column.Bit(v.everyVisit)
	for t, key := range v.numbers {
		v.counted[n] = int32(t)
		n += column.Bit(v.seen[key] != v.episode) | every
		v.seen[key] = v.episode
	}
	v.counted = v.counted[:n]
}

// Values holds an estimate for each key.
type Values struct {
	keys   index.Words
	values []float64
	// Initial is the value of a key that has none.
	Initial float64
}

// At returns the place of a key's value, which is valid until the next call.
func (v *Values) At(code uint64) *float64 {
	n := int(v.keys.Add(code))
	if n == len(v.values) {
		v.values = append(v.values, v.Initial)
	}
	return &v.values[n]
}
