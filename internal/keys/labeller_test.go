package keys

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mcbatch/mcbatch/internal/column"
)

// There are more pairs than the cache has places, and its stride changes as labels come.
func TestLabellerSpellsEachPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := column.Type{Kind: column.Text}
	l := Labeller{From: NewCodec([]column.Type{column.Int64}), To: NewCodec([]column.Type{text, column.Int64})}
	codes := make([]uint64, 500)
	for batch := range 400 {
		for i := range codes {
			codes[i] = random.Uint64N(20_000)
		}
		l.SetKeys(codes)
		label := AppendLabel(nil, fmt.Sprint("segment ", random.IntN(1+batch/4)))
		for i, code := range l.Codes(l.Label(label), 0, len(codes)) {
			got := l.To.AppendKey(nil, code)
			want := l.From.AppendKey(bytes.Clone(label), codes[i])
			if !bytes.Equal(got, want) {
				t.Fatalf("batch %d, key %d: got %q, want %q", batch, i, got, want)
			}
		}
	}
}
