package column

import (
	"encoding/binary"
	"math/bits"
)

// Extend fills dst from the narrower numbers of src.
func Extend[To uint64 | float64, From int8 | uint8 | int16 | uint16 | int32 | uint32 | float32](dst []To, src []From) {
	outs, out := Blocks(dst)
	blocks, rest := Blocks(src[:len(dst)])
	outs = outs[:len(blocks)]
	for i := range blocks {
		o, b := &outs[i], &blocks[i]
		o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7] = To(b[0]), To(b[1]), To(b[2]), To(b[3]), To(b[4]), To(b[5]), To(b[6]), To(b[7])
	}
	for i, n := range rest {
		out[i] = To(n)
	}
}

// UnpackBits fills dst from a bitmap, starting at a bit. It visits only the bits that are set, as end flags are mostly false.
func UnpackBits(dst []uint64, src []byte, from int) {
	clear(dst)
	for at := from &^ 63; at < from+len(dst); at += 64 {
		var word [8]byte
		copy(word[:], src[at/8:])
		for set := binary.LittleEndian.Uint64(word[:]); set != 0; set &= set - 1 {
			i := uint(at + bits.TrailingZeros64(set) - from)
			if i < uint(len(dst)) {
				dst[i] = 1
			}
		}
	}
}
