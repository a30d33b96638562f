package estimate

import (
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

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

// compact sorts the queue, and sums the sorted parts. Each waits until its new links outweigh the rows or old links that it must go over.
func (l *links) compact(states int) {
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
		row := next.targets[end:]
		theirs := rowOf(state)
		n := copy(row, targets)
		for i := range parts {
			targets, weights = parts[i].row(theirs)
			n = addToRow(sums, row, n, targets, weights)
		}
		weights = next.weights[end:][:n]
		for i, to := range row[:n] {
			weights[i] = sums[to]
			sums[to] = 0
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
		weight := 1.0
		sum := sums[to]
		if i < len(weights) {
			weight = weights[i]
		}
		row[n] = to
		sums[to] = sum + weight
		n += int(column.Bit(math.Float64bits(sum) == 0))
	}
	return n
}
