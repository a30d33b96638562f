package keys_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// Each key must have one code for good, however coders race while the codec turns from numbering to packing.
func TestCodesOfManyCompositeKeys(t *testing.T) {
	const rows, batchRows = 200_000, 1000
	unsigned := column.Type{Kind: column.Uint, Bits: 64, Unsigned: true}
	edges := []int64{0, -1, 1<<20 - 1, 1 << 20, -1 << 20, -1<<20 - 1, 1<<30 - 1, 1 << 30, -1 << 30, -1<<30 - 1, math.MaxInt64, math.MinInt64 + 1}
	for _, types := range [][]column.Type{{column.Int64, column.Int64}, {column.Int64, unsigned, column.Int64}} {
		rng, columns, codec := rand.New(rand.NewPCG(1, 2)), column.New(types...), keys.NewCodec(types)
		for range rows {
			for _, v := range columns {
				n := rng.Int64N(2000) - 20
				if rng.IntN(50) == 0 {
					n = edges[rng.IntN(len(edges))]
				}
				v.AppendWord(uint64(n))
			}
		}
		var codes [2][rows]uint64
		var coders sync.WaitGroup
		for i := range codes {
			coders.Go(func() {
				coder, batch := codec.NewCoder(), make([]*column.Vector, len(types))
				for turn := 0; turn < rows; turn += batchRows {
					from := (turn + i*rows/2) % rows
					for c, v := range columns {
						batch[c] = new(v.Slice(from, from+batchRows))
					}
					copy(codes[i][from:], coder.Codes(batch))
				}
			})
		}
		coders.Wait()
		for row, code := range &codes[0] {
			key := column.AppendRowKey(nil, columns, row)
			if code != codes[1][row] || code != codec.Code(key) || !bytes.Equal(codec.AppendKey(nil, code), key) {
				t.Fatalf("%s has the codes %x, %x and %x", keys.Text(types, key), code, codes[1][row], codec.Code(key))
			}
		}
		if held := codec.Numbered(); held > rows*4/5 {
			t.Errorf("%d keys of %v are in memory", held, types)
		}
	}
}
