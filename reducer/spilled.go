package reducer

import (
	"encoding/binary"
	"math"
	"slices"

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

	sumSize, singleSumSize = 17, 9
	// maxSpilled is the size of the longest stats.
	maxSpilled = 3 + sumSize*GroupCount + 1 + figuresSize
)

func isUnitVisit(form byte) bool { return form-unitVisitForm < GroupCount }

func appendUnitVisit(dst []byte, group uint8, g float64) []byte {
	return appendFloat(append(dst, unitVisitForm+group), g)
}

func (s *Stats) appendTo(dst []byte) []byte {
	singleVisits := !s.Weighted && s.Mass == 0 && s.Scale == 0 && s.Count == s.Episodes
	if s.Groups.mask != 0 {
		sums := s.Groups.Sums()
		if singleVisits && s.Count == 1 {
			return appendUnitVisit(dst, sums[0].Group, s.Sum+s.Residue)
		}
		dst = appendSums(dst, sums, !s.Weighted && s.Count == int64(len(sums)))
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

// read undoes appendTo.
func (s *Stats) read(data []byte) {
	s.Reset()
	if data[0] == groupsForm {
		data = s.Groups.read(data)
	}
	form := data[0]
	if form == longForm {
		copy(s.figures()[:], data[1:])
		return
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
		s.Squares = s.Weight * s.Weight
		s.MassSquares = s.Mass * s.Mass
		return
	}
	visits := form
	if isUnitVisit(form) {
		visits = 1
		s.Groups.Add(form-unitVisitForm, s.Sum, 1)
	}
	s.Count = int64(visits)
	s.Episodes = int64(visits)
	s.Weight = float64(visits)
	s.Squares = float64(visits)
	if visits > 1 {
		s.Spread = floatAt(data[9:])
	}
}

// appendSums adds the number of sums, their size, and each one's group, Y and D. It leaves out D where each is one.
func appendSums(dst []byte, sums []GroupSum, allSingle bool) []byte {
	size := sumSize
	if allSingle {
		size = singleSumSize
	}
	dst = append(slices.Grow(dst, 3+len(sums)*size), groupsForm, byte(len(sums)), byte(size))
	for _, sum := range sums {
		dst = appendFloat(append(dst, sum.Group), sum.Y)
		if !allSingle {
			dst = appendFloat(dst, sum.D)
		}
	}
	return dst
}

// read undoes appendSums, and returns what follows.
func (g *Groups) read(data []byte) []byte {
	count, size := int(data[1]), int(data[2])
	data = data[3:]
	for range count {
		d := 1.0
		if size == sumSize {
			d = floatAt(data[9:])
		}
		g.Add(data[0], floatAt(data[1:]), d)
		data = data[size:]
	}
	return data
}

// skip returns what follows the stats that data starts with.
func skip(data []byte) []byte {
	if data[0] == groupsForm {
		data = data[3+int(data[1])*int(data[2]):]
	}
	form := data[0]
	switch {
	case form == 1 || isUnitVisit(form):
		return data[9:]
	case form == longForm:
		return data[1+figuresSize:]
	case form >= ordinaryForm:
		return data[25:]
	}
	return data[17:]
}

func appendFloat(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

func floatAt(data []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(data)) }
