package spec

import (
	"cmp"
	"math"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// CheckRanges refuses a setting that is wrong by itself.
func (s *Settings) CheckRanges() error {
	gamma := *cmp.Or(s.Gamma, new(1.0))
	switch {
	case !(gamma >= 0 && gamma <= 1):
		return fault.Usage("--gamma is %v; it must be from 0 to 1", gamma)
	case !(s.Alpha >= 0 && s.Alpha <= 1):
		return fault.Usage("--alpha is %v; it must be above 0 and at most 1", s.Alpha)
	case math.IsNaN(s.Initial) || math.IsInf(s.Initial, 0):
		return fault.Usage("--initial must be a finite number")
	case s.Clip != 0 && !(s.Clip >= 1 && s.Clip <= 1e30):
		return fault.Usage("--clip is %v; weights average 1, so it must be from 1 to 1e30", s.Clip)
	case s.Idle < 0 || s.Idle > MaxDuration:
		return fault.Usage("--idle must be above zero and at most ten years")
	case s.Window < 0 || s.Window > MaxDuration || int64(s.Window)%episode.DayLength != 0:
		return fault.Usage("--window must be a whole number of days, such as 28d, and at most ten years")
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
	if err := s.resolveLinear(); err != nil {
		return err
	}
	if s.Method == TD {
		s.Visit = EveryVisit
	}
	s.Gamma = cmp.Or(s.Gamma, new(1.0))
	s.Visit = cmp.Or(s.Visit, FirstVisit)
	s.Method = cmp.Or(s.Method, MonteCarlo)
	if s.OffPolicy() {
		s.Weighting = cmp.Or(s.Weighting, Weighted)
	}
	return s.checkReturns()
}

func (s *Settings) checkCombination(mode episode.Mode) error {
	switch {
	case s.FinalFlag != "" && !s.FinalRow && !s.RewardOnArrival:
		return fault.Usage("--final-flag needs --final-row")
	case s.Initial != 0 && s.Alpha == 0:
		return fault.Usage("--initial needs --alpha")
	case s.Policy != "" && s.Target != "":
		return fault.Usage("--target takes the place of --policy; give only one of them")
	case s.Target == None:
		return fault.Usage("--target cannot be none; leave it out")
	case !s.OffPolicy() && (s.Weighting != "" || s.Propensity != "" || s.Clip != 0):
		return fault.Usage("--weighting, --clip and --propensity need --policy or --target")
	case s.OffPolicy() && s.Alpha > 0:
		return fault.Usage("--alpha cannot be used with --policy or --target")
	case s.Bootstraps() && (s.OffPolicy() || s.Alpha > 0):
		return fault.Usage("--method td and bootstrap cannot be used with --policy, --target or --alpha")
	case s.HasUnits() && (s.Alpha > 0 || s.Method == TD):
		return fault.Usage("--alpha and --method td have no standard error, so --unit does not apply")
	case s.Method == TD && s.Visit == FirstVisit:
		return fault.Usage("--method td learns from every visit; leave out --visit first")
	case s.Alpha > 0 && s.Window > 0:
		return fault.Usage("--alpha and --window are two ways to let old episodes go; use one of them")
	case s.Alpha > 0 && mode == episode.Partial:
		return fault.Usage("--alpha depends on the order of episodes, so it works in run and update, and not across shards")
	case s.CarryAll && mode == episode.Finish:
		return fault.Usage("--carry-all needs --partial or --shard")
	}
	return nil
}

// CheckAnnotation refuses settings with which steps cannot be annotated.
func (s *Settings) CheckAnnotation() error {
	switch {
	case s.Lambda != nil && !(*s.Lambda >= 0 && *s.Lambda <= 1):
		return fault.Usage("--lambda is %v; it must be from 0 to 1", *s.Lambda)
	case s.Lambda != nil && !s.RecursiveReturns():
		return fault.Usage("--lambda builds a return from the next one, which --horizon and --return max do not allow")
	case s.Values == "" && s.IsLinear():
		return fault.Usage("annotate does not fit features; fit them with batch run --features, and give that result as --values")
	case s.Values == "" && s.Bootstraps():
		return fault.Usage("bootstrapped values rest on every episode, so none can be left out; compute them with batch run, and give that result as --values")
	}
	return nil
}
