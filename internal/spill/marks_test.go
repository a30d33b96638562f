package spill

import (
	"fmt"
	"testing"
)

func TestMarksOfLongKeysAreShortAndDistinct(t *testing.T) {
	const keys, shared = 50, 1000
	run := NewSorter(NewStore(t.TempDir(), 1<<30)).Run()
	for i := range keys {
		if err := run.Add(append(fmt.Appendf(nil, "%0*d", shared, i), make([]byte, 1<<20)...), nil); err != nil {
			t.Fatal(err)
		}
	}
	distinct := map[string]bool{}
	for _, mark := range run.run.marks {
		if distinct[mark] = true; len(mark) > 2*shared {
			t.Fatalf("a mark has %d bytes", len(mark))
		}
	}
	if len(distinct) != keys {
		t.Errorf("%d keys have %d distinct marks", keys, len(distinct))
	}
}
