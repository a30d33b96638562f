package formula

import (
	"fmt"
	"iter"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
)

var episodeOverloads = []overload{
	{"lag, lead", takes(anything, integer), shiftedSteps, optional | takesNull | sameUnit},
	{"step_index", nil, stepCounter(0, 0, 1), 0},
	{"steps_left", nil, stepCounter(-1, 1, -1), 0},
	{"episode_length", nil, stepCounter(0, 1, 0), 0},
	{"running_sum", takes(number), unary(runningSum), takesNull | sameUnit},
	{"episode_sum", takes(number), unary(func(x *node) *node { return atLastStep("episode_sum", runningSum(x)) }), takesNull | sameUnit},
	{"ever", takes(condition), unary(ever), takesNull},
	{"episode_any", takes(condition), unary(func(x *node) *node { return atLastStep("episode_any", ever(x)) }), takesNull},
	{"episode_first, episode_last", takes(anything), firstOrLast, takesNull | sameUnit},
	{"episode_min, episode_max", takes(anything), episodeExtreme, takesNull | sameUnit},
	{"path", takes(anything, integer), path, optional | takesNull | sameUnit},
	{"path_id", takes(anything), unary(pathID), takesNull},
}

// episodes yields the first row of each episode of a batch, and the row after its last.
func (b *batch) episodes() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for _, end := range b.ends {
			if int(end) > start && !yield(start, int(end)) {
				return
			}
			start = int(end)
		}
	}
}

// overEpisodes makes a node that needs whole episodes.
func overEpisodes(name string, typ column.Type, run func(args []*node, b *batch) Result, args ...*node) *node {
	if deepestScope(args...) != nil {
		refuse("%s() sees the steps of an episode, and cannot take the # of a predicate", name)
	}
	n := &node{typ: typ, run: run, args: args, dependencies: dependenciesOf(args)}
	n.episodeFunction = name
	return n
}

// stepsOf gives in each row the value of x at another, and keeps its dictionary.
// For each batch, prepare gives the function that sets that row, or -1 for a null, for each step of an episode.
func stepsOf(name string, x *node, prepare func(values Result) func(places []int32, start int)) *node {
	var places []int32
	var taken column.Vector
	return overEpisodes(name, x.typ, func(args []*node, b *batch) Result {
		values := args[0].eval(b)
		locate := prepare(values)
		places = column.Resize(places, b.n)
		for start, end := range b.episodes() {
			locate(places[start:end], start)
		}
		return values.take(&taken, places)
	}, x)
}

// oneStepOf is stepsOf where all steps of an episode take the same row.
func oneStepOf(name string, x *node, prepare func(values Result) func(start, end int) int) *node {
	return stepsOf(name, x, func(values Result) func([]int32, int) {
		pick := prepare(values)
		return func(places []int32, start int) {
			column.Fill(places, int32(pick(start, start+len(places))), len(places))
		}
	})
}

// stepCount returns the optional second argument of a function.
func stepCount(name string, args []*node, absent, least int64) int {
	if len(args) == 1 {
		return int(absent)
	}
	if !args[1].isKnown(column.Int) || args[1].constant.Ints()[0] < least {
		refuse("the number of steps in %s() must be a constant, and at least %d", name, least)
	}
	return int(min(args[1].constant.Ints()[0], math.MaxInt32))
}

func shiftedSteps(name string, args []*node) *node {
	offset := stepCount(name, args, 1, 0)
	if name == "lag" {
		offset = -offset
	}
	return stepsOf(name, args[0], func(Result) func([]int32, int) {
		return func(places []int32, start int) {
			for step := range places {
				places[step] = int32(start + step + offset)
				if uint(step+offset) >= uint(len(places)) {
					places[step] = -1
				}
			}
		}
	})
}

func atLastStep(name string, x *node) *node {
	return oneStepOf(name, x, func(Result) func(int, int) int { return func(_, end int) int { return end - 1 } })
}

// firstOrLast skips nulls, but not failures.
func firstOrLast(name string, args []*node) *node {
	return oneStepOf(name, args[0], func(values Result) func(int, int) int {
		return func(start, end int) int {
			for step := range end - start {
				row := start + step
				if name == "episode_last" {
					row = end - 1 - step
				}
				if !values.IsNull(row) || values.failure(row) != nil {
					return row
				}
			}
			return -1
		}
	})
}

// episodeExtreme gives NaN if there is one, as min and max do.
func episodeExtreme(name string, args []*node) *node {
	x := args[0]
	if x.typ.Is(column.JSON) {
		x = number(x)
	}
	better := map[string]int{"episode_min": -1, "episode_max": 1}[name]
	var scratch column.Vector
	return oneStepOf(name, x, func(values Result) func(int, int) int {
		flat := values.Flat(&scratch)
		sign := comparator(flat, flat)
		return func(start, end int) int {
			failed := worstFailure(values, start, end)
			if failed >= 0 {
				return failed
			}
			best := -1
			for row := start; row < end; row++ {
				if flat.Type.Is(column.Float) && math.IsNaN(flat.Floats()[row]) {
					return row
				}
				if !flat.IsNull(row) && (best < 0 || sign(row, best) == better) {
					best = row
				}
			}
			return best
		}
	})
}

