package estimate

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// Model gathers the M of the equations V = g + M V, where g is the mean of the rewards that visits saw.
// A visit whose return goes on at another key adds the discount so far to M.
// Batch TD(0) is the case in which every return is cut after one step.
// Each goroutine has its own, and joinModels joins them.
type Model struct {
	visitor
	td, bootstrapped bool
	// stepwise says that episodes bring a discount for each step, in place of gamma.
	stepwise bool

	// ends says, for each key, that some visit's return was seen to its end.
	ends  []bool
	links links
	// discounts has the powers of gamma, down to those too small to matter.
	discounts []float64
	// products has room for the discount from each step to a cut.
	products []float64
}

func newModel(s *spec.Settings) *Model {
	td := s.Method == spec.TD
	return &Model{visitor: newVisitor(s), td: td, bootstrapped: td, stepwise: s.StepwiseDiscounts(), discounts: []float64{1}}
}

// Add takes an episode.
func (m *Model) Add(e *episode.Episode) {
	cut := int32(-1)
	if e.Cut {
		cut = m.number(e.CutKey)
	}
	m.numberAll(e.Keys)
	column.Grow(&m.ends, len(m.seen))
	switch {
	case len(e.Keys) == 0:
	case m.stepwise && (m.td || e.Cut):
		m.addDiscounted(e.Discounts, cut)
		m.bootstrapped = true
	case m.td:
		m.addSteps(cut)
	case e.Cut:
		m.addCutReturns(cut)
		m.bootstrapped = true
	default:
		for _, state := range m.numbers {
			m.ends[state] = true
		}
	}
	m.links.tidy(len(m.ends))
}

// addSteps counts links, which is exact. solve discounts them.
func (m *Model) addSteps(cut int32) {
	queued := column.Room(m.links.queued, len(m.numbers))
	from := m.numbers[0]
	for _, to := range m.numbers[1:] {
		queued, from = append(queued, link{from, to}), to
	}
	if cut < 0 {
		m.ends[from] = true
	} else {
		queued = append(queued, link{from, cut})
	}
	m.links.queued = queued
}

func (m *Model) addCutReturns(cut int32) {
	steps := len(m.numbers)
	for n := len(m.discounts); n <= steps && m.discounts[n-1]*m.gamma > negligible; n++ {
		m.discounts = append(m.discounts, m.discounts[n-1]*m.gamma)
	}
	l, numbers, discounts := &m.links, m.numbers, m.discounts
	queued := column.Room(l.queued, steps)
	weights := column.Room(l.queuedWeights, steps)
	for _, t := range m.counted() {
		if left := steps - int(t); left < len(discounts) {
			queued = append(queued, link{numbers[t], cut})
			weights = append(weights, discounts[left])
		}
	}
	l.queued, l.queuedWeights = queued, weights
}

// addDiscounted links each visit to the next step for TD, or else to the cut, with the product of the discounts between.
func (m *Model) addDiscounted(discounts []float64, cut int32) {
	for t, next := len(discounts)-1, 1.0; t >= 0 && !m.td; t-- {
		next *= discounts[t]
		column.Grow(&m.products, len(discounts))[t] = next
	}
	for _, t := range m.counted() {
		from, to, weight := m.numbers[t], cut, discounts[t]
		if !m.td {
			weight = m.products[t]
		} else if int(t)+1 < len(m.numbers) {
			to = m.numbers[t+1]
		}
		if to < 0 || math.Abs(weight) < negligible {
			m.ends[from] = true
			continue
		}
		m.links.queued = append(m.links.queued, link{from, to})
		m.links.queuedWeights = append(m.links.queuedWeights, weight)
	}
}

// size is about the most memory that the model will take, until it is solved.
func (m *Model) size() int64 {
	const stateSize, linkSize = 64, 24
	l := &m.links
	links := len(l.targets) + len(l.queued) + countLinks(l.parts)/4 // a part holds only targets
	return stateSize*int64(len(m.ends)) + linkSize*int64(links)
}

// Close ends the episodes. A short queue waits for those of the other models.
func (m *Model) Close() {
	if l := &m.links; len(l.parts) > 0 || len(l.queued) >= linksPerState*len(m.ends) {
		l.sum(len(m.ends))
	}
}

// join adds another closed model, and frees it.
func (m *Model) join(other *Model) {
	m.bootstrapped = m.bootstrapped || other.bootstrapped
	m.numberAll(other.keys.Keys)
	column.Grow(&m.ends, len(m.seen))
	for n, own := range m.numbers {
		m.ends[own] = m.ends[own] || other.ends[n]
	}
	m.links.join(len(m.ends), &other.links, m.numbers)
	*other = Model{}
}

// Solution is the values that a model implies.
type Solution struct {
	Values
	// Bootstrapped says that values may rest on others, as they always may in TD.
	Bootstrapped bool
	// Unvisited counts the keys at which returns were cut and that have no visit. Their value is taken for zero.
	Unvisited int
}

// endlessError says that a key leads only to keys from which no episode was seen to end.
type endlessError struct{ code uint64 }

func (*endlessError) Error() string { return "the values have no solution" }

// meanScanner gives use keys, their numbers of visits, and their means of the rewards that those saw.
type meanScanner func(use func(codes []uint64, visits []int64, means []float64)) error

// joinModels joins closed models in pairs, and uses them up.
func joinModels(models []*Model) *Model {
	for ; len(models) > 1; models = models[:(len(models)+1)/2] {
		var pairs sync.WaitGroup
		for i := range len(models) / 2 {
			pairs.Go(func() { models[i].join(models[len(models)-1-i]) })
		}
		pairs.Wait()
	}
	whole := models[0]
	whole.links.sum(len(whole.ends))
	return whole
}

// solve solves a joined model, and uses it up.
func (m *Model) solve(ctx context.Context, means meanScanner, workers int) (*Solution, error) {
	step := 1.0
	if m.td && !m.stepwise {
		step = m.gamma
	}
	states := len(m.ends)
	solution := &Solution{Bootstrapped: m.bootstrapped, Unvisited: states}
	gains, scales := vector(states), vector(states)
	err := means(func(codes []uint64, visits []int64, means []float64) {
		m.numberAll(codes)
		for i, state := range m.numbers {
			gains[state] = means[i]
			scales[state] = step / float64(visits[i])
		}
		solution.Unvisited -= len(codes)
	})
	if err != nil {
		return nil, err
	}
	for state, scale := range scales {
		_, weights := m.links.row(state)
		floats.Scale(scale, weights)
		// Nothing follows a state that has no visit, or any state of TD at gamma 0.
		m.ends[state] = m.ends[state] || scale == 0
	}
	system, endless := newSystem(m.links.matrix, m.ends, workers)
	if endless >= 0 && m.gamma == 1 {
		return nil, &endlessError{m.keys.Keys[endless]}
	}
	solution.keys = m.keys
	solution.values, err = system.solve(ctx, gains)
	return solution, err
}
