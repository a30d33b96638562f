package episode

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/mcbatch/mcbatch/internal/spill"
)

// spelledEpisodes is a Consumer that spells what it is given.
type spelledEpisodes []string

func (s *spelledEpisodes) Fold(e *Episode) error {
	*s = append(*s, fmt.Sprint(e.ID, e.Keys, e.Ending, e.End.Order))
	return nil
}
func (*spelledEpisodes) Carry(*Batch) error    { return nil }
func (*spelledEpisodes) Record(*IDRange) error { return nil }

// assembleWithin shuffles and assembles rows under a limit on the rows of one id.
func assembleWithin(t *testing.T, limit int64, rules Rules, rows *Batch) ([]string, RowCounts, error) {
	t.Helper()
	store := spill.NewStore(t.TempDir(), 1<<24)
	defer store.Close()
	buckets := &spill.Buckets{Store: store}
	shuffler := NewShuffler(buckets, 200)
	if err := errors.Join(shuffler.AddRuns(rows, 0, len(rows.IDs)), shuffler.Flush()); err != nil {
		t.Fatal(err)
	}
	var episodes spelledEpisodes
	a := &Assembler{Rules: &rules, Tally: new(Tally), To: &episodes}
	g := &Grouper{Target: 500, Limit: limit, Assembler: a, Scratch: store, Oversize: new(sync.Mutex)}
	for bucket := range spill.Fanout {
		if err := g.Group(t.Context(), buckets, bucket, func(b *Batch) error { return a.Runs(b, 0, len(b.IDs)) }); err != nil {
			return nil, a.Rows, err
		}
	}
	slices.Sort(episodes)
	return episodes, a.Rows, nil
}

// noisyStream has 10,000 rows, of which that share pass the filter. A few end an episode or follow a pause of 1,000.
func noisyStream(seed uint64, id ID, keptShare float64) *Batch {
	rng := rand.New(rand.NewPCG(seed, 0))
	b := new(Batch)
	b.Reset()
	var order uint64
	for row := range 10_000 {
		order += 1 + rng.Uint64N(20)
		flags := uint64(Filtered)
		if rng.Float64() < keptShare {
			flags = 0
		}
		switch rng.IntN(300) {
		case 0:
			flags |= Terminated
		case 1:
			order += 980 + rng.Uint64N(30)
		}
		for c, word := range map[int]uint64{Key: uint64(row), Reward: math.Float64bits(1), Flags: flags, RowRef: uint64(row), Order: order, Step: uint64(row)} {
			b.Words[c] = append(b.Words[c], word)
		}
	}
	b.IDs = []ID{id}
	b.Ends = []int32{int32(b.Len())}
	return b
}

func TestNeedlessRowsDoNotCountTowardsTheLimit(t *testing.T) {
	stream := Rules{Shape: Shape{HasOrder: true, HasEnd: true, Stream: true}, Filters: true, Idle: 1000}
	stepped := stream
	stepped.HasStep = true
	for _, c := range []struct {
		name      string
		rules     Rules
		id        ID
		keptShare float64
		tooLong   bool
	}{
		{"mostly filtered", stream, ID{Low: 1}, 0.02, false},
		{"no id", stream, NullID, 0.9, false},
		{"wholly filtered, with steps", stepped, ID{Low: 1}, 0, false},
		{"mostly filtered, with steps", stepped, ID{Low: 1}, 0.001, true},
		{"mostly kept", stream, ID{Low: 1}, 0.9, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(5) {
				rows := noisyStream(seed, c.id, c.keptShare)
				want, wantRows, err := assembleWithin(t, math.MaxInt32, c.rules, rows)
				if err != nil {
					t.Fatal(err)
				}
				got, gotRows, err := assembleWithin(t, 1000, c.rules, rows)
				if _, tooLong := errors.AsType[*TooLongError](err); tooLong != c.tooLong {
					t.Fatalf("seed %d: got the error %v", seed, err)
				}
				if !c.tooLong && (!slices.Equal(got, want) || gotRows != wantRows) {
					t.Errorf("seed %d: got %+v %v, want %+v %v", seed, gotRows, got, wantRows, want)
				}
			}
		})
	}
}
