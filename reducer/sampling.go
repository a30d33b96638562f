package reducer

import (
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Sampling says how AddWeightedEpisode weights a visit.
type Sampling struct {
	Gamma      float64
	EveryVisit bool
	// Weighted divides by the sum of the weights, not by the number of visits.
	Weighted bool
	// ActionValues leaves a visit's own action out of its weight, as the key holds it.
	ActionValues bool
	// Clip, unless it is zero, is the most that a weight may be.
	Clip float64
}

// weightedCell is the cell of importance sampling. Its episodes all have one scale.
// The centre may be a return with a huge weight, far from all others, so residue keeps what rounding took from sum.
type weightedCell struct {
	current WeightedSum

	episodes, scale              int32
	count                        int64
	centre, sum, residue, spread float64
	weight, cross, squares       float64
	mass, massSquares            float64
}

// AddWeightedEpisode is AddEpisode by importance sampling, with each step's ratio of target to logged probability.
func (t *Table) AddWeightedEpisode(codes []uint64, rewards, ratios []float64, how Sampling) float64 {
	s, slots, size := t.place(codes)
	cells := column.Grow(&s.weighted, size)
	s.byWeight = how.Weighted
	s.touched = column.Resize(s.touched, len(codes))
	touched, n := s.touched, uint64(0)
	returns := t.episode.returns
	// after is the product of the ratios after the step.
	g, after := 0.0, One
	rewards, ratios = rewards[:len(slots)], ratios[:len(slots)]
	for i := len(slots) - 1; i >= 0; i-- {
		g = rewards[i] + how.Gamma*g
		returns = returns.With(g)
		w := after
		if m := after.Mantissa * ratios[i]; InRange(m) || after.Mantissa == 0 {
			after.Mantissa = m
		} else {
			after = after.Times(ratios[i])
		}
		if !how.ActionValues {
			w = after
		}
		if how.Clip != 0 {
			w = w.AtMost(how.Clip)
		}
		v := &cells[slots[i]].current
		touched[n] = slots[i]
		n += column.Bit(v.Count == 0)
		if how.EveryVisit {
			v.Add(g, w)
		} else {
			v.Sum = w.Mantissa * g
			v.Mass = w.Mantissa
			v.Scale = w.Scale
			v.Count = 1
		}
	}
	t.episode.returns = returns
	s.addWeighted(touched[:n], &t.episode)
	return g
}

// dominant is how many times the ΣD of a cell an episode's D must be to become its centre.
// About any other, the cell's spread would be the difference of two far larger numbers.
const dominant = 64

func (s *cells) addWeighted(touched []uint64, episode *current) {
	cells := s.weighted
	for _, slot := range touched {
		c := &cells[slot]
		v := &c.current
		d := v.Mass
		if !s.byWeight {
			d = float64(v.Count)
		}
		if c.episodes == cellEpisodes || d > dominant*c.weight || v.Scale != c.scale && v.Mass != 0 {
			s.restartWeighted(slot, d)
		}
		if episode.hasUnit {
			s.units.prepare(tagOf(episode.group, v.Scale), 1, len(cells))
			s.units.add(slot, v.Sum, d)
		}
		distance := v.Sum - c.centre*d
		sum, lost := twoSum(c.sum, distance)
		c.episodes++
		c.count += int64(v.Count)
		c.sum = sum
		c.residue += lost
		c.spread += distance * distance
		c.weight += d
		c.cross += d * distance
		c.squares += d * d
		c.mass += v.Mass
		c.massSquares += v.Mass * v.Mass
		*v = WeightedSum{}
	}
}

// restartWeighted centres a cell on the current episode, whose D is given.
func (s *cells) restartWeighted(slot uint64, d float64) {
	c := &s.weighted[slot]
	latest := c.current
	if c.episodes > 0 {
		var stats Stats
		s.emptyWeighted(c, &stats)
		s.total(slot).Merge(&stats)
	}
	c.current = latest
	c.scale = latest.Scale
	if d > 0 {
		c.centre = latest.Sum / d
	}
}

// emptyWeighted sets stats to the episodes of a cell, and takes them out of it.
func (s *cells) emptyWeighted(c *weightedCell, stats *Stats) {
	stats.Reset()
	stats.Episodes = int64(c.episodes)
	stats.Weight = c.weight
	stats.Spread = c.spread
	stats.Cross = c.cross
	stats.Squares = c.squares
	stats.Mass = c.mass
	stats.MassSquares = c.massSquares
	stats.Scale = c.scale
	stats.Weighted = s.byWeight
	if c.weight > 0 {
		stats.uncentre(c.centre, c.sum)
		stats.Residue += c.residue + math.FMA(c.centre, c.weight, -float64(c.centre*c.weight))
	}
	stats.Count = c.count
	*c = weightedCell{}
}
