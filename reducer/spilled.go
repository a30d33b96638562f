package reducer

import (
	"encoding/binary"
	"math"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Spilled stats are read back only by this process. A large table is mostly keys with a few single visits,
// or with one weighted episode, and those get short forms. The first byte tells the form.
const (
	// longForm is followed by the stats as they lie in memory. The forms from 1 up are the number of single visits.
	longForm = 0
	// unitVisitForm, plus the group of its unit, is one visit.
	unitVisitForm = 128
	// groupsForm is followed by the groups, and then by another form.
	groupsForm = unitVisitForm + GroupCount
	// ordinaryForm and weightedForm are one episode with a weight.
	ordinaryForm = groupsForm + 1
	weightedForm = ordinaryForm + 1

	unitVisitSize = 9
	// maxSpilled is the size of the longest stats.
	maxSpilled = 2 + 17*GroupCount + 1 + figuresSize
)

// The byte of a spilled group has its number, and a bit for each figure that follows.
const (
	yFollows = GroupCount << iota
	dFollows
)

func isUnitVisit(form byte) bool { return form-unitVisitForm < GroupCount }

func appendUnitVisit(dst []byte, group uint8, g float64) []byte {
	return appendFloat(append(dst, unitVisitForm+group), g)
}

func (s *Stats) appendTo(dst []byte) []byte {
	singleVisits := !s.Weighted && s.Mass == 0 && s.Scale == 0 && s.Count == s.Episodes
	if s.Groups.Mask != 0 {
		if singleVisits && s.Count == 1 {
			return appendUnitVisit(dst, s.Groups.first(), s.Sum+s.Residue)
		}
		dst = s.Groups.appendTo(dst)
	}
	switch {
	case singleVisits && s.Episodes < unitVisitForm:
		dst = appendFloat(append(dst, byte(s.Episodes)), s.Sum+s.Residue)
		if s.Episodes == 1 {
			return dst
		}
		return appendFloat(dst, s.Spread)
	case s.Episodes == 1 && s.Count <= math.MaxUint32:
		dst = append(dst, ordinaryForm+byte(column.Bit(s.Weighted)))
		dst = appendFloat(dst, s.Sum+s.Residue)
		dst = appendFloat(dst, s.Mass)
		return binary.LittleEndian.AppendUint64(dst, uint64(s.Scale)<<32|uint64(s.Count))
	}
	return append(append(dst, longForm), s.figures()[:]...)
}

// read undoes appendTo, and returns what follows.
func (s *Stats) read(data []byte) []byte {
	s.Reset()
	if data[0] == groupsForm {
		data = s.Groups.read(data)
	}
	form := data[0]
	if form == longForm {
		return data[1+copy(s.figures()[:], data[1:]):]
	}
	s.Sum = floatAt(data[1:])
	if form >= ordinaryForm {
		word := binary.LittleEndian.Uint64(data[17:])
		s.Count = int64(uint32(word))
		s.Episodes = 1
		s.Scale = int32(word >> 32)
		s.Mass = floatAt(data[9:])
		s.Weighted = form == weightedForm
		s.Weight = float64(s.Count)
		if s.Weighted {
			s.Weight = s.Mass
		}
		s.Squares, s.MassSquares = s.Weight*s.Weight, s.Mass*s.Mass
		return data[25:]
	}
	visits := form
	if isUnitVisit(form) {
		visits = 1
		s.Groups.Add(form-unitVisitForm, s.Sum, 1)
	}
	s.Count, s.Episodes = int64(visits), int64(visits)
	s.Weight, s.Squares = float64(visits), float64(visits)
	if visits == 1 {
		return data[9:]
	}
	s.Spread = floatAt(data[9:])
	return data[17:]
}

func (g *Groups) appendTo(dst []byte) []byte {
	dst = append(dst, groupsForm, byte(len(g.Sums)))
	for group, sum := range g.All {
		dst = append(dst, group|yFollows*byte(column.Bit(sum.Y != 0))|dFollows*byte(column.Bit(sum.D != 1)))
		if sum.Y != 0 {
			dst = appendFloat(dst, sum.Y)
		}
		if sum.D != 1 {
			dst = appendFloat(dst, sum.D)
		}
	}
	return dst
}

// read undoes appendTo in empty groups, and returns what follows.
func (g *Groups) read(data []byte) []byte {
	count := data[1]
	data = data[2:]
	for range count {
		head := data[0]
		data = data[1:]
		sum := GroupSum{D: 1}
		if head&yFollows != 0 {
			sum.Y, data = floatAt(data), data[8:]
		}
		if head&dFollows != 0 {
			sum.D, data = floatAt(data), data[8:]
		}
		g.Mask |= 1 << (head % GroupCount)
		g.Sums = append(g.Sums, sum)
	}
	return data
}

func appendFloat(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

func floatAt(data []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(data)) }
