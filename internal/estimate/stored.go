package estimate

import (
	"encoding/binary"
	"errors"
)

var errState = errors.New("the stored state of its estimator is malformed")

// appendSlice adds a count and then that many values of a fixed size, little-endian.
func appendSlice[T any](dst []byte, values []T) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	dst, _ = binary.Append(dst, binary.LittleEndian, values) // it fails only for types without a fixed size
	return dst
}

// slicePart reads one slice from the start of data, and returns what follows.
type slicePart func(data []byte) (rest []byte, err error)

// into undoes appendSlice.
func into[T any](values *[]T) slicePart {
	return func(data []byte) ([]byte, error) {
		count, used := binary.Uvarint(data)
		if used <= 0 || count > uint64(len(data)) {
			return nil, errState
		}
		*values = make([]T, count)
		end := used + binary.Size(*values)
		if end > len(data) {
			return nil, errState
		}
		_, err := binary.Decode(data[used:end], binary.LittleEndian, *values)
		return data[end:], err
	}
}

// readSlices reads slices in turn, and returns what follows.
func readSlices(data []byte, parts ...slicePart) (rest []byte, err error) {
	for _, read := range parts {
		data, err = read(data)
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}
