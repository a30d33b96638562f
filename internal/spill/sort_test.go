package spill_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/spill"
)

func TestSorter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	shapes := []func() []byte{
		func() []byte { return binary.BigEndian.AppendUint64(nil, rng.Uint64()>>rng.IntN(64)) },
		func() []byte { return fmt.Append(nil, "a-prefix-longer-than-sixteen-bytes-", rng.IntN(500)) },
		func() []byte { return slices.Repeat([]byte{byte(255 * rng.IntN(2))}, rng.IntN(200)) },
	}
	// The least buffer makes more runs than one merge takes.
	for _, size := range []int{200, 20_000, 1 << 22} {
		store := spill.NewStore(t.TempDir(), 50_000)
		defer store.Close()
		sorter := spill.NewSorter(store)
		buffer := sorter.Buffer(size)
		var want []string
		for range 6000 {
			key := shapes[rng.IntN(len(shapes))]()
			if err := buffer.Add(key, key); err != nil {
				t.Fatal(err)
			}
			want = append(want, string(key))
		}
		slices.Sort(want)
		err := buffer.Flush()
		for range 2 {
			var got []string
			err = errors.Join(err, sorter.Each(t.Context(), func(_, value []byte) error { got = append(got, string(value)); return nil }))
			if err != nil || !slices.Equal(got, want) || store.Spilled() == 0 {
				t.Fatalf("with a buffer of %d: %v, %d bytes spilled", size, err, store.Spilled())
			}
		}
	}
}

// Runs that are alike, as the tables of shards are, must not make for large slabs.
func TestSlabsAreSmallAndKeepEqualKeysTogether(t *testing.T) {
	const runs, keys, size = 300, 1000, 100
	store := spill.NewStore(t.TempDir(), 1<<20)
	defer store.Close()
	sorter := spill.NewSorter(store)
	var err error
	for range runs {
		run := sorter.Run()
		for key := range keys {
			err = errors.Join(err, run.Add(fmt.Appendf(nil, "a-long-prefix-%04d", key), make([]byte, size)))
		}
		err = errors.Join(err, run.Close())
	}
	merge, mergeErr := sorter.Merge(t.Context())
	var slab spill.Slab
	total := 0
	for err = errors.Join(err, mergeErr); err == nil && merge.More(); {
		before := total
		err = errors.Join(merge.Next(t.Context(), &slab), slab.Drain(func(key, _ []byte) error {
			if total++; string(key) != fmt.Sprintf("a-long-prefix-%04d", (total-1)/runs) {
				return fmt.Errorf("record %d has the key %s", total, key)
			}
			return nil
		}))
		if total%runs != 0 || (total-before)*size > 3<<20 {
			t.Fatalf("a slab has the records from %d to %d", before, total)
		}
	}
	if err != nil || total != runs*keys {
		t.Errorf("%d records: %v", total, err)
	}
}

func TestSpillFailure(t *testing.T) {
	_, err := spill.NewStore(filepath.Join(t.TempDir(), "gone"), 0).Put([]byte("x"))
	if err == nil || !strings.Contains(err.Error(), "cannot spill to") || !strings.Contains(err.Error(), "--spill-dir") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSorter(b *testing.B) {
	const records = 1 << 20
	var key [8]byte
	for b.Loop() {
		sorter := spill.NewSorter(spill.NewStore(b.TempDir(), 1<<30))
		buffer := sorter.Buffer(8 << 20)
		for range records {
			binary.BigEndian.PutUint64(key[:], rand.Uint64())
			_ = buffer.Add(key[:], key[:])
		}
		if err := errors.Join(buffer.Flush(), sorter.Each(b.Context(), func(_, _ []byte) error { return nil })); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/records, "ns/record")
}
