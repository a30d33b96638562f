package report

import (
	"math"

	"github.com/mcbatch/mcbatch/reducer"
	"github.com/mcbatch/mcbatch/sink"
)

// enoughEpisodes is the evidence below which an interval is not to be trusted.
const enoughEpisodes = 30

// estimate is what one result says of a state. A NaN stands for a null.
type estimate struct {
	Value, StdErr float64
	// Evidence is Episodes, or what they are worth if they are weighted.
	Evidence        float64
	Count, Episodes int64
}

// absent stands in where a result lacks a state.
var absent = estimate{Value: math.NaN(), StdErr: math.NaN()}

func newEstimate(h *sink.Header, value float64, stats *reducer.Stats) estimate {
	e := estimate{Value: value, StdErr: stats.StdErr(), Evidence: float64(stats.Episodes), Count: stats.Count, Episodes: stats.Episodes}
	if h.Settings.Weighting != "" {
		e.Evidence = min(stats.EffectiveSize(), e.Evidence)
	}
	return e
}

// Thin allows for rounding in an effective size.
func (e estimate) Thin() bool { return e.Evidence < enoughEpisodes-1e-9 }

func (e estimate) Margin() float64 { return reducer.Margin(e.StdErr, e.Evidence) }

// state is one key of the result or of its baseline.
type state struct {
	key         []byte
	Now, Before estimate
	// Added is what the episodes that the baseline lacks say by themselves, if the result extends it.
	Added   estimate
	Verdict verdict
}

func (s state) Change() float64 { return s.Now.Value - s.Before.Value }

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
