package episode

import "encoding/binary"

// AppendColumns packs rows [from, to) of any columns of words as a segment's are, for spilling.
func (s *Segments) AppendColumns(dst []byte, columns [][]uint64, from, to int) []byte {
	dst = binary.AppendUvarint(dst, uint64(to-from))
	for _, words := range columns {
		dst = s.pack(dst, words[from:to])
	}
	return append(dst, make([]byte, padding)...)
}

// ReadColumns adds to the columns what one call of AppendColumns packed.
func (s *Segments) ReadColumns(columns [][]uint64, data []byte) error {
	s.data = data
	s.short = false
	rows := s.uvarint()
	for c := range columns {
		columns[c] = s.unpack(columns[c], rows)
	}
	if s.short {
		return errSegment
	}
	return nil
}
