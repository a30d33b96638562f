package episode_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
)

// randomRows has columns that vary in any number of bits.
func randomRows(rng *rand.Rand, n int) *episode.Rows {
	rows := new(episode.Rows)
	rows.Reset()
	for c := range rows.Words {
		base, drop, shift := rng.Uint64(), rng.IntN(65), rng.IntN(30)
		for range n {
			rows.Words[c] = append(rows.Words[c], base+rng.Uint64()>>drop<<shift)
		}
	}
	for i := range n {
		rows.Tails.AppendBytes([]byte("tail")[:i%5])
	}
	return rows
}

func TestSegments(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		want := randomRows(rng, 1+rng.IntN(300))
		var scratch, got episode.Rows
		scratch.Append(want, 0, want.Len())
		rest, err := got.ReadSegment(append(episode.AppendSegment(nil, &scratch, 0, want.Len()), "rest"...))
		if err != nil || string(rest) != "rest" || !slices.EqualFunc(got.Words[:], want.Words[:], slices.Equal) || !slices.Equal(got.Tails.Data, want.Tails.Data) {
			t.Fatalf("got %v %v, want %v", got, err, want)
		}
	}
}

func FuzzSegment(f *testing.F) {
	f.Add(episode.AppendSegment(nil, randomRows(rand.New(rand.NewPCG(1, 1)), 9), 0, 9))
	f.Fuzz(func(t *testing.T, data []byte) {
		var rows episode.Rows
		if _, err := rows.ReadSegment(data); err == nil && len(rows.Words[episode.Place]) != rows.Len() {
			t.Error("the columns differ in length")
		}
	})
}

func FuzzClaim(f *testing.F) {
	seed := episode.Claim{ID: episode.ID{High: 1, Low: 2}, More: 3, From: -4, Last: 5, Until: 6, Clean: true, Origin: 7}
	f.Add(seed.AppendKey(nil), seed.AppendValue(nil))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		var claim, again episode.Claim
		if _, err := claim.Read(key, value); err != nil {
			return
		}
		if rest, err := again.Read(claim.AppendKey(nil), claim.AppendValue(nil)); err != nil || len(rest) > 0 || again != claim {
			t.Errorf("%+v came back as %+v, %v", claim, again, err)
		}
	})
}
