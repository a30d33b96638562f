package rowsort

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/spill"
)

func TestSortIsStableAndBounded(t *testing.T) {
	const blocks, blockRows = 20, 100
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		span := 1 + random.Uint64N(1<<random.IntN(40))
		limit := 1 + random.IntN(300)
		store := spill.NewStore(t.TempDir(), 16<<10)
		sorter := New(store, 2, limit, span)
		want := make([][2]uint64, blocks*blockRows)
		for i := range want {
			want[i] = [2]uint64{random.Uint64N(span) >> random.IntN(20), uint64(i)}
		}
		for _, rank := range random.Perm(blocks) {
			columns := make([][]uint64, 2)
			for _, row := range want[rank*blockRows:][:blockRows] {
				columns[0] = append(columns[0], row[0])
				columns[1] = append(columns[1], row[1])
			}
			if err := sorter.Add(new(Buffers), uint64(rank), columns); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortStableFunc(want, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
		for range 2 {
			var got [][2]uint64
			err := sorter.Each(t.Context(), func(columns [][]uint64) error {
				if rows := len(columns[0]); rows > 8*(limit+blockRows) {
					t.Errorf("seed %d: a batch has %d rows, with a limit of %d", seed, rows, limit)
				}
				for i := range columns[0] {
					got = append(got, [2]uint64{columns[0][i], columns[1][i]})
				}
				return nil
			})
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d: the rows are out of order, or lost: %v", seed, err)
			}
		}
		store.Close()
	}
}
