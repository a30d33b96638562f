package parquetio

import (
	"math"
	"slices"
	"testing"
)

func TestAllBelow(t *testing.T) {
	for _, limit := range []int{1, 2, 1000, math.MaxInt32} {
		valid := slices.Repeat([]int32{int32(limit - 1), 0, int32(limit - 1)}, 7)
		if !allBelow(valid, limit) {
			t.Errorf("%v is not below %d", valid, limit)
		}
		for at := range valid {
			for _, bad := range []int32{int32(limit), math.MaxInt32, -1, math.MinInt32} {
				values := slices.Clone(valid)
				values[at] = bad
				if allBelow(values, limit) {
					t.Errorf("%d at index %d passes for below %d", bad, at, limit)
				}
			}
		}
	}
}
