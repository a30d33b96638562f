package spill

import (
	"fmt"
	"testing"
)

func TestSamplesOfLongKeysAreShortAndDistinct(t *testing.T) {
	const keys, shared = 50, 1000
	run := NewSorter(NewStore(t.TempDir(), 1<<30)).Run()
	for i := range keys {
		if err := run.Add(append(fmt.Appendf(nil, "%0*d", shared, i), make([]byte, 1<<20)...), nil); err != nil {
			t.Fatal(err)
		}
	}
	distinct := map[string]bool{}
	for _, sample := range run.run.samples {
		distinct[sample] = true
		if len(sample) > 2*shared {
			t.Fatalf("a sample has %d bytes", len(sample))
		}
	}
	if len(distinct) != keys {
		t.Errorf("%d keys have %d distinct samples", keys, len(distinct))
	}
}
