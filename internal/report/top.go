package report

import (
	"bytes"
	"cmp"
	"slices"
)

// rank orders states by tier, from the lowest, and then by score, from the highest.
type rank struct {
	tier  int
	score float64
}

func (r rank) compare(other rank) int {
	if r.tier != other.tier {
		return r.tier - other.tier
	}
	return cmp.Compare(other.score, r.score)
}

// top keeps the states that rank first in a stream. Of equals, it keeps the earlier.
type top struct {
	limit int
	kept  []ranked
	// cutoff is the rank of the last state that stayed when some had to go.
	cutoff *rank
}

type ranked struct {
	rank
	state
}

// offer copies s if it keeps it.
func (t *top) offer(r rank, s *state) {
	if t.cutoff != nil && r.compare(*t.cutoff) >= 0 {
		return
	}
	t.kept = append(t.kept, ranked{r, s.clone()})
	if len(t.kept) == 2*t.limit {
		t.trim()
	}
}

func (t *top) trim() {
	slices.SortFunc(t.kept, func(a, b ranked) int { return cmp.Or(a.compare(b.rank), bytes.Compare(a.Key, b.Key)) })
	if len(t.kept) > t.limit {
		t.kept = t.kept[:t.limit]
		t.cutoff = new(t.kept[t.limit-1].rank)
	}
}

// first returns up to n states, in order.
func (t *top) first(n int) (states []state) {
	t.trim()
	for _, kept := range t.kept[:min(n, len(t.kept))] {
		states = append(states, kept.state)
	}
	return states
}
