package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/s3test"
)

// place is an empty folder in some store. root ends in a slash.
type place struct {
	Store
	root string
}

func onDisk(t *testing.T) place {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return place{New(Config{}), root + "/"}
}

func TestAcceptance(t *testing.T) {
	suite := map[string]func(*testing.T, place){
		"listing":          testListing,
		"skipped":          testSkipped,
		"find":             testFind,
		"schemes":          testSchemes,
		"immutable":        testImmutable,
		"missing":          testMissing,
		"reading":          testReading,
		"changed":          testChanged,
		"atomic write":     testAtomicWrite,
		"cancellation":     testCancellation,
		"exclusive":        testExclusive,
		"exclusive racers": testExclusiveRacers,
	}
	s3test.Start(t).Setenv(t)
	for name, test := range suite {
		t.Run("disk/"+name, func(t *testing.T) { test(t, onDisk(t)) })
		t.Run("s3/"+name, func(t *testing.T) { test(t, place{New(Config{}), bucketURL + name + "/"}) })
	}
}

func testListing(t *testing.T, p place) {
	for _, name := range []string{
		"logs/a.pq", "logs/.hidden", "logs/d=1/b.pq", "logs/d=2/x/c.pq", "logs2/e.pq", "logs.txt",
		"odd/r[1]/f", "odd/r1/g", "odd/h[1]", "odd/h1", "sym/a b+c%20#?é",
	} {
		p.put(t, name, []byte(name))
	}
	all := ".hidden a.pq d=1/b.pq d=2/x/c.pq"
	for _, c := range []struct{ input, folder, below string }{
		{"logs", "logs/", all},
		{"logs/", "logs/", all},
		{"logs/*", "logs/", all},
		{"logs/**", "logs/", all},
		{"logs/a.pq", "logs/a.pq", ""},
		{"logs/*.pq", "logs/", "a.pq"},
		{"logs/**/*.pq", "logs/", "a.pq d=1/b.pq d=2/x/c.pq"},
		{"logs/*/", "logs/", "d=1/b.pq d=2/x/c.pq"},
		{"logs/d=?", "logs/", "d=1/b.pq d=2/x/c.pq"},
		{"logs/d=[2-9]/*/c.pq", "logs/", "d=2/x/c.pq"},
		{"logs/{d=2/x,d=1}/*.pq", "logs/", "d=1/b.pq d=2/x/c.pq"},
		{"log*/?.pq", "", "logs/a.pq logs2/e.pq"},
		{"odd/r[1]", "odd/r[1]/", "f"},
		{"odd/h[1]", "odd/h[1]", ""},
		{"odd/r[12]", "odd/", "r1/g"},
		{`odd/r\[1\]/*`, "odd/r[1]/", "f"},
		{"sym", "sym/", "a b+c%20#?é"},
	} {
		entries, err := p.List(t.Context(), p.root+c.input)
		must(t, err)
		if got := belows(entries); got != c.below {
			t.Errorf("%s lists %q, want %q", c.input, got, c.below)
		}
		for _, entry := range entries {
			if entry.Skipped {
				continue
			}
			name := c.folder + entry.Below
			if entry.Path != p.root+name || entry.URL != entry.Path || entry.Object != p.stat(t, name) || string(p.get(t, name)) != name {
				t.Errorf("%s lists %+v for %s", c.input, entry, name)
			}
		}
	}
}

func testSkipped(t *testing.T, p place) {
	for _, name := range []string{"a.pq", "a.txt", "_log/1", "_log/2", "other/b.pq", "d=1/c.pq", "d=1/_done", "d=2._COPYING_/c.pq"} {
		p.put(t, name, nil)
	}
	for input, want := range map[string]string{
		"":            "_log/ d=2._COPYING_/",
		"*.pq":        "_log/ a.txt d=1/ d=2._COPYING_/ other/",
		"[cd]=1/*.pq": "_log/ a.pq a.txt d=1/_done d=2._COPYING_/ other/",
	} {
		entries, err := p.List(t.Context(), p.root+input)
		must(t, err)
		var skipped []string
		for _, entry := range entries {
			if entry.Skipped {
				wantEqual(t, entry.Path, p.root+entry.Below)
				skipped = append(skipped, entry.Below)
			}
		}
		slices.Sort(skipped)
		wantEqual(t, strings.Join(skipped, " "), want)
	}
}

func testFind(t *testing.T, p place) {
	for _, name := range []string{"log/a1", "log/a2", "log/a3/deep", "log/a4", "log/b"} {
		p.put(t, name, []byte(name))
	}
	for query, want := range map[Query]string{
		{Prefix: "log/"}:                        "a1 a2 a4 b",
		{Prefix: "log/a"}:                       "a1 a2 a4",
		{Prefix: "log/", After: "a1", Limit: 2}: "a2 a4",
		{Prefix: "nowhere/"}:                    "",
		{Prefix: "log/b/below/"}:                "",
	} {
		query.Prefix = p.root + query.Prefix
		entries, err := p.Find(t.Context(), query)
		must(t, err)
		wantEqual(t, belows(entries), want)
		for _, entry := range entries {
			wantEqual(t, entry.Object, p.stat(t, "log/"+entry.Below))
		}
	}
}

