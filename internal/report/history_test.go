package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcbatch/mcbatch/internal/resulttest"
	"github.com/mcbatch/mcbatch/pipeline"
)

// nights updates a result with a log that has 200 episodes of one step on each of those days of March 2026, and one in 1970.
// On day d, d in 100 of them buy.
func nights(t *testing.T, days ...int) string {
	var log strings.Builder
	log.WriteString("episode_id,timestamp,state,reward,terminated\n0,1970-01-02T00:00:00Z,home,false,true\n")
	for _, day := range days {
		for i := range 200 {
			at := time.Date(2026, 3, day, 12, 0, i, 0, time.UTC).Format(time.RFC3339)
			fmt.Fprintf(&log, "%d,%s,%s,%t,true\n", 1000*day+i, at, longURL, i%100 < day)
		}
	}
	input := filepath.Join(t.TempDir(), "log.csv")
	check(t, os.WriteFile(input, []byte(log.String()), 0o600))
	output := filepath.Join(t.TempDir(), "values.parquet")
	result, err := pipeline.Update(t.Context(), pipeline.Options{Inputs: []string{input}, Output: output})
	check(t, err)
	result.Close()
	return output
}

func details(c chart) (all []string) {
	for _, m := range c.Marks {
		text, _, _ := strings.Cut(m.Details, " (") // the interval
		all = append(all, text)
	}
	return all
}

func TestDayByDay(t *testing.T) {
	p, html := open(t, nights(t, 10, 11, 14), "")
	resulttest.Equal(t, "rows", details(p.History.Rows), []string{
		"2026-03-10: 200 rows in 200 episodes", "2026-03-11: 200 rows in 200 episodes",
		"2026-03-12 to 2026-03-13: 0 rows in 0 episodes", "2026-03-14: 200 rows in 200 episodes",
	})
	resulttest.Equal(t, "values", details(p.Views[0].Trends[0]), []string{
		"2026-03-10: 0.100", "2026-03-11: 0.110", "2026-03-12 to 2026-03-13: no value", "2026-03-14: 0.140",
	})
	says(t, html, "stray or unknown day: 1 row")

	p, _ = open(t, nights(t, 10), "")
	resulttest.Equal(t, "one day has no history", p.History, nil)
}

func TestJoinedDaysAreDrawnAtTheirDailyRate(t *testing.T) {
	var days []int
	for day := range 31 {
		days = append(days, 1+day)
	}
	p, _ := open(t, nights(t, days...), "")
	rows := p.History.Rows
	resulttest.Equal(t, "axes", []string{rows.First, rows.Last, rows.High}, []string{"2026-03-01", "2026-03-31", "200"})
	resulttest.Equal(t, "days are joined", len(rows.Marks) < 31, true)
	for _, m := range rows.Marks {
		resulttest.Equal(t, m.Details, m.Plot.High, 100)
	}
}
