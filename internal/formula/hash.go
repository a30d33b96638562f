package formula

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
)

// canonical returns bytes that stand for a value, whatever its width, unit or zone. Results depend on them through hash and path_id.
func canonical(x *node) *node {
	if x.typ.Depth == 0 {
		return toText(alias(x, traits{}))
	}
	return eachText(column.String, func(dst []byte, k *call, row int) []byte {
		from, to := k.args[0].Bounds(row)
		for at := from; at < to; at++ {
			dst = appendDelimited(dst, k.args[0].Elems, at)
		}
		return dst
	}, mapList(x, canonical))
}

// appendDelimited adds a text after its length plus one, or a zero for a null.
func appendDelimited(dst []byte, texts *column.Vector, i int) []byte {
	texts, i = texts.At(i)
	if texts.IsNull(i) {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(texts.Bytes(i))+1)), texts.Bytes(i)...)
}

// hash has 63 bits, so that it is never negative. Several arguments are hashed as the list of them.
func hash(_ string, args []*node) *node {
	spelled := canonical(args[0])
	if len(args) > 1 {
		spelled = canonical(nullIfAnyNull(listOf(mapped(args, canonical))))
	}
	return eachRow(column.Int64, func(k *call, row int) uint64 { return xxh3.Hash(k.args[0].Bytes(row)) >> 1 }, spelled)
}
