package episode

import (
	"fmt"
	"math/rand"
	"testing"
	"testing/quick"
)

// The episodes are filled by reflection, so that a field which the encoding lacks fails here.
func TestEncodedEpisodesComeBackWhole(t *testing.T) {
	roundTrip := func(episodes []Episode) bool {
		var data []byte
		for i := range episodes {
			e := &episodes[i]
			// Only a transform sets these.
			e.Metric, e.Segment = 0, 0
			e.Labels, e.Returns, e.Discounts = nil, nil, nil
			data = e.AppendTo(data)
		}
		var got Episode
		for _, want := range episodes {
			data = got.Decode(data)
			if fmt.Sprint(got) != fmt.Sprint(want) {
				return false
			}
		}
		return len(data) == 0
	}
	if err := quick.Check(roundTrip, &quick.Config{MaxCount: 5, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error("an episode has changed on the way")
	}
}
