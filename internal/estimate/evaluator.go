package estimate

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/policy"
	"github.com/mcbatch/mcbatch/reducer"
)

// evaluator estimates a policy's return per episode. Each goroutine has its own, and merge joins them.
type evaluator struct {
	Gamma float64
	// Clip, unless it is zero, is the most that a weight may be.
	Clip float64
	// HasUnits keeps the sums of each group of units.
	HasUnits bool
	// Baseline, if not nil, serves the doubly robust estimate.
	Baseline *Baseline

	Logged, Ordinary, Weighted, PerDecision, DoublyRobust reducer.Stats
	// Weights is the mean weight of an episode, and Ratios the mean ratio of a step, both before clipping. Each should be near one.
	Weights, Ratios reducer.Stats

	// rewards holds each step's weighted rewards, and ended the weights of the episodes that ended just before it.
	rewards, ended []reducer.WeightedSum
	clipped        []float64
}

// add takes an episode, whose keys are pairs of the policy if there is a Baseline. It returns the episode's return.
func (v *evaluator) add(e *episode.Episode) float64 {
	v.grow(len(e.Keys) + 1)
	ratios := e.Ratios
	var unclipped reducer.Weight
	if v.Clip != 0 {
		ratios, unclipped = v.clip(ratios)
	}
	var perDecision, robust reducer.WeightedSum
	// stepwise and corrected are the terms of those two since the weight's scale last changed.
	var g, ratioSum, stepwise, corrected float64
	w, discount := reducer.One, 1.0
	for t, reward := range e.Rewards {
		actionValue, stateValue := v.Baseline.of(policy.Pair(e.Keys[t]))
		corrected += w.Mantissa * discount * stateValue
		next := w.Mantissa * ratios[t]
		if reducer.InRange(next) || w.Mantissa == 0 {
			w.Mantissa = next
		} else {
			perDecision.Add(stepwise, reducer.Weight{Mantissa: 1, Scale: w.Scale})
			robust.Add(corrected, reducer.Weight{Mantissa: 1, Scale: w.Scale})
			w = w.Times(ratios[t])
			stepwise, corrected = 0, 0
		}
		g += discount * reward
		ratioSum += e.Ratios[t]
		stepwise += w.Mantissa * discount * reward
		corrected += w.Mantissa * discount * (reward - actionValue)
		v.rewards[t].Add(reward, w)
		discount *= v.Gamma
		if discount < 0x1p-800 { // subnormal numbers are slow
			discount = 0
		}
	}
	perDecision.Add(stepwise, reducer.Weight{Mantissa: 1, Scale: w.Scale})
	robust.Add(corrected, reducer.Weight{Mantissa: 1, Scale: w.Scale})
	v.ended[len(e.Keys)].Add(0, w)
	if v.Clip == 0 {
		unclipped = w
	}

	var unit *uint64
	if v.HasUnits {
		unit = &e.Unit
	}
	observe(&v.Logged, single(g, reducer.One), false, unit)
	observe(&v.Ordinary, single(g, w), false, unit)
	observe(&v.Weighted, single(g, w), true, unit)
	observe(&v.PerDecision, perDecision, false, unit)
	observe(&v.DoublyRobust, robust, false, unit)
	// Each ratio averages one whatever came before it, so a unit's episodes are not correlated in these.
	observe(&v.Weights, single(1, unclipped), false, nil)
	observe(&v.Ratios, reducer.WeightedSum{Sum: ratioSum, Mass: float64(len(e.Keys))}, true, nil)
	return g
}

// clip returns ratios whose running product is that of the given ones, capped at v.Clip, and the whole product without the cap.
func (v *evaluator) clip(ratios []float64) (clipped []float64, product reducer.Weight) {
	v.clipped = column.Resize(v.clipped, len(ratios))
	product = reducer.One
	before := reducer.One
	for t, ratio := range ratios {
		product = product.Times(ratio)
		capped := product.AtMost(v.Clip)
		v.clipped[t] = 0
		if capped.Mantissa != 0 {
			v.clipped[t] = math.Ldexp(capped.Mantissa/before.Mantissa, int(capped.Scale-before.Scale))
		}
		before = capped
	}
	return v.clipped, product
}

func single(value float64, w reducer.Weight) reducer.WeightedSum {
	return reducer.WeightedSum{Sum: value * w.Mantissa, Mass: w.Mantissa, Scale: w.Scale}
}

// observe adds a whole episode as one sample.
func observe(stats *reducer.Stats, episode reducer.WeightedSum, weighted bool, unit *uint64) {
	episode.Count = 1
	stats.Observe(&episode, weighted, unit)
}

func (v *evaluator) grow(steps int) {
	column.Grow(&v.rewards, steps)
	column.Grow(&v.ended, steps)
}

func addWeightedSum(sum *reducer.WeightedSum, other reducer.WeightedSum) {
	if other.Mass > 0 {
		sum.Add(other.Sum/other.Mass, reducer.Weight{Mantissa: other.Mass, Scale: other.Scale})
	}
}

func (v *evaluator) all() []*reducer.Stats {
	return []*reducer.Stats{&v.Logged, &v.Ordinary, &v.Weighted, &v.PerDecision, &v.DoublyRobust, &v.Weights, &v.Ratios}
}

// merge adds other's episodes.
func (v *evaluator) merge(other *evaluator) {
	own := v.all()
	for i, stats := range other.all() {
		own[i].Merge(stats)
	}
	v.grow(len(other.rewards))
	for t := range other.rewards {
		addWeightedSum(&v.rewards[t], other.rewards[t])
		addWeightedSum(&v.ended[t], other.ended[t])
	}
}

// weightedPerDecision normalises each step's weights. An episode that has
// ended keeps its last weight there, or long episodes would count for too much.
func (v *evaluator) weightedPerDecision() float64 {
	if v.Logged.Episodes == 0 {
		return math.NaN()
	}
	var ended reducer.WeightedSum
	value, discount := 0.0, 1.0
	for t, step := range v.rewards {
		addWeightedSum(&ended, v.ended[t])
		addWeightedSum(&step, ended)
		if step.Mass > 0 {
			value += discount * step.Sum / step.Mass
		}
		discount *= v.Gamma
	}
	return value
}