// worstFailure returns the row of the first overflow, or else of the first failure, or else -1.
func worstFailure(values Result, start, end int) int {
	worst := -1
	for row := start; row < end && values.Failures != nil; row++ {
		failure := values.Failures[row]
		if failure != nil && failure.Overflow {
			return row
		}
		if failure != nil && worst < 0 {
			worst = row
		}
	}
	return worst
}

// eachEpisode makes a node of a kernel that sets the words of one episode at a time. Nulls and failures are left to it.
// The span of a list is of the values of the first argument.
func eachEpisode(name string, typ column.Type, run func(k *call, start, end int), args ...*node) *node {
	k := newCall(typ, seesFailures, len(args), func(k *call) {
		if typ.Depth > 0 {
			k.out.Elems = k.args[0].Vector
		}
		for start, end := range k.batch.episodes() {
			run(k, start, end)
		}
	})
	return overEpisodes(name, typ, k.evalRows, args...)
}

// propagateFailures makes each step fail from the first whose argument does, up to the given distance after it.
func (k *call) propagateFailures(start, end, distance int) {
	if k.args[0].Failures == nil {
		return
	}
	// An overflow is tracked apart, as it may outlast or be outlasted by another failure.
	latest := map[bool]int{}
	for row := start; row < end; row++ {
		failure := k.args[0].Failures[row]
		if failure != nil {
			latest[failure.Overflow] = row
		}
		for _, at := range latest {
			if row-at <= distance {
				k.fail(row, k.args[0].Failures[at])
			}
		}
	}
}

// stepCounter builds a function whose value is offset + perLength*length + perStep*index.
func stepCounter(offset, perLength, perStep int) builder {
	return func(name string, _ []*node) *node {
		return eachEpisode(name, column.Int64, func(k *call, start, end int) {
			first := offset + perLength*(end-start)
			for step := range end - start {
				k.out.Words[start+step] = uint64(first + perStep*step)
			}
		})
	}
}

// runningSum skips nulls, whose words are zero.
func runningSum(x *node) *node {
	if !isInteger(x.typ) {
		return eachEpisode("running_sum", column.Float64, func(k *call, start, end int) {
			totals := k.out.Floats()[start:end]
			total := 0.0
			for step, value := range k.args[0].Floats()[start:end] {
				total += value
				totals[step] = total
			}
			k.propagateFailures(start, end, math.MaxInt)
		}, cast(x, column.Float64))
	}
	return eachEpisode("running_sum", column.Int64, func(k *call, start, end int) {
		var total int64
		var overflow *Failure
		for step, value := range k.args[0].Ints()[start:end] {
			next := total + value
			if (next^total)&(next^value) < 0 && overflow == nil {
				overflow = overflowOf(fmt.Sprintf("%d + %d", total, value), column.Int64)
			}
			total = next
			k.out.Words[start+step] = uint64(total)
			k.fail(start+step, overflow)
		}
		k.propagateFailures(start, end, math.MaxInt)
	}, cast(x, column.Int64))
}

// ever takes a null for false. As in "or", a true wins over a failure.
func ever(x *node) *node {
	return eachEpisode("ever", column.Boolean, func(k *call, start, end int) {
		var held uint64
		undecided := start
		for row := start; row < end; row++ {
			held |= k.args[0].Words[row]
			k.out.Words[row] = held
			undecided += int(held ^ 1)
		}
		k.propagateFailures(start, undecided, math.MaxInt)
	}, x)
}

// path copies nothing: its lists are spans of the values, and overlap.
func path(name string, args []*node) *node {
	most := stepCount(name, args, math.MaxInt32, 1)
	x := args[0]
	return eachEpisode(name, x.typ.List(), func(k *call, start, end int) {
		for row := start; row < end; row++ {
			k.out.Words[row] = column.Span(max(start, row+1-most), row+1)
		}
		k.propagateFailures(start, end, most-1)
	}, x)
}

// pathID chains digests: that of a step is of the one before and the step's value.
func pathID(x *node) *node {
	const size = 16
	var data, chained []byte
	return eachEpisode("path_id", column.Type{Kind: column.UUID}, func(k *call, start, end int) {
		data = column.Resize(data, size*k.out.Len())
		k.out.Data = data
		var digest [size]byte
		for row := start; row < end; row++ {
			chained = appendDelimited(append(chained[:0], digest[:]...), k.args[0].Vector, row)
			digest = xxh3.Hash128(chained).Bytes()
			copy(data[size*row:], digest[:])
			k.out.Words[row] = column.Span(size*row, size*row+size)
		}
		k.propagateFailures(start, end, math.MaxInt)
	}, canonical(x))
}
