package reader

import (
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
	out, logged := r.out.Floats(), propensities.Floats()
	// The word of a null is zero, so divide stops at that too.
	for i := divide(out, r.targets, codes, logged); i < len(out); i += 1 + divide(out[i+1:], r.targets, codes[i+1:], logged[i+1:]) {
		if int(codes[i]) >= len(r.targets) || r.targets[codes[i]] == notLookedUp {
			s.lookUp(int(codes[i]), i)
		}
		switch {
		case divide(out[i:i+1], r.targets, codes[i:], logged[i:]) == 1:
		case r.targets[codes[i]] == unknownState:
			s.flags[i], out[i] = s.flags[i]|episode.NoPolicy, logged[i]
		default:
			s.flags[i], out[i] = s.flags[i]|episode.BadPropensity, propensities.FloatOrNaN(i)
		}
	}
	s.batch.Words[episode.Ratio] = r.out.Words
}

// divide sets the ratios of the usual rows, and returns the first that is not one.
func divide(out, targets []float64, codes []uint64, propensities []float64) int {
	codes, propensities = codes[:len(out)], propensities[:len(out)]
	for i, code := range codes {
		if code >= uint64(len(targets)) || targets[code] < 0 || !(propensities[i] >= 0x1p-900 && propensities[i] <= 1) {
			return i
		}
		out[i] = targets[code] / propensities[i]
	}
	return len(out)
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
