package compare

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/resulttest"
)

// TestSegmentsArePairedWithTheirControl holds the streaming join against look-ups in a map.
func TestSegmentsArePairedWithTheirControl(t *testing.T) {
	states := []string{"", "a", "ab", "b"}
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 1))
		values := map[[4]string]float64{{"clicks", "arm", "control", "a"}: -1}
		for range 40 {
			draw := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
			key := [4]string{draw("clicks", "orders"), draw("arm", "device"), draw("blue", "control", "control 2"), draw(states...)}
			values[key] = float64(len(values))
		}
		var rows []resulttest.Row
		var groups [][3]string
		for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b [4]string) int { return slices.Compare(a[:], b[:]) }) {
			rows = append(rows, row([]any{key[0], key[1], key[2], key[3]}, values[key], 1, 50))
			if key[1] == "arm" && key[2] != "control" {
				groups = append(groups, [3]string(key[:3]))
			}
		}
		spell := func(metric, segment, state string) string {
			if value, found := values[[4]string{metric, "arm", segment, state}]; found {
				return fmt.Sprint(value)
			}
			return "null"
		}
		var want []string
		for _, g := range slices.Compact(groups) {
			for _, state := range states {
				baseline, value := spell(g[0], "control", state), spell(g[0], g[2], state)
				if baseline != "null" || value != "null" {
					want = append(want, fmt.Sprintf("(%s, arm, %s, %s, %s, %s)", g[0], g[2], state, baseline, value))
				}
			}
		}

		c, _ := openWith(t, Options{Result: resulttest.Save(t, resulttest.SegmentedHeader(), rows...), Pick: breakdown.Pick{By: "arm"}, Against: "control"})
		var got []string
		check(t, c.Table().Scan(t.Context(), func(columns []*column.Vector) error {
			for i := range columns[0].Len() {
				got = append(got, column.RowText(columns[:6], i))
			}
			return nil
		}))
		resulttest.Equal(t, "rows", got, want)
		resulttest.Equal(t, "counted", c.Counts.Total(), int64(len(want)))
	}
}

func TestPicks(t *testing.T) {
	result := resulttest.Save(t, resulttest.SegmentedHeader(),
		row([]any{"orders", "arm", "a", "cart"}, 0, 0, 5),
		row([]any{"orders", "arm", "b", "cart"}, 0, 0, 5),
		row([]any{"orders", "arm", "c", "cart"}, 3, 0.1, 500),
		row([]any{"orders", "device", "tv", "cart"}, 0, 0, 5))

	_, changes := openWith(t, Options{Result: result, Pick: breakdown.Pick{By: "arm", Segment: "b"}, Against: "a"})
	resulttest.Equal(t, "no events on either side do not show that arms are equal", verdicts(changes), []Verdict{WithinNoise})
	resulttest.Equal(t, "their interval is wide", changes[0].Low < -0.5 && changes[0].High > 0.5, true)
	_, changes = openWith(t, Options{Result: result, Baseline: result, Pick: breakdown.Pick{Segment: "tv"}})
	resulttest.Equal(t, "both results are narrowed", verdicts(changes), []Verdict{Unchanged})

	for want, opts := range map[string]Options{
		`no row has metric = "order". The choices are: "orders"`:    {Pick: breakdown.Pick{Metric: "order"}},
		`no row has segment = "tv". The choices are: "a", "b", "c"`: {Pick: breakdown.Pick{By: "arm"}, Against: "tv"},
		"name two segments": {Pick: breakdown.Pick{By: "arm", Segment: "a"}, Against: "a"},
		"give it only one":  {Pick: breakdown.Pick{By: "arm"}, Against: "a", Baseline: result},
	} {
		opts.Result = result
		_, err := Open(t.Context(), resulttest.Store, opts)
		if !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
