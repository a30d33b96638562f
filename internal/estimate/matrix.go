package estimate

import (
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// matrix is sparse, by rows.
type matrix struct {
	// starts has an entry for each row, and one more.
	starts  []int
	targets []int32
	// weights is empty if each is one.
	weights []float64
}

func (m *matrix) row(state int) (targets []int32, weights []float64) {
	if state+1 >= len(m.starts) {
		return nil, nil
	}
	from, to := m.starts[state], m.starts[state+1]
	if len(m.weights) > 0 {
		weights = m.weights[from:to]
	}
	return m.targets[from:to], weights
}

// renumbered returns m with each state's place in order as its number.
func (m *matrix) renumbered(order []int32) matrix {
	out := matrix{column.Resize[int](nil, len(order)+1), column.Resize[int32](nil, len(m.targets)), column.Resize[float64](nil, len(m.weights))}
	places := column.Resize[int32](nil, len(order))
	for i, state := range order {
		places[state] = int32(i)
		out.starts[i+1] = out.starts[i] + m.starts[state+1] - m.starts[state]
	}
	for state, place := range places {
		targets, weights := m.row(state)
		copy(out.targets[out.starts[place]:], targets)
		copy(out.weights[out.starts[place]:], weights)
	}
	column.Gather(out.targets, places, out.targets)
	return out
}

// link leads from one state to another.
type link struct{ from, to int32 }

// set makes m the matrix of the links, by counting. A target may come more than once in a row.
func (m *matrix) set(states int, links []link, weights []float64) {
	starts := column.Fill(m.starts, 0, states+2)
	for _, l := range links {
		starts[l.from+2]++
	}
	for state := range states {
		starts[state+2] += starts[state+1]
	}
	targets := column.Resize(m.targets, len(links))
	sorted := column.Resize(m.weights, len(weights))
	for i, l := range links {
		at := starts[l.from+1]
		starts[l.from+1], targets[at] = at+1, l.to
		if i < len(weights) {
			sorted[at] = weights[i]
		}
	}
	*m = matrix{starts[:states+1], targets, sorted}
}

// links adds up weighted links in a matrix. It sorts them by row, as many at a time as
// fit in the cache, because looking each one up among millions would miss it every time.
type links struct {
	matrix
	queued []link
	// queuedWeights is empty if each is one. None may be zero.
	queuedWeights []float64
	// parts holds the queues that have been sorted.
	parts []matrix

	spare matrix
	// sums has the current row by target, and is otherwise zero.
	sums []float64
}

// With fewer links than this for each state, going over the rows costs more than summing saves.
const linksPerState = 8

// tidy waits with each step until that has more links to deal with than it has rows or earlier links to go over.
func (l *links) tidy(states int) {
	if len(l.queued) < max(linksPerState*states, 1<<18) {
		return
	}
	l.sortQueue(states)
	if countLinks(l.parts) > 4*len(l.targets) {
		l.sumParts(states)
	}
}

func (l *links) sortQueue(states int) {
	l.parts = slices.Grow(l.parts, 1)[:len(l.parts)+1]
	l.parts[len(l.parts)-1].set(states, l.queued, l.queuedWeights)
	l.queued = l.queued[:0]
	l.queuedWeights = l.queuedWeights[:0]
}

func (l *links) sumParts(states int) {
	l.add(states, l.parts, func(state int) int { return state })
	l.parts = l.parts[:0]
}

// sum leaves all links in the matrix, and frees the rest.
func (l *links) sum(states int) {
	if len(l.queued)+len(l.parts) > 0 || len(l.starts) <= states {
		l.sortQueue(states)
		l.sumParts(states)
	}
	*l = links{matrix: l.matrix}
}

// join adds other's links, and uses them up. numbers has l's number for each of other's states.
func (l *links) join(states int, other *links, numbers []int32) {
	ends := unsafecast.Slice[int32](other.queued)
	column.Gather(ends, numbers, ends)
	l.queued = append(column.Room(l.queued, len(other.queued)), other.queued...)
	l.queuedWeights = append(column.Room(l.queuedWeights, len(other.queuedWeights)), other.queuedWeights...)
	if len(other.targets) == 0 {
		return
	}
	theirs := column.Fill(nil, len(numbers), states)
	for n, own := range numbers {
		theirs[own] = n
	}
	column.Gather(other.targets, numbers, other.targets)
	l.add(states, []matrix{other.matrix}, func(state int) int { return theirs[state] })
	l.spare = matrix{}
}

func countLinks(parts []matrix) (n int) {
	for i := range parts {
		n += len(parts[i].targets)
	}
	return n
}

// add adds matrices. Their rows are numbered as rowOf says.
func (l *links) add(states int, parts []matrix, rowOf func(state int) int) {
	most := len(l.targets) + countLinks(parts)
	sums := column.Grow(&l.sums, states)
	next := matrix{column.Resize(l.spare.starts, states+1), column.Resize(l.spare.targets, most), column.Resize(l.spare.weights, most)}
	end := 0
	for state := range states {
		next.starts[state] = end
		targets, weights := l.row(state)
		for i, to := range targets {
			sums[to] += weights[i] // a target is listed twice if its weights have cancelled out
		}
		row, theirs := next.targets[end:], rowOf(state)
		n := copy(row, targets)
		for i := range parts {
			targets, weights = parts[i].row(theirs)
			n = addToRow(sums, row, n, targets, weights)
		}
		weights = next.weights[end:][:n]
		for i, to := range row[:n] {
			weights[i], sums[to] = sums[to], 0
		}
		end += n
	}
	next.starts[states] = end
	next.targets = next.targets[:end]
	next.weights = next.weights[:end]
	l.matrix, l.spare = next, l.matrix
}

// addToRow lists each new target after the n in row, and returns how many there are then. It has no branch for that, as it could not be predicted.
func addToRow(sums []float64, row []int32, n int, targets []int32, weights []float64) int {
	for i, to := range targets {
		weight, sum := 1.0, sums[to]
		if i < len(weights) {
			weight = weights[i]
		}
		row[n], sums[to] = to, sum+weight
		n += int(column.Bit(math.Float64bits(sum) == 0))
	}
	return n
}
