package episode_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/spill"
)

// Stretches a little longer than the window, taken by two workers in turn, need no sorting afterwards.
func TestShuffleKeepsInputOrder(t *testing.T) {
	const window, stretches, ids = 1000, 6, 7
	store := spill.NewStore(t.TempDir(), 1<<20)
	defer store.Close()
	buckets := &spill.Buckets{Store: store}
	shufflers := []*episode.Shuffler{episode.NewShuffler(buckets, window), episode.NewShuffler(buckets, window)}
	for stretch := range stretches {
		var b episode.Batch
		for row := range window {
			for _, c := range []int{episode.Key, episode.Reward, episode.Flags, episode.RowRef} {
				b.Words[c] = append(b.Words[c], uint64(stretch*window+row))
			}
			b.IDs, b.Ends = append(b.IDs, episode.ID{Low: uint64(row % ids)}), append(b.Ends, int32(row+1))
		}
		s := shufflers[stretch%len(shufflers)]
		if err := errors.Join(s.AddRuns(&b, 0, window), s.Break()); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(shufflers[0].Flush(), shufflers[1].Flush()); err != nil {
		t.Fatal(err)
	}
	grouper, rows := episode.Grouper{Target: 1 << 20, Limit: 1 << 20, Scratch: store, Oversize: new(sync.Mutex)}, 0
	for bucket := range spill.Fanout {
		err := grouper.Group(t.Context(), buckets, bucket, func(b *episode.Batch) error {
			for run := range b.IDs {
				if !slices.IsSorted(b.Words[episode.RowRef][b.Start(run):b.Start(run+1)]) {
					t.Errorf("the rows of id %d are out of order", b.IDs[run].Low)
				}
			}
			rows += b.Len()
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if rows != stretches*window {
		t.Errorf("got %d rows", rows)
	}
}
