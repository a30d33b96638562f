package episode

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// padding follows packed columns, and lets bitpack read in wide loads.
const padding = bitpack.PaddingInt64

// packer stores a column of words as offsets from a base, in only the bits that vary.
type packer struct {
	offsets []uint64
	// data is what is left to unpack. short says that it ended too soon, or is malformed.
	data  []byte
	short bool
}

// AppendColumns packs rows [from, to) of any columns of words, for spilling.
func (p *packer) AppendColumns(dst []byte, columns [][]uint64, from, to int) []byte {
	dst = binary.AppendUvarint(dst, uint64(to-from))
	for _, words := range columns {
		dst = p.pack(dst, words[from:to])
	}
	return append(dst, make([]byte, padding)...)
}

// ReadColumns adds to the columns what one call of AppendColumns packed.
func (p *packer) ReadColumns(columns [][]uint64, data []byte) error {
	p.data = data
	p.short = false
	rows := p.uvarint()
	for c := range columns {
		columns[c] = p.unpack(columns[c], rows)
	}
	if p.short {
		return errSegment
	}
	return nil
}

// Two widths are special: words as they are, and a list of the places and words that are not zero.
const rawWidth, sparseWidth = 64, 255

// variation returns the bits in which the words differ.
func variation(words []uint64) uint64 {
	var some, all uint64 = 0, math.MaxUint64
	blocks, rest := column.Blocks(words)
	for i := range blocks {
		b := &blocks[i]
		some |= b[0] | b[1] | b[2] | b[3] | b[4] | b[5] | b[6] | b[7]
		all &= b[0] & b[1] & b[2] & b[3] & b[4] & b[5] & b[6] & b[7]
	}
	for _, word := range rest {
		some |= word
		all &= word
	}
	return some ^ all
}

// packSparse lists the words that are not zero, unless there are more than limit.
func (p *packer) packSparse(dst []byte, words []uint64, limit int) (_ []byte, fits bool) {
	p.offsets = p.offsets[:0]
	for i, word := range words {
		if word != 0 {
			p.offsets = append(p.offsets, uint64(i))
			if len(p.offsets) > limit {
				return nil, false
			}
		}
	}
	dst = binary.AppendUvarint(append(dst, sparseWidth), uint64(len(p.offsets)))
	for _, i := range p.offsets {
		dst = binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, i), words[i])
	}
	return dst, true
}

func (p *packer) pack(dst []byte, words []uint64) []byte {
	varying := variation(words)
	shift := bits.TrailingZeros64(varying) & 63
	width := bits.Len64(varying >> shift)
	least := words[0] &^ ((1<<width - 1) << shift)
	// Rewards are often mostly zero.
	if width > 32 && (words[0] == 0 || words[len(words)-1] == 0) {
		if sparse, fits := p.packSparse(dst, words, width*len(words)/100); fits {
			return sparse
		}
	}
	if width > 56 {
		return append(append(dst, rawWidth), unsafecast.Slice[byte](words)...)
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(width), byte(shift)), least)
	if width == 0 {
		return dst
	}
	p.offsets = column.Resize(p.offsets, len(words))
	for i, word := range words {
		p.offsets[i] = (word - least) >> (shift & 63)
	}
	size := bitpack.ByteCount(uint(width * len(words)))
	dst = slices.Grow(dst, size+padding)
	bitpack.Pack(dst[len(dst):cap(dst)], p.offsets, uint(width))
	return dst[:len(dst)+size]
}

func (p *packer) uvarint() uint64 {
	n, used := binary.Uvarint(p.data)
	p.data = p.data[max(used, 0):]
	p.short = p.short || used <= 0
	return n
}

// next returns the next n bytes, or nil if they do not come before the padding.
func (p *packer) next(n uint64) []byte {
	p.short = p.short || n > uint64(len(p.data)) || int(n)+padding > len(p.data)
	if p.short {
		return nil
	}
	taken := p.data[:n]
	p.data = p.data[n:]
	return taken
}

// unpack appends n words. They mean nothing if the data turns out short.
func (p *packer) unpack(all []uint64, n uint64) []uint64 {
	all = column.Room(all, int(n))[:len(all)+int(n)]
	words := all[len(all)-int(n):]
	width := p.next(1)
	switch {
	case p.short:
	case width[0] == rawWidth:
		copy(unsafecast.Slice[byte](words), p.next(8*n))
	case width[0] == sparseWidth:
		p.unpackSparse(words)
	default:
		p.unpackOffsets(words, uint(width[0]))
	}
	return all
}

func (p *packer) unpackSparse(words []uint64) {
	clear(words)
	for range p.uvarint() {
		at := p.uvarint()
		word := p.next(8)
		p.short = p.short || at >= uint64(len(words))
		if p.short {
			return
		}
		words[at] = binary.LittleEndian.Uint64(word)
	}
}

func (p *packer) unpackOffsets(words []uint64, width uint) {
	head := p.next(9)
	packed := p.next((uint64(len(words))*uint64(width) + 7) / 8)
	p.short = p.short || width > rawWidth
	if p.short {
		return
	}
	shift := head[0] & 63
	least := binary.LittleEndian.Uint64(head[1:])
	if width == 0 {
		column.Fill(words, least, len(words))
		return
	}
	bitpack.Unpack(words, packed, width)
	for i, word := range words {
		words[i] = word<<shift + least
	}
}
