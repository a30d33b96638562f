package reducer

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Spilled stats are read back only by this process. A large table is mostly keys with a few single visits,
// or with one weighted episode, and those get short forms. The first byte is the number of those visits, or else the form.
const (
	statsSize = int(unsafe.Sizeof(Stats{}))

	longForm, ordinaryForm, weightedForm = 0, 254, 255
)

func (s *Stats) appendTo(dst []byte) []byte {
	switch plain := !s.Weighted && s.Mass == 0 && s.Scale == 0; {
	case plain && s.Count == s.Episodes && s.Episodes < ordinaryForm:
		if dst = appendFloat(append(dst, byte(s.Episodes)), s.Sum+s.Residue); s.Episodes == 1 {
			return dst
		}
		return appendFloat(dst, s.Spread)
	case s.Episodes == 1 && s.Count <= math.MaxUint32:
		dst = appendFloat(appendFloat(append(dst, ordinaryForm+byte(column.Bit(s.Weighted))), s.Sum+s.Residue), s.Mass)
		return binary.LittleEndian.AppendUint64(dst, uint64(s.Scale)<<32|uint64(s.Count))
	}
	return append(append(dst, longForm), unsafe.Slice((*byte)(unsafe.Pointer(s)), statsSize)...)
}

// read undoes appendTo, and returns what follows.
func (s *Stats) read(data []byte) []byte {
	form := data[0]
	if form == longForm {
		return data[1+copy(unsafe.Slice((*byte)(unsafe.Pointer(s)), statsSize), data[1:]):]
	}
	*s = Stats{} // setting the fields in place is several times as fast as copying a literal
	if s.Sum = floatAt(data[1:]); form >= ordinaryForm {
		word := binary.LittleEndian.Uint64(data[17:])
		s.Count, s.Episodes, s.Scale, s.Mass, s.Weighted = int64(uint32(word)), 1, int32(word>>32), floatAt(data[9:]), form == weightedForm
		if s.Weight = float64(s.Count); s.Weighted {
			s.Weight = s.Mass
		}
		s.Squares, s.MassSquares = s.Weight*s.Weight, s.Mass*s.Mass
		return data[25:]
	}
	if s.Count, s.Episodes, s.Weight, s.Squares = int64(form), int64(form), float64(form), float64(form); form == 1 {
		return data[9:]
	}
	s.Spread = floatAt(data[9:])
	return data[17:]
}

func appendFloat(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

func floatAt(data []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(data)) }
