package estimate

import (
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// visitor numbers the keys of episodes, and finds the visits that count.
type visitor struct {
	gamma      float64
	everyVisit bool

	keys index.Words
	// seen holds, for each key, the number of the last episode that visited it.
	seen    []int64
	episode int64

	// numbers has an entry for each step of the current episode.
	numbers, steps []int32
}

func newVisitor(s *spec.Settings) visitor {
	return visitor{gamma: *s.Gamma, everyVisit: s.Visit == spec.EveryVisit}
}

func (v *visitor) number(code uint64) int32 {
	n := v.keys.Add(code)
	column.Grow(&v.seen, len(v.keys.Keys))
	return n
}

func (v *visitor) numberAll(codes []uint64) {
	v.numbers = v.keys.AddAll(v.numbers, codes)
	column.Grow(&v.seen, len(v.keys.Keys))
}

// counted returns the steps that count, of the episode that was numbered last.
func (v *visitor) counted() []int32 {
	v.episode++
	v.steps = column.Resize(v.steps, len(v.numbers))
	n := uint64(0)
	every := column.Bit(v.everyVisit)
	steps := v.steps
	seen := v.seen
	episode := v.episode
	for t, key := range v.numbers {
		steps[n] = int32(t)
		n += column.Bit(seen[key] != episode) | every
		seen[key] = episode
	}
	return steps[:n]
}
