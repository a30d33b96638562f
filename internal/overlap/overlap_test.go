package overlap_test

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"

	"github.com/mcbatch/mcbatch/internal/index"
	"github.com/mcbatch/mcbatch/internal/overlap"
)

// sample draws from the ids [from, to) of a bandit log with four keys and rare rewards. Logs of different seeds have the same ids.
func sample(seed, from, to uint64) overlap.Sample {
	var sampler overlap.Sampler
	for id := from; id < to; id++ {
		random := index.Mix(id ^ seed<<40 ^ 1<<60)
		sampler.Add(index.Mix(id), random>>62, []float64{float64(random % 1000 / 999)})
	}
	return sampler.Sample(binary.BigEndian.AppendUint64)
}

func TestOverlaps(t *testing.T) {
	training := sample(1, 0, 10_000)
	for name, c := range map[string]struct {
		other overlap.Sample
		want  bool
	}{
		"the same log":          {sample(1, 0, 10_000), true},
		"a tenth of it":         {sample(1, 0, 1000), true},
		"ten times as much":     {sample(1, 0, 100_000), true},
		"later episodes":        {sample(1, 10_000, 20_000), false},
		"others with those ids": {sample(2, 0, 10_000), false},
		"none":                  {nil, false},
	} {
		if training.Overlaps(c.other) != c.want || c.other.Overlaps(training) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestSamplesMergeAndAreStored(t *testing.T) {
	data, err := json.Marshal(sample(1, 0, 50).Union(sample(1, 50, 10_000)))
	if err != nil {
		t.Fatal(err)
	}
	var got overlap.Sample
	if err := json.Unmarshal(data, &got); err != nil || !slices.Equal(got, sample(1, 0, 10_000)) {
		t.Errorf("the union of two parts is not the sample of the whole: %v", err)
	}
}
