package report

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/breakdown"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/compare"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/histogram"
	"github.com/mcbatch/mcbatch/internal/resulttest"
	"github.com/mcbatch/mcbatch/sink"
)

func TestReplacesOnlyPages(t *testing.T) {
	result, dir := save(t, textKey, row("a", 1, 0.1, 50)), t.TempDir()
	c, err := compare.Open(t.Context(), resulttest.Store, compare.Options{Result: result})
	check(t, err)
	for name, content := range map[string]string{"short": "hi", "page": "<!DOCTYPE html>\n" + strings.Repeat("<p>mine", 20)} {
		path := filepath.Join(dir, name)
		check(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := Write(t.Context(), resulttest.Store, c, path)
		resulttest.Equal(t, name+" is refused", errors.Is(err, fault.ErrUsage), true)
		after, err := os.ReadFile(path)
		check(t, err)
		resulttest.Equal(t, name, string(after), content)
	}
	for range 2 {
		path := filepath.Join(dir, "page.html")
		summary, err := Write(t.Context(), resulttest.Store, c, path)
		check(t, err)
		resulttest.Equal(t, "summary", *summary, Summary{Output: path, Keys: 1, Listed: 1})
	}
}

func TestTableHoldsIntervals(t *testing.T) {
	p, _ := open(t, save(t, textKey, row("a", 1, 0.5, 5), row("b", -2, null, 1), row("c", 0, 0.001, 1_000_000)), "")
	resulttest.Equal(t, "without an interval", p.Table.Rows[1], []string{"b", "-2.000000", "-", "-", "1", "1", "thin"})
	c := p.Table.Rows[2]
	resulttest.Equal(t, "the normal interval", []string{c[2][:7], c[3][:6], c[4], c[6]}, []string{"-0.0019", "0.0019", "1,000,000", "enough"})
}

func TestOutlierDoesNotRoundOthersAway(t *testing.T) {
	p, _ := open(t, save(t, textKey, row("a", 5000, 10, 1e7), row("b", 0.359, 0.019, 1e7), row("c", 0.2, 0.01, 1e7), row("d", 0.1, 0.01, 1e7)), "")
	l := p.Views[0].Extremes
	resulttest.Equal(t, "values", texts(l, 1), []string{"5000.0", "0.359", "0.200", "0.100"})
	resulttest.Equal(t, "interval", texts(l, 2)[1], "0.322 to 0.397")
	resulttest.Equal(t, "the outlier's mark", l.Rows[0].Plot.Class, "above")
	resulttest.Equal(t, "the others are spread out", l.Rows[1].Plot.Value-l.Rows[3].Plot.Value > 50, true)
}

func TestFigure(t *testing.T) {
	for want, c := range map[string][2]float64{
		"0.359": {0.3591, 200}, "0.35912": {0.359123, 0.0004}, "0": {1e-17, 0.1}, "−12.3": {-12.34, 5},
		"1000000000.50": {1e9 + 0.5, 0.2}, "0.000123": {0.0001234, inf}, "–": {null, 1}, "−∞": {-inf, null},
	} {
		resulttest.Equal(t, "figure", figure(c[0], c[1]), want)
	}
}

func TestBestActions(t *testing.T) {
	h := resulttest.Header(textKey[0], column.Field{Name: "action", Type: column.Int64})
	h.ActionParts = 1
	p, html := open(t, resulttest.Save(t, h,
		row([]any{"alone", 0}, 0, 0.01, 1000),
		row([]any{"clear", 0}, 0, 0.01, 1000), row([]any{"clear", 1}, 0.5, 0.01, 1000), row([]any{"clear", 2}, 0.3, 0.01, 1000),
		row([]any{"close", 0}, 0.51, 0.01, 1000), row([]any{"close", 1}, 0, 0.01, 1000), row([]any{"close", 2}, 0.5, 0.01, 1000),
		row([]any{"lucky", 0}, 1, null, 1), row([]any{"lucky", 1}, 0.5, 0.01, 1000), row([]any{"lucky", 2}, 0, 0.01, 1000),
	), "")
	resulttest.Equal(t, "marks", tableTexts(p, "best"), []string{"only action", "", "clearly", "", "not clearly", "", "", "", "not clearly", ""})
	says(t, html, "clearly best in 1 of 4 states")
}

func TestGoneStatesHaveNoEvidence(t *testing.T) {
	p, _ := open(t, save(t, textKey, row("a", 0, 0.1, 5), row("b", 0, 0.1, 50)), save(t, textKey, row("c", 0, 0.1, 50)))
	resulttest.Equal(t, "evidence", tableTexts(p, "evidence"), []string{"thin", "enough", "none"})
}

func TestFilesOfOneNameAreToldApart(t *testing.T) {
	for want, locations := range map[[2]string][2]string{
		{"b.parquet", "a.parquet"}:         {"x/b.parquet", "y/a.parquet"},
		{"tue/out/v.pq", "mon/out/v.pq"}:   {"s3://r/tue/out/v.pq", "s3://r/mon/out/v.pq"},
		{"v.parquet", "archive/v.parquet"}: {"v.parquet", "archive/v.parquet"},
		{"v.parquet", "v.parquet"}:         {"x/v.parquet", "x/v.parquet"},
	} {
		result, baseline := titles(&compare.Comparison{Result: &sink.Result{Location: locations[0]}, Baseline: &sink.Result{Location: locations[1]}})
		resulttest.Equal(t, "titles", [2]string{result, baseline}, want)
	}
}

func TestThinStatesDoNotCrowdOutOthers(t *testing.T) {
	var rows []resulttest.Row
	for i := range 18 {
		rows = append(rows, row(i, float64(i), 0.1, 30))
	}
	rows = append(rows, row(100, 99, null, 1), row(101, 22, 0, 2), row(102, 20, 0.2, 29), row(103, -99, 50, 3), row(104, -5, 0.2, 20))
	p, _ := open(t, save(t, intKey, rows...), "")
	resulttest.Equal(t, "best and worst", texts(p.Views[0].Extremes, 0), strings.Fields("102 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0 104"))
	resulttest.Equal(t, "thin", p.Views[0].Thin, 5)
}

func TestLargeResultSaysWhatIsLeftOut(t *testing.T) {
	rows := make([]resulttest.Row, 30_000)
	for i := range rows {
		rows[i] = row(i, float64(i), 1, 40)
	}
	rows[20_000] = row(20_000, 20_000, 1, 41)
	p, html := open(t, save(t, intKey, rows...), "")
	resulttest.Equal(t, "best", texts(p.Views[0].Extremes, 0)[0], "29999")
	resulttest.Equal(t, "the row with the most evidence", p.Table.Rows[tableRows-1][0], "20000")
	resulttest.Equal(t, "values", p.Views[0].Distributions[0].Count, 30_000)
	says(t, html, "holds 5,200 of 30,000 states")
	resulttest.Equal(t, "under a megabyte", len(html) < 1<<20, true)
}

func TestOddValues(t *testing.T) {
	empty := save(t, textKey)
	_, html := open(t, empty, "")
	says(t, html, "The table is empty")

	odd := save(t, textKey, row("a", null, null, 3), row("b", inf, inf, 40), row("c", 1e308, 1e308, 40), row("d", -1e308, 0, 40))
	p, html := open(t, odd, "")
	says(t, html, "lack of a value: 1 state", "infinite value: 1 state")
	resulttest.Equal(t, "extremes", texts(p.Views[0].Extremes, 0), []string{"c", "d"})

	p, html = open(t, empty, odd)
	resulttest.Equal(t, "against a full baseline", p.Counts, compare.Counts{Gone: 4})
	says(t, html, "Nothing could be compared")
	p, _ = open(t, odd, odd)
	resulttest.Equal(t, "against itself", p.Counts, compare.Counts{Unchanged: 2, NotTestable: 2})
}

func TestLengthsGetWholeBars(t *testing.T) {
	bars := func(lengths ...float64) []bar {
		var h histogram.Histogram
		for _, length := range lengths {
			h.Add(length)
		}
		return newDistribution("", "", h, true).Bars
	}
	resulttest.Equal(t, "short", bars(1, 1, 2, 4), []bar{{"1", 2, 100}, {"2", 1, 50}, {"3", 0, 0}, {"4", 1, 50}})
	resulttest.Equal(t, "long", bars(9, 15, 16, 100)[:2], []bar{{"8 to 15", 2, 100}, {"16 to 23", 1, 50}})
	resulttest.Equal(t, "equal", bars(7, 7), nil)
}

func TestScale(t *testing.T) {
	s := scale{-0.8, 0.95}
	resulttest.Equal(t, "ticks", s.ticks(0), []tick{{17.14, "−0.5"}, {45.71, "0.0"}, {74.29, "0.5"}})
	resulttest.Equal(t, "no minus zero", s.Label(-0.001), "0.00")
	resulttest.Equal(t, "large and close", scale{1e9, 1e9 + 2}.Label(1e9+0.5), "1000000000.50")
	resulttest.Equal(t, "tiny", scale{0, 2e-9}.Label(1.234e-9), "1.2e−09")
}

func TestReadable(t *testing.T) {
	resulttest.Equal(t, "hidden", readable("a\u202e\x00\xff"), `a\u202e\x00\xff`)
	long := strings.Repeat("é", 150)
	short := readable("start" + long + "a" + long + "end")
	resulttest.Equal(t, "ends", strings.HasPrefix(short, "starté") && strings.HasSuffix(short, "éend"), true)
	resulttest.Equal(t, "length", len([]rune(short)) <= maxTextLength, true)
	resulttest.Equal(t, "another middle", short == readable("start"+long+"b"+long+"end"), false)
}

// segmented saves a result with two metrics and two segments.
func segmented(t *testing.T) string {
	return resulttest.Save(t, resulttest.SegmentedHeader(),
		row([]any{"orders", "age", "18 to 30", longURL}, 0.9, 0.01, 1000),
		row([]any{"orders", "age", "over 30", "cart"}, 0.3, 0.01, 1000),
		row([]any{"orders", "age", "over 30", longURL}, 0.1, 0.01, 1000),
		row([]any{"orders", "all", "", "cart"}, 0.3, 0.01, 1000),
		row([]any{"orders", "all", "", "home"}, 0.2, 0.01, 1000),
		row([]any{"revenue", "all", "", "cart"}, 2, 0.1, 1000))
}

func TestPickedMetric(t *testing.T) {
	p, _ := openWith(t, compare.Options{Result: segmented(t), Pick: breakdown.Pick{Metric: "revenue"}})
	resulttest.Equal(t, "views", len(p.Views), 1)
	resulttest.Equal(t, "rows", tableTexts(p, "metric"), []string{"revenue"})
}

func TestSegmentsAgainstAControl(t *testing.T) {
	p, html := openWith(t, compare.Options{Result: segmented(t), Pick: breakdown.Pick{By: "age"}, Against: "over 30"})
	resulttest.Equal(t, "verdicts", tableTexts(p, "verdict"), []string{"gone", "rose", "control", "control"})
	says(t, html, "Each segment against", "1 state moved by more than noise")
}

func TestManySegmentsAreNotAllCharted(t *testing.T) {
	var rows []resulttest.Row
	for i := range 100 {
		rows = append(rows, row([]any{"orders", "age", strconv.Itoa(100 + i), "cart"}, 0, 0.1, 50))
	}
	rows = append(rows, row([]any{"orders", "all", "", "cart"}, 0, 0.1, 50))
	p, html := open(t, resulttest.Save(t, resulttest.SegmentedHeader(), rows...), "")
	resulttest.Equal(t, "the first", p.Views[0].Title(), "orders, all episodes")
	resulttest.Equal(t, "rows", p.Listed(), 101)
	says(t, html, "77 more have no charts")
}
