package spec

import (
	"cmp"
	"math"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// CheckRanges refuses a setting that is wrong by itself.
func (s *Settings) CheckRanges() error {
	switch gamma := *cmp.Or(s.Gamma, new(1.0)); {
	case !(gamma >= 0 && gamma <= 1):
		return fault.Usage("--gamma is %v; it must be from 0 to 1", gamma)
	case !(s.Alpha >= 0 && s.Alpha <= 1):
		return fault.Usage("--alpha is %v; it must be above 0 and at most 1", s.Alpha)
	case math.IsNaN(s.Initial) || math.IsInf(s.Initial, 0):
		return fault.Usage("--initial must be a finite number")
	case s.Idle < 0 || s.Idle > MaxDuration:
		return fault.Usage("--idle must be above zero and at most ten years")
	case s.KeepIDs < 0 || s.KeepIDs > MaxDuration:
		return fault.Usage("--keep-ids must be above zero and at most ten years")
	}
	return nil
}

// Resolve checks that the settings go together in that mode, and fills in their defaults.
func (s *Settings) Resolve(mode episode.Mode) error {
	if err := s.checkCombination(mode); err != nil {
		return err
	}
	if s.Method == TD {
		s.Visit = EveryVisit
	}
	s.Gamma = cmp.Or(s.Gamma, new(1.0))
	s.Visit = cmp.Or(s.Visit, FirstVisit)
	s.Method = cmp.Or(s.Method, MonteCarlo)
	if s.Policy != "" {
		s.Weighting = cmp.Or(s.Weighting, Weighted)
	}
	return nil
}

func (s *Settings) checkCombination(mode episode.Mode) error {
	switch {
	case s.FinalFlag != "" && !s.FinalRow && !s.RewardOnArrival:
		return fault.Usage("--final-flag needs --final-row")
	case s.Initial != 0 && s.Alpha == 0:
		return fault.Usage("--initial needs --alpha")
	case s.Policy == "" && (s.Weighting != "" || s.Propensity != ""):
		return fault.Usage("--weighting and --propensity need --policy")
	case s.Policy != "" && s.Alpha > 0:
		return fault.Usage("--policy and --alpha cannot be used together")
	case s.Bootstraps() && (s.Policy != "" || s.Alpha > 0):
		return fault.Usage("--method td and bootstrap cannot be used with --policy or --alpha")
	case s.Method == TD && s.Visit == FirstVisit:
		return fault.Usage("--method td learns from every visit; leave out --visit first")
	case s.Alpha > 0 && mode == episode.Partial:
		return fault.Usage("--alpha depends on the order of episodes, so it works in run and update, and not across shards")
	case s.CarryAll && mode == episode.Finish:
		return fault.Usage("--carry-all needs --partial or --shard")
	}
	return nil
}
