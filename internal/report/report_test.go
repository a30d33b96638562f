package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/histogram"
)

func TestReplacesOnlyPages(t *testing.T) {
	result, dir := save(t, textKey, row{"a", 1, 0.1, 50}), t.TempDir()
	for name, content := range map[string]string{"short": "hi", "page": "<!DOCTYPE html>\n" + strings.Repeat("<p>mine", 20)} {
		path := filepath.Join(dir, name)
		check(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := Write(t.Context(), store, Options{Result: result, Output: path})
		equal(t, name+" is refused", errors.Is(err, fault.ErrUsage), true)
		after, err := os.ReadFile(path)
		check(t, err)
		equal(t, name, string(after), content)
	}
	for range 2 {
		opts := Options{Result: result, Output: filepath.Join(dir, "page.html")}
		summary, err := Write(t.Context(), store, opts)
		check(t, err)
		equal(t, "summary", *summary, Summary{Output: opts.Output, Keys: 1, Listed: 1})
	}
}

func TestTableHoldsIntervals(t *testing.T) {
	p, _ := open(t, save(t, textKey, row{"a", 1, 0.5, 5}, row{"b", -2, null, 1}, row{"c", 3, 0, 1200}), "")
	equal(t, "rows", p.Table.Rows, [][]string{
		{"a", "1.000000", "-0.388223", "2.388223", "5", "5", "thin"}, // Student's quantile is 2.776445
		{"b", "-2.000000", "-", "-", "1", "1", "thin"},
		{"c", "3.000000", "3.000000", "3.000000", "1,200", "1,200", "enough"},
	})
}

func TestThinStatesDoNotCrowdOutOthers(t *testing.T) {
	var rows []row
	for i := range 18 {
		rows = append(rows, row{i, float64(i), 0.1, 30})
	}
	rows = append(rows, row{100, 99, null, 1}, row{101, 22, 0, 2}, row{102, 20, 0.2, 29}, row{103, -99, 50, 3}, row{104, -5, 0.2, 20})
	p, _ := open(t, save(t, intKey, rows...), "")
	equal(t, "best", names(p.Extremes[0]), strings.Fields("102 17 16 15 14 13 12 11 10 9"))
	equal(t, "worst", names(p.Extremes[1]), strings.Fields("8 7 6 5 4 3 2 1 0 104"))
	equal(t, "thin", p.Survey.Thin, 5)
}

func TestLargeResultSaysWhatIsLeftOut(t *testing.T) {
	rows := make([]row, 30_000)
	for i := range rows {
		rows[i] = row{i, float64(i), 1, 40}
	}
	rows[20_000].episodes = 41
	p, html := open(t, save(t, intKey, rows...), "")
	equal(t, "best", names(p.Extremes[0])[0], "29999")
	equal(t, "the row with the most evidence", p.Table.Rows[tableRows-1][0], "20000")
	equal(t, "values", p.Distributions[0].Count, 30_000)
	says(t, html, "holds 5,200 of 30,000 states")
	equal(t, "under a megabyte", len(html) < 1<<20, true)
}

func TestOddValues(t *testing.T) {
	empty := save(t, textKey)
	_, html := open(t, empty, "")
	says(t, html, "The table is empty")

	odd := save(t, textKey, row{"a", null, null, 3}, row{"b", inf, inf, 40}, row{"c", 1e308, 1e308, 40}, row{"d", -1e308, 0, 40})
	p, html := open(t, odd, "")
	says(t, html, "lack of a value: 1 state", "infinite value: 1 state")
	equal(t, "extremes", fmt.Sprint(names(p.Extremes[0]), names(p.Extremes[1])), "[c] [d]")

	p, _ = open(t, empty, odd)
	equal(t, "against a full baseline", p.Comparison.Changes, Changes{Gone: 4})
	p, _ = open(t, odd, odd)
	equal(t, "against itself", p.Comparison.Changes, Changes{Unchanged: 2, NotTestable: 2})
}

func TestLengthsGetWholeBars(t *testing.T) {
	bars := func(lengths ...float64) []bar {
		var h histogram.Histogram
		for _, length := range lengths {
			h.Add(length)
		}
		return newDistribution("", "", h, true).Bars
	}
	equal(t, "short", bars(1, 1, 2, 4), []bar{{"1", 2, 100}, {"2", 1, 50}, {"3", 0, 0}, {"4", 1, 50}})
	equal(t, "long", bars(9, 15, 16, 100)[:2], []bar{{"8 to 15", 2, 100}, {"16 to 23", 1, 50}})
	equal(t, "equal", bars(7, 7), nil)
}

func TestScale(t *testing.T) {
	s := scale{-0.8, 0.95}
	equal(t, "ticks", s.ticks(0), []tick{{17.14, "−0.5"}, {45.71, "0.0"}, {74.29, "0.5"}})
	equal(t, "no minus zero", s.Short(-0.001), "0.00")
	equal(t, "large and close", scale{1e9, 1e9 + 2}.Short(1e9+0.5), "1000000000.50")
	equal(t, "tiny", scale{0, 2e-9}.Short(1.234e-9), "1.2e−09")
}

func TestReadable(t *testing.T) {
	equal(t, "hidden", readable("a\u202e\x00\xff"), `a\u202e\x00\xff`)
	equal(t, "long", readable(strings.Repeat("é", 300)), strings.Repeat("é", longestText)+"…")
}
