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
)

func newBrowser(t *testing.T, opts ...chromedp.ContextOption) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	}
	check(t, err)
	flags := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Headless, chromedp.Flag("no-sandbox", os.Getuid() == 0)}
	for _, name := range strings.Fields("disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync") {
		flags = append(flags, chromedp.Flag(name, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, flags...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx, opts...)
	t.Cleanup(cancel)
	return ctx
}

func evaluate[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	check(t, err)
	return value
}

func TestInBrowser(t *testing.T) {
	const hostile = `</script><img src="/leak" onerror="document.title='ran'"><!--`
	key := []column.Field{{Name: "<u>name</u>", Type: column.String}}
	rows := []row{{hostile, 100, 1, 50}, {"a\u202eb", -3, null, 1}, {"infinite", inf, null, 40}}
	for i := range 30 {
		rows = append(rows, row{fmt.Sprintf("item %02d", i), float64(i - 15), 1, int64(100 * (i + 1))})
	}
	rows = append(rows, row{"null", null, null, 2})
	_, html := open(t, save(t, key, rows...), save(t, key, row{hostile, 0, 1, 50}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) }))
	defer server.Close()

	var mutex sync.Mutex
	var requests []string
	ctx := newBrowser(t, chromedp.WithListener(func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "data:") {
			mutex.Lock()
			defer mutex.Unlock()
			requests = append(requests, e.Request.URL)
		}
	}))
	after := func(actions ...chromedp.Action[chromedp.Void]) (keys []string) {
		t.Helper()
		check(t, chromedp.Do(ctx, actions...))
		return evaluate[[]string](ctx, t, `[...document.querySelectorAll("#states td:first-child")].map(cell => cell.textContent)`)
	}
	sortBy := func(column int) chromedp.Action[chromedp.Void] {
		return chromedp.Click(chromedp.CSS(fmt.Sprintf("#states th:nth-child(%d) button", column)))
	}
	search := func(text string) []string {
		t.Helper()
		evaluate[string](ctx, t, `document.getElementById("search").value = ""`)
		return after(chromedp.SendKeys(chromedp.CSS("#search"), text))
	}

	keys := after(chromedp.EmulateViewport(360, 800), chromedp.Navigate(server.URL))
	equal(t, "rows at first", len(keys), 25)
	equal(t, "text stays text", keys[:2], []string{hostile, `a\u202eb`})
	equal(t, "text in the lists", evaluate[string](ctx, t, `document.querySelector("#changes td").textContent`), hostile)
	equal(t, "elements from the log", evaluate[int](ctx, t, `document.querySelectorAll("img, u").length`), 0)
	equal(t, "fits a narrow screen", evaluate[int](ctx, t, `document.documentElement.scrollWidth - document.documentElement.clientWidth`), 0)

	equal(t, "all rows", len(after(chromedp.Click(chromedp.CSS("#more")))), len(rows))
	keys = after(sortBy(2))
	equal(t, "by value, downward", slices.Concat(keys[:3], keys[32:]), []string{"infinite", hostile, "item 29", "item 00", "null"})
	keys = after(sortBy(2))
	equal(t, "by value, upward", slices.Concat(keys[:2], keys[32:]), []string{"item 00", "item 01", "infinite", "null"})
	equal(t, "by episodes", after(sortBy(5))[:2], []string{"item 29", "item 28"})

	equal(t, "search", search("ITEM 7"), []string{"item 27", "item 17", "item 07"})
	equal(t, "search in a column", search("verdict=rose"), []string{hostile})
	equal(t, "search for markup", search("<img"), []string{hostile})
	equal(t, "search in vain", search("nowhere"), []string{})

	mutex.Lock()
	defer mutex.Unlock()
	equal(t, "requests", requests, []string{server.URL + "/"})
}
