package estimate

import "github.com/mcbatch/mcbatch/internal/column"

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
		starts[l.from+1]++
		targets[at] = l.to
		if i < len(weights) {
			sorted[at] = weights[i]
		}
	}
	*m = matrix{starts[:states+1], targets, sorted}
}
