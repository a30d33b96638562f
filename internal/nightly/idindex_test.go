package nightly

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// The store has no memory, so all blocks are on disk.
func TestAnIndexFindsEveryRangeOfAnID(t *testing.T) {
	for _, maxWidth := range []uint64{1, 5} {
		store := spill.NewStore(t.TempDir(), 0)
		defer store.Close()
		index := idIndex{store: store}
		rng := rand.New(rand.NewPCG(1, maxWidth))
		want := map[uint64][]episode.IDRange{}
		var next uint64
		for range 2000 {
			r := episode.IDRange{ID: episode.ID{Low: next + rng.Uint64N(3)}, More: rng.Uint64N(maxWidth)}
			next = r.End().Low + 1
			for range 1 + rng.IntN(4) {
				r.Last = rng.Int64()
				if err := index.add(&r); err != nil {
					t.Fatal(err)
				}
				for id := r.ID.Low; id < next; id++ {
					want[id] = append(want[id], r)
				}
			}
		}
		if err := index.flush(); err != nil {
			t.Fatal(err)
		}
		var finder idFinder
		for id := range next + 5 {
			got := finder.find(&index, episode.ID{Low: id})
			if !slices.Equal(got, want[id]) || finder.err != nil {
				t.Fatalf("id %d has %v, want %v (%v)", id, got, want[id], finder.err)
			}
		}
	}
}
