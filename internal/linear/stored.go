package linear

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"
)

// ErrStored says that the stored sums of a fit cannot be decoded.
var ErrStored = errors.New("the sums of its linear fit are malformed")

// preamble is the first line of the stored sums. docs/format.md has the layout.
type preamble struct {
	Numeric    int         `json:"numeric"`
	Indicators []Indicator `json:"indicators"`
}

// slices lists all of the moments but the number of rows, in the order in which they are stored.
func (m *moments) slices() [][]float64 {
	return slices.Concat([][]float64{m.origin, m.mean}, m.products, m.pairs, m.sums)
}

// storedSize is the bytes of one part.
func storedSize(numbers, indicators int) int {
	variables := numbers + indicators
	return 8 * (1 + 2*numbers + variables*(variables+1)/2)
}

// Append adds the sums to dst.
func (f *Fit) Append(dst []byte) []byte {
	line, _ := json.Marshal(preamble{f.training.target(), f.indicators}) // it has nothing that can fail
	dst = append(dst, line...)
	dst = append(dst, '\n')
	dst = slices.Grow(dst, 2*storedSize(len(f.training.mean), len(f.indicators)))
	for _, part := range []*moments{f.training, f.heldOut} {
		part.growIndicators(len(f.indicators))
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(part.rows))
		for _, values := range part.slices() {
			dst, _ = binary.Append(dst, binary.LittleEndian, values) // it fails only for types without a fixed size
		}
	}
	return dst
}

// Load adds the sums that Append gave for a fit of the same numeric features.
func (f *Fit) Load(data []byte) error {
	line, data, _ := bytes.Cut(data, []byte{'\n'})
	var stored preamble
	if json.Unmarshal(line, &stored) != nil || stored.Numeric != f.training.target() || len(data) != 2*storedSize(stored.Numeric+1, len(stored.Indicators)) {
		return ErrStored
	}
	numbers := make([]int32, len(stored.Indicators))
	for i, indicator := range stored.Indicators {
		number, err := f.Number(indicator)
		if err != nil {
			return err
		}
		numbers[i] = number
	}
	part := newMoments(stored.Numeric + 1)
	part.growIndicators(len(numbers))
	for _, own := range []*moments{f.training, f.heldOut} {
		part.rows = math.Float64frombits(binary.LittleEndian.Uint64(data))
		data = data[8:]
		for _, values := range part.slices() {
			used, _ := binary.Decode(data, binary.LittleEndian, values) // the size has been checked
			data = data[used:]
		}
		own.merge(part, numbers)
	}
	return nil
}
