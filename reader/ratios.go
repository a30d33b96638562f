package reader

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// ratios looks up the target policy once for each state and action.
type ratios struct {
	// coder is nil when the key holds the action, and its codes serve.
	coder *keys.Coder
	// targets holds, by code, the policy's probability or one of the marks below.
	targets []float64
	out     column.Vector
}

const (
	notLookedUp  = -1
	unknownState = -2
)

func (s *Scanner) setRatios(propensities *column.Vector) {
	r, codes := &s.ratios, s.batch.Words[episode.Key]
	if r.coder != nil {
		codes = r.coder.Codes(s.parts)
	}
	r.out.Size(column.Float64, len(codes))
	out := r.out.Floats()
	for i, propensity := range propensities.Floats() {
		if int(codes[i]) >= len(r.targets) || r.targets[codes[i]] == notLookedUp {
			s.lookUp(int(codes[i]), i)
		}
		target := r.targets[codes[i]]
		out[i] = target / propensity
		switch {
		case target == unknownState:
			s.flags[i] |= episode.NoPolicy
		case propensities.IsNull(i):
			s.flags[i], out[i] = s.flags[i]|episode.BadPropensity, math.NaN()
		case !(propensity >= 0x1p-900 && propensity <= 1):
			s.flags[i], out[i] = s.flags[i]|episode.BadPropensity, propensity
		}
	}
	s.batch.Words[episode.Ratio] = r.out.Words
}

func (s *Scanner) lookUp(code, row int) {
	r, states := &s.ratios, len(s.state)
	for len(r.targets) <= code {
		r.targets = append(r.targets, notLookedUp)
	}
	target, known := s.layout.Policy.Probability(column.AppendRowKey(nil, s.parts[:states], row), column.AppendRowKey(nil, s.parts[states:], row))
	if r.targets[code] = target; !known {
		r.targets[code] = unknownState
	}
}
