package estimate

import (
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/reducer"
)

// Model gathers the equations V = g + M V. A visit adds the rewards that were
// seen to g, and, if its return goes on at another key, the discount so far to M.
// Batch TD(0) is the case in which every return is cut after one step.
// Each goroutine has its own, and Solve joins them.
type Model struct {
	visitor
	td bool

	states []modelState
	// links numbers pairs of keys, and weights holds each pair's sum of discounts.
	links   index.Words
	weights []float64

	queued        []uint64
	queuedWeights []float64
	places        []int32
}

type modelState struct {
	// gains + residue is the sum of the rewards seen; residue keeps what rounding took.
	visits, gains, residue float64
	// ends says that some visit's return was seen to its end.
	ends bool
}

func (s *modelState) add(visits, gain float64) {
	sum, lost := reducer.TwoSum(s.gains, gain)
	s.visits, s.gains, s.residue = s.visits+visits, sum, s.residue+lost
}

// NewModel returns a model for batch TD(0), or else for Monte Carlo with episodes cut short.
func NewModel(td bool, gamma float64, everyVisit bool) *Model {
	return &Model{visitor: visitor{gamma: gamma, everyVisit: everyVisit}, td: td}
}

// Add takes an episode.
func (m *Model) Add(e *episode.Episode) {
	cut := int32(-1)
	if e.Cut {
		cut = m.number(e.CutKey)
	}
	if m.td {
		m.addSteps(e, cut)
	} else {
		m.addReturns(e, cut)
	}
	if len(m.queued) >= 512 {
		m.addQueued()
	}
}

func (m *Model) addSteps(e *episode.Episode, next int32) {
	m.numberAll(e.Keys)
	m.grow()
	for t, state := range slices.Backward(m.numbers) {
		m.states[state].add(1, e.Rewards[t])
		m.link(state, next, 1)
		next = state
	}
}

func (m *Model) addReturns(e *episode.Episode, cut int32) {
	m.visit(e.Keys, e.Rewards)
	m.grow()
	discount, at := 1.0, int32(len(e.Keys))
	for _, t := range slices.Backward(m.counted) {
		for ; at > t; at-- {
			discount *= m.gamma
		}
		m.states[m.numbers[t]].add(1, m.returns[t])
		m.link(m.numbers[t], cut, discount)
	}
}

func (m *Model) grow() { m.states = append(m.states, make([]modelState, len(m.seen)-len(m.states))...) }

// link says where a visit's return goes on, or that it ends if to is -1. Links are queued, as looking many up at once is faster.
func (m *Model) link(from, to int32, weight float64) {
	if to < 0 {
		m.states[from].ends = true
		return
	}
	m.queued, m.queuedWeights = append(m.queued, uint64(from)<<32|uint64(to)), append(m.queuedWeights, weight)
}

func (m *Model) addQueued() {
	m.places = m.links.AddAll(m.places, m.queued)
	m.weights = column.Room(m.weights, len(m.queued))[:len(m.links.Keys)]
	for i, n := range m.places {
		m.weights[n] += m.queuedWeights[i]
	}
	m.queued, m.queuedWeights = m.queued[:0], m.queuedWeights[:0]
}

// Solution is the values that a model implies.
type Solution struct {
	Values
	// Bootstrapped says that some value rests on another.
	Bootstrapped bool
	// Unvisited counts the keys at which returns were cut and that have no visit. Their value is taken for zero.
	Unvisited int
}

// EndlessError says that a key leads only to keys from which no episode was seen to end.
type EndlessError struct{ Code uint64 }

func (*EndlessError) Error() string { return "the values have no solution" }

// Solve joins the models, which it uses up, and solves them.
func Solve(ctx context.Context, models []*Model) (*Solution, error) {
	for _, m := range models {
		m.addQueued()
	}
	whole := models[0]
	renumbered := make([][]int32, len(models))
	for i, m := range models[1:] {
		for n, code := range m.keys.Keys {
			to := whole.number(code)
			whole.grow()
			s, other := &whole.states[to], m.states[n]
			s.add(other.visits, other.gains+other.residue)
			s.ends, renumbered[i+1] = s.ends || other.ends, append(renumbered[i+1], to)
		}
	}
	// TD's links are counted, which is exact, and discounted only here.
	step := 1.0
	if whole.td {
		step = whole.gamma
	}
	links := func(yield func(from, to int32, weight float64)) {
		for i, m := range models {
			for n, pair := range m.links.Keys {
				from, to := int32(pair>>32), int32(pair)
				if i > 0 {
					from, to = renumbered[i][from], renumbered[i][to]
				}
				yield(from, to, m.weights[n]*step/whole.states[from].visits)
			}
		}
	}
	solution := &Solution{Values: Values{keys: whole.keys}}
	gains, ends := make([]float64, len(whole.states)), make([]bool, len(whole.states))
	for n, s := range whole.states {
		if gains[n], ends[n] = (s.gains+s.residue)/max(s.visits, 1), s.ends || s.visits == 0; s.visits == 0 {
			solution.Unvisited++
		}
	}
	system, endless := newSystem(ends, links)
	if endless >= 0 && whole.gamma == 1 {
		return nil, &EndlessError{whole.keys.Keys[endless]}
	}
	solution.Bootstrapped = len(system.weights) > 0
	var err error
	solution.values, err = system.solve(ctx, gains)
	return solution, err
}
