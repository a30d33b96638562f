package reducer

import (
	"math"
	"math/bits"
	"slices"
)

// GroupCount is the number of groups into which units are hashed. Results store groups by number, so it cannot change.
const GroupCount = 64

// Groups divides a key's ΣY and ΣD by group of units.
//
// A unit's episodes are correlated, and may lie in any shard or night. A sum for each unit would grow with the log.
// A group holds whole units, so groups are independent samples too, and their sums merge.
type Groups struct {
	// Mask has a bit for each group that visits the key, and Sums an entry for each bit, in order.
	Mask uint64
	Sums []GroupSum
}

// GroupSum is one group's part of ΣY and ΣD.
type GroupSum struct{ Y, D float64 }

// GroupOf returns the group of a unit, from the unit's hash, whose top bits must be well mixed.
func GroupOf(unit uint64) uint8 { return uint8(unit >> 58) }

// Add adds to a group's sums, and reports whether the group is new to the key.
func (g *Groups) Add(group uint8, y, d float64) (isNew bool) {
	bit := uint64(1) << (group % GroupCount)
	at := bits.OnesCount64(g.Mask & (bit - 1))
	if g.Mask&bit != 0 {
		g.Sums[at].Y += y
		g.Sums[at].D += d
		return false
	}
	g.Mask |= bit
	sums := append(g.Sums, GroupSum{})
	for i := len(sums) - 1; i > at; i-- { // most keys have so few groups that this beats a call of copy
		sums[i] = sums[i-1]
	}
	sums[at] = GroupSum{y, d}
	g.Sums = sums
	return true
}

// All yields each group that visits the key, in order, with its sums.
func (g *Groups) All(yield func(group uint8, sum GroupSum) bool) {
	mask := g.Mask
	for _, sum := range g.Sums {
		if !yield(uint8(bits.TrailingZeros64(mask)), sum) {
			return
		}
		mask &= mask - 1
	}
}

func (g *Groups) first() uint8 { return uint8(bits.TrailingZeros64(g.Mask)) }

func (g *Groups) merge(other *Groups) {
	if g.Mask == 0 {
		g.Mask = other.Mask
		g.Sums = append(g.Sums, other.Sums...)
		return
	}
	for group, sum := range other.All {
		g.Add(group, sum.Y, sum.D)
	}
}

// reset empties g, and keeps its memory.
func (g *Groups) reset() { g.Mask, g.Sums = 0, g.Sums[:0] }

// unitError returns the standard error of Value with the groups as the samples, and the effective number of units.
func (s *Stats) unitError() (stdErr, units float64) {
	value := (s.Sum + s.Residue) / s.Weight
	var spread, squares float64
	for _, sum := range s.Groups.Sums {
		distance := sum.Y - value*sum.D
		spread += distance * distance
		squares += sum.D * sum.D
	}
	// One group with all of the weight would seem to have no error at all.
	total := s.Weight * s.Weight
	if !(total > squares*(1+1e-9)) {
		return math.NaN(), 1
	}
	n := float64(len(s.Groups.Sums))
	// Units fall into groups at random, so the variance of the groups' D tells the sum of the units' D².
	// That is at least the episodes' own.
	unitSquares := (squares*GroupCount - total) / (GroupCount - 1)
	return s.unscale(math.Sqrt(spread*n/(n-1)) / s.Weight), total / max(unitSquares, s.Squares)
}

// MinUnits is the number of units from which they are the sample. Fewer would give too noisy a standard error.
const MinUnits = 30

// UnitCount counts distinct units, up to MinUnits. It merges.
type UnitCount struct {
	// Enough says that there are at least MinUnits. Until then, Hashes has the low half of each one's hash, in order.
	Enough bool     `json:"enough,omitempty"`
	Hashes []uint32 `json:"hashes,omitempty"`
}

// Add counts a unit.
func (c *UnitCount) Add(unit uint64) {
	if !c.Enough {
		c.add(uint32(unit))
	}
}

func (c *UnitCount) add(hash uint32) {
	at, found := slices.BinarySearch(c.Hashes, hash)
	if !found {
		c.Hashes = slices.Insert(c.Hashes, at, hash)
	}
	if len(c.Hashes) == MinUnits {
		*c = UnitCount{Enough: true}
	}
}

// Merge counts other's units.
func (c *UnitCount) Merge(other *UnitCount) {
	if other.Enough {
		*c = UnitCount{Enough: true}
	}
	for _, hash := range other.Hashes {
		c.Add(uint64(hash))
	}
}
