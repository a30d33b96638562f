package report

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/resulttest"
)

const longURL = "https://shop.example/catalog/kitchen/espresso-machines/item-004217"

// browser is a tab that shows pages from loopback.
type browser struct {
	t   *testing.T
	ctx context.Context

	mutex    sync.Mutex
	requests []string
}

func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	}
	check(t, err)
	flags := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Headless, chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.WSURLReadTimeout(2 * time.Minute)}
	for _, name := range strings.Fields("disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync hide-scrollbars") {
		flags = append(flags, chromedp.Flag(name, true))
	}
	b := &browser{t: t}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, flags...)
	t.Cleanup(cancel)
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "data:") {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			b.requests = append(b.requests, e.Request.URL)
		}
	}))
	t.Cleanup(cancel)
	return b
}

// show loads a page on a screen of that width, and returns its address.
func (b *browser) show(html string, width int64) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) }))
	b.t.Cleanup(server.Close)
	check(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800), chromedp.Navigate(server.URL)))
	return server.URL + "/"
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	check(b.t, err)
	return value
}

func (b *browser) click(selector string) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(selector))))
}

// texts returns the texts of the elements that are visible, and for which a JavaScript condition on e holds.
func (b *browser) texts(selector, condition string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility() && (%s)).map(e => e.textContent)`, selector, condition))
}

// keys returns the first column of the table.
func (b *browser) keys() []string { return b.texts("#states td:first-child", "true") }

func (b *browser) sortBy(column int) []string {
	b.click(fmt.Sprintf("#states th:nth-child(%d) button", column))
	return b.keys()
}

func (b *browser) search(text string) []string {
	evaluate[bool](b, fmt.Sprintf(`(box => { box.value = %q; return box.dispatchEvent(new Event("input")) })(document.getElementById("search"))`, text))
	return b.keys()
}

// checkFits wants the page no wider than the screen, and every cell of a list whole and on it.
func (b *browser) checkFits() {
	b.t.Helper()
	resulttest.Equal(b.t, "width beyond the screen", evaluate[int](b, `document.documentElement.scrollWidth - innerWidth`), 0)
	resulttest.Equal(b.t, "lists that scroll", b.texts(".list", "e.scrollWidth > e.clientWidth"), []string{})
	resulttest.Equal(b.t, "cells off the screen", b.texts(".list td", "e.getBoundingClientRect().right > innerWidth"), []string{})
}

func TestInBrowser(t *testing.T) {
	b := newBrowser(t)
	for name, test := range map[string]func(*testing.T, *browser){
		"text stays text": testText, "sorting": testSorting, "search": testSearch, "long names": testLongNames, "maps": testMaps, "picker": testPicker, "days": testDays,
	} {
		t.Run(name, func(t *testing.T) {
			b.t = t
			test(t, b)
		})
	}
}

func testText(t *testing.T, b *browser) {
	const markup = `</script><img src="/leak" onerror="document.title='ran'"><!--`
	const persian, emoji = "می\u200cخواهم!", "👩\u200d💻"
	key := []column.Field{{Name: "<u>name</u>", Type: column.String}}
	result := save(t, key, row(markup, 100, 1, 500), row("a\u202eb", -3, null, 1), row(persian, 0, 1, 50), row(emoji, 0, 1, 50))
	_, html := open(t, result, save(t, key, row(markup, 0, 1, 500)))
	address := b.show(html, 360)
	resulttest.Equal(t, "keys", b.keys(), []string{markup, `a\u202eb`, persian, emoji})
	resulttest.Equal(t, "text in the lists", b.texts("#changes td", "true")[0], markup)
	resulttest.Equal(t, "elements from the log", evaluate[int](b, `document.querySelectorAll("img, u").length`), 0)
	resulttest.Equal(t, "right to left, in each list", b.texts(".key span", `getComputedStyle(e).direction == "rtl"`), []string{persian, persian, persian})
	resulttest.Equal(t, "search for markup", b.search("<img"), []string{markup})

	b.mutex.Lock()
	defer b.mutex.Unlock()
	resulttest.Equal(t, "requests", b.requests[slices.Index(b.requests, address):], []string{address})
}

func testSorting(t *testing.T, b *browser) {
	rows := []resulttest.Row{row("infinite", inf, null, 40)}
	for i := range 30 { // all of these values are shown as 1.000000
		rows = append(rows, row(fmt.Sprintf("item %02d", i), 1+float64(i)*1e-9, 1, int64(100*(i+1))))
	}
	rows = append(rows, row("null", null, null, 2))
	_, html := open(t, save(t, textKey, rows...), "")
	b.show(html, 360)
	resulttest.Equal(t, "rows at first", len(b.keys()), 25)
	b.click("#more")
	keys := b.sortBy(2)
	resulttest.Equal(t, "by value, downward", slices.Concat(keys[:2], keys[30:]), []string{"infinite", "item 29", "item 00", "null"})
	keys = b.sortBy(2)
	resulttest.Equal(t, "by value, upward", slices.Concat(keys[:2], keys[30:]), []string{"item 00", "item 01", "infinite", "null"})
	resulttest.Equal(t, "by episodes", b.sortBy(5)[:2], []string{"item 29", "item 28"})
}

func testSearch(t *testing.T, b *browser) {
	const query = "/p?utm=mail"
	long := strings.Repeat("x", 300)
	key := []column.Field{{Name: "page", Type: column.String}, {Name: "usable_ace", Type: column.Boolean}, {Name: "speed", Type: column.Float64}}
	result := save(t, key,
		row([]any{query, true, 1.0}, -0.35912, 0.01, 50),
		row([]any{"Gift", true, 0.30000000000000004}, 0.2, 0.01, 118),
		row([]any{"Gift Cards", false, 1.0}, 0, 0.01, 1184),
		row([]any{long, true, 1.0}, 0.6, 0.01, 50))
	p, html := open(t, result, save(t, key, row([]any{"Gift Cards", false, 1.0}, 0.001, 0.01, 1000)))
	b.show(html, 1200)
	for typed, want := range map[string][]string{
		"verdict=within noise":           {"Gift Cards"},
		"page=Gift Cards":                {"Gift Cards"},
		`page="gift cards"`:              {"Gift Cards"},
		"page=Gift":                      {"Gift"},
		"page=gift cards verdict=new":    {},
		"verdict=new GIFT":               {"Gift"},
		"episodes=1184":                  {"Gift Cards"},
		"episodes=1,184":                 {"Gift Cards"},
		"value=0":                        {"Gift Cards"},
		"value=−0.359":                   {query},
		"usable_ace = false":             {"Gift Cards"},
		"usable_ace = true, speed = 0.3": {"Gift"},
		"utm=mail":                       {query},
		"page=" + query:                  {query},
		"page=" + long:                   {p.Table.Rows[3][0]},
		"cards gift":                     {"Gift Cards"},
	} {
		resulttest.Equal(t, typed, b.search(typed), want)
	}
	b.search("page=nowhere")
	resulttest.Equal(t, "a wrong value", b.texts("#shown", "true"), []string{"Nothing matches"})
	b.search("pgae = Gift")
	says(t, b.texts("#shown", "true")[0], "no column “pgae”", "page, usable_ace, speed, value")
}

func testLongNames(t *testing.T, b *browser) {
	key := []column.Field{{Name: "page", Type: column.String}, {Name: "device", Type: column.String}}
	result := save(t, key, row([]any{"home", "phone"}, 0.1, 0.001, 1_234_567), row([]any{longURL, "desktop"}, 0.359, 0.01, 1184),
		row([]any{strings.Repeat("W", 500), "tv"}, 0.2, 0.1, 5))
	_, html := open(t, result, save(t, key, row([]any{longURL, "desktop"}, 0.1, 0.01, 1184), row([]any{longURL + "8", "tv"}, 0.1, 0.01, 1184)))
	for _, width := range []int64{360, 768, 1400} {
		b.show(html, width)
		b.checkFits()
		for _, section := range []string{"#changes", "#extremes", "#table"} {
			says(t, strings.Join(b.texts(section+" td", "true"), "|"), longURL+"|desktop", "0.359", "1,184")
		}
		resulttest.Equal(t, "the table is stacked", len(b.texts("#table .stacked", "true")) > 0, width < 1400)
	}
}

func testMaps(t *testing.T, b *browser) {
	const tooSmall = "parseFloat(getComputedStyle(e).fontSize) < 12"
	show := func(columns int) {
		var rows []resulttest.Row
		for i := range 3 * columns {
			rows = append(rows, row([]any{i / columns, i % columns}, -float64(i)/100, 0.01, 100))
		}
		_, html := open(t, save(t, []column.Field{{Name: "row", Type: column.Int32}, {Name: "col", Type: column.Int32}}, rows...), "")
		b.show(html, 360)
		b.checkFits()
	}
	show(5)
	resulttest.Equal(t, "numbers of 12 px", len(b.texts(".heat td span", "!("+tooSmall+")")), 15)
	resulttest.Equal(t, "cues on a map that fits", b.texts(".cue", "true"), []string{})

	show(30)
	resulttest.Equal(t, "numbers of a wide map", b.texts(".heat td span", "true"), []string{})
	b.click(".heat tr:nth-child(2) td:nth-of-type(3)")
	says(t, b.texts(".heat output", "true")[0], "row = 1, col = 2: −0.320", "from 100 episodes")
	b.click("#numbers")
	b.checkFits()
	resulttest.Equal(t, "its numbers, when asked for", len(b.texts(".heat td span", "!("+tooSmall+")")), 90)
	resulttest.Equal(t, "cues to scroll", len(b.texts(".cue", "true")), 1)
	evaluate[int](b, `document.querySelector(".scroll").scrollLeft = 500`)
	resulttest.Equal(t, "row labels after scrolling", b.texts(".heat tbody th", "e.getBoundingClientRect().left >= 0"), []string{"0", "1", "2"})
}

func testPicker(t *testing.T, b *browser) {
	_, html := open(t, segmented(t), "")
	b.show(html, 360)
	b.checkFits()
	resulttest.Equal(t, "choices", evaluate[[]string](b, `[...document.querySelectorAll("option")].map(e => e.text)`),
		[]string{"orders, all episodes", "revenue, all episodes", "orders, age = 18 to 30", "orders, age = over 30"})
	resulttest.Equal(t, "the totals come first", b.texts("#extremes td.key", "true"), []string{"cart", "home"})
	evaluate[bool](b, `(e => { e.selectedIndex = 2; return e.dispatchEvent(new Event("change", {bubbles: true})) })(document.querySelector("select"))`)
	b.checkFits()
	resulttest.Equal(t, "the segment's list", b.texts("#extremes td.key", "true"), []string{longURL})
	resulttest.Equal(t, "the segment's rows", b.texts("#states td.key", "true"), []string{"orders", "age", "18 to 30", longURL})
}

func testDays(t *testing.T, b *browser) {
	_, html := open(t, nights(t, 10, 11, 12), "")
	b.show(html, 360)
	b.checkFits()
	b.click("#days figure:nth-child(2) .series > :last-child")
	says(t, strings.Join(b.texts("#days output", "true"), ""), "2026-03-12: 0.120", "from 200 episodes")
}
