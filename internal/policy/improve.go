package policy

import "math"

// Trial is what a table of action values says of one action in a state.
type Trial struct {
	// Value is NaN if it is not known.
	Value float64
	// Visits is how often the log took the action, and Evidence the number of episodes that its value is worth.
	Visits, Evidence float64
}

// Improver makes the policy of a state from the actions that were tried there.
//
// The highest of many noisy values is mostly the luckiest, so a plain greedy step can be worse than the log.
// An action with too little evidence keeps its logged share, and only the rest goes to the best of the others.
type Improver struct {
	// MinEpisodes is the evidence that an action needs. At 1, no share is kept.
	MinEpisodes int64
	// Epsilon is the probability that is then shared equally among all the actions.
	Epsilon float64
}

// Improve appends the probability of each action. It reports false if none has enough evidence. Ties go to the first.
func (m Improver) Improve(dst []float64, trials []Trial) (_ []float64, ok bool) {
	best, bestValue := -1, math.Inf(-1)
	var visits, thinVisits float64
	for i, trial := range trials {
		visits += trial.Visits
		if m.keepsShare(trial) {
			thinVisits += trial.Visits
		} else if trial.Value > bestValue && m.hasEvidence(trial) {
			best = i
			bestValue = trial.Value
		}
	}
	if best < 0 {
		return dst, false
	}
	for i, trial := range trials {
		share := 0.0
		if i == best {
			share = (visits - thinVisits) / visits
		} else if m.keepsShare(trial) {
			share = trial.Visits / visits
		}
		dst = append(dst, (1-m.Epsilon)*share+m.Epsilon/float64(len(trials)))
	}
	return dst, true
}

func (m Improver) hasEvidence(trial Trial) bool {
	// Rounding can leave the effective size of n equal weights just below n.
	return trial.Evidence+1e-6 >= float64(m.MinEpisodes)
}

func (m Improver) keepsShare(trial Trial) bool { return m.MinEpisodes > 1 && !m.hasEvidence(trial) }