func testSchemes(t *testing.T, p place) {
	spellings := []string{"file://" + p.root + "a%20b", "file:" + p.root + "a b", "file://localhost" + p.root + "a%20b"}
	if key, remote := strings.CutPrefix(p.root, "s3://"); remote {
		spellings = []string{"s3a://" + key + "a b", "s3n://" + key + "a b", "S3://" + key + "a b"}
	}
	for _, folder := range spellings {
		must(t, write(t.Context(), p, folder+"/c", Expectation{}, []byte(folder)))
		entries, err := p.List(t.Context(), folder)
		must(t, err)
		wantEqual(t, entries[0].Object, p.stat(t, "a b/c"))
		wantEqual(t, string(p.get(t, "a b/c")), folder)
		wantEqual(t, Remote(folder), Remote(p.root))
	}
}

func testImmutable(t *testing.T, p place) {
	p.put(t, "a", []byte("whole"))
	data, err := ReadRange(t.Context(), p, Object{p.root + "a", 5, Immutable("any")}, 1, 3)
	must(t, err)
	wantEqual(t, string(data), "hol")
	for _, wrong := range []Object{{p.root + "a", 4, Immutable("")}, {p.root + "a", 6, Immutable("")}, {p.root + "gone", 5, Immutable("")}} {
		_, err := ReadRange(t.Context(), p, wrong, 1, 3)
		wantError(t, err, "missing or has another size", fault.ErrData)
	}
}

func testMissing(t *testing.T, p place) {
	p.put(t, "logs/a", []byte("a"))
	for _, input := range []string{"log", "nowhere/", "logs/a/", "logs/a/b", "logs/*.pq", "nowhere/*", "logs/[a"} {
		_, err := p.List(t.Context(), p.root+input)
		wantError(t, err, p.root+input, fault.ErrUsage, fs.ErrNotExist)
	}
	_, err := p.Stat(t.Context(), p.root+"log")
	wantError(t, err, p.root+"log", fault.ErrUsage, fs.ErrNotExist)
	for _, folder := range []string{"logs", "logs/"} {
		_, err = p.Stat(t.Context(), p.root+folder)
		wantError(t, err, "is a folder", fault.ErrUsage)
		_, err = p.Create(t.Context(), p.root+folder, Expectation{})
		wantError(t, err, "is a folder", fault.ErrUsage)
	}
}

func testReading(t *testing.T, p place) {
	data := noise(100_000)
	p.put(t, "a", data)
	file := p.openA(t)
	var readers sync.WaitGroup
	for _, span := range [][2]int{{0, 0}, {0, 1}, {0, 100_000}, {777, 50_000}, {99_999, 100_000}, {100_000, 100_000}} {
		readers.Go(func() {
			got := make([]byte, span[1]-span[0])
			if n, err := file.ReadAt(got, int64(span[0])); err != nil || !bytes.Equal(got[:n], data[span[0]:span[1]]) {
				t.Errorf("read %v: %d bytes, %v", span, n, err)
			}
		})
	}
	readers.Wait()
	for _, offset := range []int64{-1, 99_999, 1 << 62} {
		_, err := file.ReadAt(make([]byte, 2), offset)
		wantError(t, err, p.root+"a", fault.ErrData)
	}
	must(t, file.Close())

	p.put(t, "empty", nil)
	if entries, err := p.List(t.Context(), p.root+"empty"); err != nil || len(entries) != 1 || len(p.get(t, "empty")) != 0 {
		t.Errorf("an empty file lists as %v, %v", entries, err)
	}
}

func testChanged(t *testing.T, p place) {
	for _, replacement := range []string{"same", "longer", "s"} {
		p.put(t, "a", []byte("once"))
		listed := p.stat(t, "a")
		p.put(t, "a", []byte(replacement))
		_, err := readAll(t.Context(), p, listed)
		wantError(t, err, "changed since it was listed")
	}
}

func testAtomicWrite(t *testing.T, p place) {
	w := p.begin(t, "new/deep/a", Expectation{}, []byte("first"))
	_, err := p.Stat(t.Context(), p.root+"new/deep/a")
	wantError(t, err, "", fault.ErrUsage, fs.ErrNotExist)
	must(t, w.Commit())
	w.Abort()

	for _, expect := range []Expectation{{}, {true, p.stat(t, "new/deep/a").Version}} {
		w = p.begin(t, "new/deep/a", expect, []byte("second"))
		w.Abort()
		wantError(t, w.Commit(), "ended")
		p.wantOnly(t, "new/deep/a", "first")
	}
}

func testCancellation(t *testing.T, p place) {
	p.put(t, "a", []byte("first"))
	object := p.stat(t, "a")
	ctx, cancel := context.WithCancel(t.Context())
	w, err := p.Create(ctx, p.root+"a", Expectation{})
	must(t, err)
	cancel()

	_, writeErr := w.Write([]byte("second"))
	_, listErr := p.List(ctx, p.root)
	_, readErr := readAll(ctx, p, object)
	for _, err := range []error{writeErr, w.Commit(), listErr, readErr} {
		wantError(t, err, p.root, context.Canceled)
	}
	p.wantOnly(t, "a", "first")
}

