package estimate

import (
	"math"
	"slices"
	"sync"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spec"
)

// model gathers the M of the equations V = g + M V, where g is the mean of the rewards that visits saw.
// A visit whose return goes on at another key adds the discount so far to M.
// Batch TD(0) is the case in which every return is cut after one step.
// Each goroutine has its own, and joinModels joins them.
type model struct {
	visitor
	td, bootstrapped bool
	// stepwise says that episodes bring a discount for each step, in place of gamma.
	stepwise bool

	// ends says, for each state, that a step of TD from it ended an episode, or that a discount after it was too small to matter.
	ends  []bool
	links links
	// discounts has the powers of gamma, down to those too small to matter.
	discounts []float64
	// longest is the most steps of an episode, for which buffers have grown.
	longest int64
	// products has room for the discount from each step to a cut.
	products []float64
}

func newModel(s *spec.Settings) *model {
	td := s.Method == spec.TD
	return &model{visitor: newVisitor(s), td: td, bootstrapped: td, stepwise: s.StepwiseDiscounts(), discounts: []float64{1}}
}

// add takes an episode. For Monte Carlo, only the states of those that are cut take memory.
func (m *model) add(e *episode.Episode) {
	if !m.td && !e.Cut {
		return
	}
	cut := int32(-1)
	if e.Cut {
		cut = m.number(e.CutKey)
	}
	m.numberAll(e.Keys)
	column.Grow(&m.ends, len(m.seen))
	if len(e.Keys) == 0 {
		return
	}
	m.bootstrapped = true
	m.longest = max(m.longest, int64(len(e.Keys)))
	switch {
	case m.stepwise:
		m.addDiscounted(e.Discounts, cut)
	case m.td:
		m.addSteps(cut)
	default:
		m.addCutReturns(cut)
	}
	m.links.compact(len(m.ends))
}

// addSteps counts links, which is exact. solve discounts them.
func (m *model) addSteps(cut int32) {
	queued := column.Room(m.links.queued, len(m.numbers))
	from := m.numbers[0]
	for _, to := range m.numbers[1:] {
		queued = append(queued, link{from, to})
		from = to
	}
	if cut < 0 {
		m.ends[from] = true
	} else {
		queued = append(queued, link{from, cut})
	}
	m.links.queued = queued
}

func (m *model) addCutReturns(cut int32) {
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
func (m *model) addDiscounted(discounts []float64, cut int32) {
	if !m.td {
		m.products = column.Resize(m.products, len(discounts))
		product := 1.0
		for t, discount := range slices.Backward(discounts) {
			product *= discount
			m.products[t] = product
		}
		discounts = m.products
	}
	for _, t := range m.counted() {
		from := m.numbers[t]
		to := cut
		if m.td && int(t)+1 < len(m.numbers) {
			to = m.numbers[t+1]
		}
		weight := discounts[t]
		if to < 0 || math.Abs(weight) < negligible {
			m.ends[from] = true
			continue
		}
		m.links.queued = append(m.links.queued, link{from, to})
		m.links.queuedWeights = append(m.links.queuedWeights, weight)
	}
}

// size is about the most memory that the model will take, until it is solved.
func (m *model) size() int64 {
	const stateSize, linkSize, stepSize = 64, 24, 48
	l := &m.links
	links := len(l.targets) + len(l.queued) + countLinks(l.parts)/4 // a part holds only targets
	return stateSize*int64(len(m.ends)) + linkSize*int64(links) + stepSize*m.longest
}

// close ends the episodes. A short queue waits for those of the other models.
func (m *model) close() {
	l := &m.links
	if len(l.parts) > 0 || len(l.queued) >= linksPerState*len(m.ends) {
		l.sum(len(m.ends))
	}
}

// join adds another closed model, and frees it.
func (m *model) join(other *model) {
	m.bootstrapped = m.bootstrapped || other.bootstrapped
	m.numberAll(other.keys.Keys)
	column.Grow(&m.ends, len(m.seen))
	for n, own := range m.numbers {
		m.ends[own] = m.ends[own] || other.ends[n]
	}
	m.links.join(len(m.ends), &other.links, m.numbers)
	*other = model{}
}

// joinModels joins closed models in pairs, and uses them up.
func joinModels(models []*model) *model {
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
