package estimate

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mcbatch/mcbatch/internal/index"
)

// solution has the value of each state of a model. That of any other key is its mean return.
type solution struct {
	states index.Words
	values []float64
	// unvisited counts the states at which returns were cut and that have no visit. Their value is taken for zero.
	unvisited int
}

// replace sets the values of the keys that are states of the model.
func (s *solution) replace(values []float64, codes []uint64) {
	for i, code := range codes {
		if state := s.states.Find(code); state >= 0 {
			values[i] = s.values[state]
		}
	}
}

// endlessError says that a key leads only to keys from which no episode was seen to end.
type endlessError struct{ code uint64 }

func (*endlessError) Error() string { return "the values have no solution" }

// meanScanner gives use keys, their numbers of visits, and their means of the rewards that those saw.
type meanScanner func(use func(codes []uint64, visits []int64, means []float64)) error

// solve solves a joined model, and uses it up.
func (m *model) solve(ctx context.Context, scan meanScanner, workers int) (*solution, error) {
	s := &solution{states: m.keys, unvisited: len(m.ends)}
	gains, visits := vector(len(m.ends)), vector(len(m.ends))
	err := scan(func(codes []uint64, counts []int64, means []float64) {
		for i, code := range codes {
			if state := m.keys.Find(code); state >= 0 {
				gains[state] = means[i]
				visits[state] = float64(counts[i])
				s.unvisited--
			}
		}
	})
	if err != nil {
		return nil, err
	}
	m.averageLinks(visits)
	system, endless := newSystem(m.links.matrix, m.ends, workers)
	if endless >= 0 && m.gamma == 1 {
		return nil, &endlessError{m.keys.Keys[endless]}
	}
	s.values, err = system.solve(ctx, gains)
	return s, err
}

// averageLinks turns the sums of the links into discounted means over the visits, and completes m.ends.
func (m *model) averageLinks(visits []float64) {
	discount := 1.0
	if m.td && !m.stepwise {
		discount = m.gamma
	}
	for state, count := range visits {
		_, weights := m.links.row(state)
		// Without a discount, each visit that is cut adds a link of weight 1. So any other saw its episode end.
		someEnded := m.gamma == 1 && floats.Norm(weights, 1) < count
		m.ends[state] = m.ends[state] || someEnded || len(weights) == 0 || discount == 0
		floats.Scale(discount/max(count, 1), weights)
	}
}