func testExclusive(t *testing.T, p place) {
	must(t, p.begin(t, "a", Expectation{Exclusive: true}, []byte("1")).Commit())
	first := Expectation{true, p.stat(t, "a").Version}
	must(t, p.begin(t, "a", first, []byte("2")).Commit())
	for name, stale := range map[string]Expectation{"a": first, "absent": first} {
		_, err := p.Create(t.Context(), p.root+name, stale)
		wantError(t, err, p.root+name, ErrConflict)
	}
	_, err := p.Create(t.Context(), p.root+"a", Expectation{Exclusive: true})
	wantError(t, err, "", ErrConflict)

	overtaken := p.begin(t, "a", Expectation{true, p.stat(t, "a").Version}, []byte("3"))
	p.put(t, "a", []byte("4"))
	wantError(t, overtaken.Commit(), "", ErrConflict)
	p.wantOnly(t, "a", "4")
}

func testExclusiveRacers(t *testing.T, p place) {
	var racers sync.WaitGroup
	var winners, winner atomic.Int32
	for i := range int32(8) {
		racers.Go(func() {
			switch err := write(t.Context(), p, p.root+"a", Expectation{Exclusive: true}, []byte{byte('a' + i)}); {
			case err == nil:
				winners.Add(1)
				winner.Store('a' + i)
			case !errors.Is(err, ErrConflict):
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if winners.Load() != 1 {
		t.Fatalf("%d writers won", winners.Load())
	}
	p.wantOnly(t, "a", string(winner.Load()))
}

func TestOtherSchemesAreRefused(t *testing.T) {
	s3test.Start(t).Setenv(t)
	for location, advice := range map[string]string{
		"":                           "give a path",
		"gs://b/k":                   "--s3-endpoint",
		"file://host/k":              "cannot name a host",
		"https://me:hunter2@host/k":  "give a path",
		"s3://me:hunter2@logs/k":     "AWS_ACCESS_KEY_ID",
		"s3://me:hunter2/x@logs/key": "AWS_ACCESS_KEY_ID",
		"s3://":                      "s3://bucket/key",
		"s3://log*/k":                "s3://bucket/key",
	} {
		_, err := New(Config{}).List(t.Context(), location)
		wantError(t, err, advice, fault.ErrUsage)
	}
}

func write(ctx context.Context, store Store, location string, expect Expectation, data []byte) error {
	w, err := store.Create(ctx, location, expect)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

func readAll(ctx context.Context, store Store, object Object) ([]byte, error) {
	file, err := store.Open(ctx, object)
	if err != nil {
		return nil, err
	}
	data := make([]byte, object.Size)
	_, err = file.ReadAt(data, 0)
	return data, errors.Join(err, file.Close())
}

func (p place) put(t *testing.T, name string, data []byte) {
	t.Helper()
	must(t, write(t.Context(), p, p.root+name, Expectation{}, data))
}

func (p place) begin(t *testing.T, name string, expect Expectation, data []byte) Writer {
	t.Helper()
	w, err := p.Create(t.Context(), p.root+name, expect)
	must(t, err)
	t.Cleanup(w.Abort)
	_, err = w.Write(data)
	must(t, err)
	return w
}

func (p place) stat(t *testing.T, name string) Object {
	t.Helper()
	object, err := p.Stat(t.Context(), p.root+name)
	must(t, err)
	return object
}

// openA opens the object named a.
func (p place) openA(t *testing.T) File {
	t.Helper()
	file, err := p.Open(t.Context(), p.stat(t, "a"))
	must(t, err)
	return file
}

func (p place) get(t *testing.T, name string) []byte {
	t.Helper()
	data, err := readAll(t.Context(), p, p.stat(t, name))
	must(t, err)
	return data
}

func (p place) list(t *testing.T, input string) string {
	t.Helper()
	entries, err := p.List(t.Context(), p.root+input)
	must(t, err)
	return belows(entries)
}

func (p place) wantOnly(t *testing.T, name, content string) {
	t.Helper()
	wantEqual(t, p.list(t, ""), name)
	wantEqual(t, string(p.get(t, name)), content)
}

func belows(entries []Entry) string {
	var names []string
	for _, entry := range entries {
		if !entry.Skipped {
			names = append(names, entry.Below)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// wantError checks that err says text, is of the given classes and no others, and holds no secret.
func wantError(t *testing.T, err error, text string, classes ...error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
	t.Log(err)
	for _, class := range []error{fault.ErrUsage, fault.ErrData, fs.ErrNotExist, ErrConflict, io.EOF, context.Canceled} {
		if got := errors.Is(err, class); got != slices.Contains(classes, class) {
			t.Errorf("errors.Is(%q, %q) is %t", err, class, got)
		}
	}
	if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), s3test.SecretKey) {
		t.Errorf("a secret shows in %q", err)
	}
}
