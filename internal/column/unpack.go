package column

import (
	"encoding/binary"
	"math/bits"
)

// Extend fills dst from the narrower numbers of src.
func Extend[To uint64 | float64, From int8 | uint8 | int16 | uint16 | int32 | uint32 | float32](dst []To, src []From) {
	for src = src[:len(dst)]; len(dst) >= 4 && len(src) >= 4; dst, src = dst[4:], src[4:] {
		dst[0], dst[1], dst[2], dst[3] = To(src[0]), To(src[1]), To(src[2]), To(src[3])
	}
	for i := range dst {
		dst[i] = To(src[i])
	}
}

// UnpackBits fills dst from a bitmap, starting at a bit. It visits only the bits that are set, as end flags are mostly false.
func UnpackBits(dst []uint64, src []byte, from int) {
	clear(dst)
	for at := from &^ 63; at < from+len(dst); at += 64 {
		var word [8]byte
		copy(word[:], src[at/8:])
		for set := binary.LittleEndian.Uint64(word[:]); set != 0; set &= set - 1 {
			if i := uint(at + bits.TrailingZeros64(set) - from); i < uint(len(dst)) {
				dst[i] = 1
			}
		}
	}
}
