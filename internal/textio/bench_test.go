package textio

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// BenchmarkDecode reads four of the seven columns of a shop's events.
func BenchmarkDecode(b *testing.B) {
	const rows = 100_000
	for _, format := range []struct{ name, header, row, null string }{
		{"log.csv", "user_id,timestamp,url,event,revenue,device,country\n", "%032x,%s,https://shop.example/item-%d,view,%s,phone,country-%d\n", ""},
		{"log.jsonl", "", `{"user_id":"%032x","timestamp":"%s","url":"https://shop.example/item-%d","event":"view","revenue":%s,"device":"phone","country":"country-%d"}` + "\n", "null"},
	} {
		rng := rand.New(rand.NewPCG(1, 2))
		var text strings.Builder
		text.WriteString(format.header)
		for i := range rows {
			revenue := format.null
			if i%100 == 0 {
				revenue = "12.5"
			}
			instant := time.UnixMicro(1_767_225_600_000_000 + int64(i)*30_011).UTC().Format(time.RFC3339Nano)
			fmt.Fprintf(&text, format.row, rng.Uint64(), instant, rng.IntN(5000), revenue, rng.IntN(20))
		}
		r := reading{name: format.name, blockSize: 2 << 20}
		schema, all, err := r.infer(text.String())
		if err != nil {
			b.Fatal(err)
		}
		b.Run(format.name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			var d Decoder
			for b.Loop() {
				_, err := r.eachBlock(text.String(), func(f *File, block *Block) error {
					d.Select(schema, all, []int{0, 1, 2, 4})
					return d.Decode(f, block, func(int64, int, []*column.Vector) error { return nil })
				})
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
