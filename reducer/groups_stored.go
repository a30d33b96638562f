package reducer

import (
	"encoding/binary"
	"errors"
	"math"
)

// The stored form of Groups, which docs/format.md describes. It rounds each group's distance from
// the key's value to 16 bits, far below the noise of a standard error from so few groups.
const (
	// countFollows marks a group whose D is not one.
	countFollows = GroupCount
	distanceBits = 14
	// weightSteps is the number of steps into which a ΣD of weights is divided.
	weightSteps = 1 << 20
)

// storedScale returns the value that stored distances are from, and the D that a stored count of one stands for.
func (s *Stats) storedScale() (value, step float64) {
	if s.Weight == 0 {
		return 0, 1
	}
	value = (s.Sum + s.Residue) / s.Weight
	if s.Weighted {
		return value, s.Weight / weightSteps
	}
	return value, 1
}

// AppendGroups adds the stored form of the groups. The first has no figures, as it is what the others leave of the whole.
func (s *Stats) AppendGroups(dst []byte) []byte {
	sums := s.Groups.Sums()
	if len(sums) == 0 {
		return dst
	}
	dst = append(dst, sums[0].Group)
	if len(sums) == 1 {
		return dst
	}
	value, step := s.storedScale()
	var largest uint64
	for _, sum := range sums[1:] {
		largest = max(largest, math.Float64bits(sum.Y-value*sum.D)<<1)
	}
	exponent := max(int(largest>>53)-1022-distanceBits, -1000)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(exponent))
	perDistance, perCount := powerOfTwo(-exponent), 1/step
	for _, sum := range sums[1:] {
		count := uint64(sum.D*perCount + 0.5)
		if count == 1 {
			dst = append(dst, sum.Group)
		} else {
			dst = binary.AppendUvarint(append(dst, sum.Group|countFollows), count)
		}
		distance := int16(math.RoundToEven((sum.Y - value*sum.D) * perDistance))
		dst = binary.LittleEndian.AppendUint16(dst, uint16(distance))
	}
	return dst
}

// powerOfTwo takes an exponent from -1022 to 1023.
func powerOfTwo(exponent int) float64 { return math.Float64frombits(uint64(exponent+1023) << 52) }

var errGroups = errors.New("its groups of units are damaged")

// ReadGroups undoes AppendGroups, in stats whose other fields are set.
func (s *Stats) ReadGroups(data []byte) error {
	s.Groups.Reset()
	if len(data) == 0 {
		return nil
	}
	s.Groups.Add(data[0], s.Sum+s.Residue, s.Weight)
	if len(data) == 1 {
		return nil
	}
	if len(data) < 3 {
		return errGroups
	}
	value, step := s.storedScale()
	distanceStep := powerOfTwo(int(int16(binary.LittleEndian.Uint16(data[1:]))))
	for data = data[3:]; len(data) > 0; data = data[2:] {
		group, count, size := data[0], uint64(1), 0
		if group&countFollows != 0 {
			count, size = binary.Uvarint(data[1:])
		}
		if size < 0 || len(data) < 1+size+2 || len(s.Groups.sums) == GroupCount {
			return errGroups
		}
		data = data[1+size:]
		d := float64(count) * step
		y := value*d + float64(int16(binary.LittleEndian.Uint16(data)))*distanceStep
		s.Groups.Add(group, y, d)
		s.Groups.sums[0].Y -= y
		s.Groups.sums[0].D -= d
	}
	return nil
}
