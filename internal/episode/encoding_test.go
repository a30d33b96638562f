package episode_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// randomBatch has columns that vary in any number of bits, or are mostly zero.
func randomBatch(rng *rand.Rand, n int) *episode.Batch {
	b := new(episode.Batch)
	b.Reset()
	for c := range b.Words {
		base, drop, shift, sparse := rng.Uint64(), rng.IntN(65), rng.IntN(30), rng.IntN(4) == 0
		b.Words[c] = make([]uint64, n)
		for i := range n {
			if !sparse || rng.IntN(9) == 0 {
				b.Words[c][i] = base + rng.Uint64()>>drop<<shift
			}
		}
	}
	for range rng.IntN(3) {
		b.Extra = append(b.Extra, b.Words[rng.IntN(len(b.Words))])
	}
	for i := range n {
		b.OrderKeys.AppendBytes([]byte("tail")[:i%5])
		if i == n-1 || rng.IntN(3) == 0 {
			b.IDs, b.Ends = append(b.IDs, episode.ID{High: rng.Uint64(), Low: uint64(i)}), append(b.Ends, int32(i+1))
		}
	}
	return b
}

func TestSegments(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var segments episode.Segments
	for range 500 {
		want, got := randomBatch(rng, 1+rng.IntN(300)), new(episode.Batch)
		got.Reset()
		rest, err := segments.Read(got, append(segments.Append(nil, want, 0, len(want.IDs)), "rest"...))
		if err != nil || string(rest) != "rest" || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v %v, want %v", got, err, want)
		}
	}
}

func FuzzSegment(f *testing.F) {
	seed := randomBatch(rand.New(rand.NewPCG(1, 1)), 20)
	f.Add(new(episode.Segments).Append(nil, seed, 0, len(seed.IDs)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var b episode.Batch
		if _, err := new(episode.Segments).Read(&b, data); err == nil && (len(b.Words[episode.RowRef]) != b.Len() || b.Start(len(b.IDs)) != b.Len()) {
			t.Error("the columns and runs differ in length")
		}
	})
}

func FuzzIDRange(f *testing.F) {
	seed := episode.IDRange{ID: episode.ID{High: 1, Low: 2}, More: 3, From: -4, Last: 5, Until: 6, EndedAtFlag: true, Origin: 7}
	f.Add(seed.AppendKey(nil), seed.AppendValue(nil))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		var claim, again episode.IDRange
		if _, err := claim.Read(key, value); err != nil {
			return
		}
		if rest, err := again.Read(claim.AppendKey(nil), claim.AppendValue(nil)); err != nil || len(rest) > 0 || again != claim {
			t.Errorf("%+v came back as %+v, %v", claim, again, err)
		}
	})
}
