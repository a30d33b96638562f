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
	// mask has a bit for each group in sums. A group may come more than once there, until compact adds those up.
	mask uint64
	sums []GroupSum
}

// GroupSum is a group's part of ΣY and ΣD.
type GroupSum struct {
	Y, D  float64
	Group uint8
}

// GroupOf returns the group of a unit, from the unit's hash, whose top bits must be well mixed.
func GroupOf(unit uint64) uint8 { return uint8(unit >> 58) }

// Add adds to a group's sums.
func (g *Groups) Add(group uint8, y, d float64) {
	if len(g.sums) >= 4*GroupCount {
		g.compact()
	}
	g.mask |= 1 << (group % GroupCount)
	g.sums = append(g.sums, GroupSum{y, d, group % GroupCount})
}

// Sums returns the sums of each group that visits the key, in no set order.
func (g *Groups) Sums() []GroupSum {
	if len(g.sums) != bits.OnesCount64(g.mask) {
		g.compact()
	}
	return g.sums
}

func (g *Groups) compact() {
	var totals [GroupCount]struct{ y, d float64 }
	for _, sum := range g.sums {
		total := &totals[sum.Group%GroupCount]
		total.y += sum.Y
		total.d += sum.D
	}
	g.sums = g.sums[:0]
	for mask := g.mask; mask != 0; mask &= mask - 1 {
		group := bits.TrailingZeros64(mask)
		g.sums = append(g.sums, GroupSum{totals[group].y, totals[group].d, uint8(group)})
	}
}

func (g *Groups) merge(other *Groups) {
	if len(g.sums) >= 4*GroupCount {
		g.compact()
	}
	g.mask |= other.mask
	g.sums = append(g.sums, other.sums...)
}

// Reset empties g, and keeps its memory.
func (g *Groups) Reset() { g.mask, g.sums = 0, g.sums[:0] }

// unitError returns the standard error of Value with the groups as the samples, and the effective number of units.
func (s *Stats) unitError() (stdErr, units float64) {
	value := (s.Sum + s.Residue) / s.Weight
	var spread, squares float64
	sums := s.Groups.Sums()
	for _, sum := range sums {
		distance := sum.Y - value*sum.D
		spread += distance * distance
		squares += sum.D * sum.D
	}
	// One group with all of the weight would seem to have no error at all.
	total := s.Weight * s.Weight
	if !(total > squares*(1+1e-9)) {
		return math.NaN(), 1
	}
	n := float64(len(sums))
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
