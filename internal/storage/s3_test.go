package storage

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/s3test"
)

const (
	bucketURL = "s3://" + s3test.Bucket + "/"
	forever   = time.Hour
)

type rule = func(n int, r *http.Request) s3test.Fault

func startS3(t *testing.T) *s3test.Server {
	t.Helper()
	server := s3test.Start(t)
	server.Setenv(t)
	return server
}

// behind returns the bucket as seen through a proxy. Its budget is one that no passing test uses up.
func behind(t *testing.T, server *s3test.Server, faults rule) (place, *s3test.Proxy) {
	proxy := s3test.NewProxy(t, server, faults)
	return place{New(Config{Endpoint: proxy.URL, StallTimeout: time.Second, RetryBudget: 15 * time.Second}), bucketURL}, proxy
}

func impatient(endpoint string) Store {
	return New(Config{Endpoint: endpoint, StallTimeout: 100 * time.Millisecond, RetryBudget: 100 * time.Millisecond})
}

// once injects a fault into the first request that matches.
func once(matches func(*http.Request) bool, inject s3test.Fault) rule {
	var spent atomic.Bool
	return func(_ int, r *http.Request) s3test.Fault {
		if matches(r) && !spent.Swap(true) {
			return inject
		}
		return s3test.None
	}
}

func isRead(r *http.Request) bool     { return r.Header.Get("Range") != "" }
func isNextPage(r *http.Request) bool { return r.URL.Query().Has("continuation-token") }
func isPart(r *http.Request) bool     { return r.URL.Query().Has("partNumber") }
func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPut && !isPart(r) || r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

var passingFaults = map[string]s3test.Fault{
	"503": s3test.Unavailable, "cut": s3test.CutBody, "stall": s3test.StallBody,
	"lost": s3test.LostReply, "silence": s3test.Delay(forever),
}

// sideBySide runs subtests at once, since they mostly wait. t.Parallel is barred after t.Setenv.
func sideBySide[T any](t *testing.T, cases map[string]T, test func(t *testing.T, name string, c T)) {
	var tests sync.WaitGroup
	for name, c := range cases {
		tests.Go(func() { t.Run(name, func(t *testing.T) { test(t, name, c) }) })
	}
	tests.Wait()
}

func TestS3Listing(t *testing.T) {
	server := startS3(t)
	var writers sync.WaitGroup
	for folder := range 20 {
		writers.Go(func() {
			for i := range 100 {
				server.Put(t, fmt.Sprintf("many/%d/%d", folder, i), []byte("x"))
			}
		})
	}
	writers.Wait()
	p, proxy := behind(t, server, nil)
	p.Store = New(Config{Endpoint: proxy.URL})
	all := p.list(t, "many")
	wantEqual(t, len(strings.Fields(all)), 2000)
	wantEqual(t, proxy.Requests.Load(), 3)

	sideBySide(t, passingFaults, func(t *testing.T, _ string, inject s3test.Fault) {
		p, _ := behind(t, server, once(isNextPage, inject))
		if p.list(t, "many") != all {
			t.Error("the resumed listing differs")
		}
	})
	t.Run("a failed page fails the whole", func(t *testing.T) {
		proxy := s3test.NewProxy(t, server, func(_ int, r *http.Request) s3test.Fault {
			if isNextPage(r) || r.URL.Query().Has("start-after") {
				return s3test.Unavailable
			}
			return s3test.None
		})
		_, err := New(Config{Endpoint: proxy.URL, RetryBudget: time.Millisecond}).List(t.Context(), bucketURL+"many")
		wantError(t, err, "SlowDown")
	})
	t.Run("cancelled between pages", func(t *testing.T) {
		store, err := newS3(Config{})
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err = store.(*s3Store).scan(ctx, s3test.Bucket, minio.ListObjectsOptions{Prefix: "many/", Recursive: true}, func(*minio.ObjectInfo) bool {
			cancel()
			return true
		})
		wantError(t, err, "", context.Canceled)
	})
}

func TestS3FolderMarkers(t *testing.T) {
	server := startS3(t)
	p := place{New(Config{}), bucketURL}
	wantEqual(t, p.list(t, ""), "")
	for _, key := range []string{"logs/", "logs/a", "logs/sub/", "logs/sub_$folder$", "empty/"} {
		server.Put(t, key, nil)
	}
	wantEqual(t, p.list(t, "logs"), "a")
	wantEqual(t, p.list(t, "empty"), "")
	if !server.Real { // MinIO hides the keys below an object.
		server.Put(t, "logs", nil)
		wantEqual(t, p.list(t, "logs"), "a")
	}
}

func TestS3MissingBucket(t *testing.T) {
	startS3(t)
	for _, region := range []string{s3test.Region, ""} {
		t.Setenv("AWS_REGION", region)
		for _, err := range everyCall(t, New(Config{}), "s3://absent/a") {
			wantError(t, err, "s3://absent/a: no such bucket", fault.ErrUsage, fs.ErrNotExist)
		}
	}
}

func everyCall(t *testing.T, store Store, location string) []error {
	_, listErr := store.List(t.Context(), location)
	_, statErr := store.Stat(t.Context(), location)
	return []error{listErr, statErr, write(t.Context(), store, location, Expectation{}, nil)}
}

func TestS3ReadsSurviveFaults(t *testing.T) {
	server, data := startS3(t), noise(200_000)
	server.Put(t, "a", data)
	sideBySide(t, passingFaults, func(t *testing.T, _ string, inject s3test.Fault) {
		p, proxy := behind(t, server, once(isRead, inject))
		wantEqual(t, bytes.Equal(p.get(t, "a"), data), true)
		wantEqual(t, proxy.Bytes.Load(), int64(len(data))) // Resumed, not begun again.
	})
	t.Run("region lookup", func(t *testing.T) {
		t.Setenv("AWS_REGION", "")
		p, _ := behind(t, server, once(func(r *http.Request) bool { return r.URL.Query().Has("location") }, s3test.Unavailable))
		wantEqual(t, bytes.Equal(p.get(t, "a"), data), true)
	})
	t.Run("progress renews the budget", func(t *testing.T) {
		proxy := s3test.NewProxy(t, server, func(n int, _ *http.Request) s3test.Fault {
			if n > 1 && n < 12 {
				return s3test.CutBody
			}
			return s3test.None
		})
		p := place{New(Config{Endpoint: proxy.URL, RetryBudget: time.Nanosecond}), bucketURL}
		wantEqual(t, bytes.Equal(p.get(t, "a"), data), true)
	})
}

func TestS3ReadsAreConcurrentAndReuseConnections(t *testing.T) {
	const readers, rounds = 128, 3
	server := startS3(t)
	server.Put(t, "a", noise(readers*1000))
	var arrived sync.WaitGroup
	proxy := s3test.NewProxy(t, server, func(_ int, r *http.Request) s3test.Fault {
		if isRead(r) {
			arrived.Done()
			arrived.Wait()
		}
		return s3test.None
	})
	file := place{New(Config{Endpoint: proxy.URL}), bucketURL}.openA(t)
	for range rounds {
		arrived.Add(readers)
		var round sync.WaitGroup
		for i := range int64(readers) {
			round.Go(func() {
				if _, err := file.ReadAt(make([]byte, 1000), i*1000); err != nil {
					t.Error(err)
				}
			})
		}
		round.Wait()
	}
	wantEqual(t, proxy.Requests.Load(), 1+readers*rounds)
	if n := proxy.Connections.Load(); n > readers+readers/4 {
		t.Errorf("%d connections for %d readers", n, readers)
	}
}

func TestS3ReadChecksTheReply(t *testing.T) {
	server := startS3(t)
	server.Put(t, "a", []byte("first"))
	p, _ := behind(t, server, func(_ int, r *http.Request) s3test.Fault {
		if isRead(r) && r.Header.Get("If-Match") == "" {
			t.Error("a read has no If-Match")
		}
		return s3test.None
	})
	file := p.openA(t)
	server.Delete(t, "a")
	_, err := file.ReadAt(make([]byte, 1), 0)
	wantError(t, err, "changed")

	rangeless := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"v"`)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = fmt.Fprint(w, "whole")
	})
	file = place{New(Config{Endpoint: rangeless}), bucketURL}.openA(t)
	_, err = file.ReadAt(make([]byte, 2), 1)
	wantError(t, err, "must support ranged reads")
}

func mock(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestS3GivesUp(t *testing.T) {
	server := startS3(t)
	always := func(inject s3test.Fault) string {
		return s3test.NewProxy(t, server, func(int, *http.Request) s3test.Fault { return inject }).URL
	}
	sideBySide(t, map[string]string{
		"cannot reach":      "http://" + s3test.FreeAddress(t),
		"stalled":           always(s3test.Delay(forever)),
		"503":               always(s3test.Unavailable),
		"connection closed": always(s3test.LostReply),
	}, func(t *testing.T, why, endpoint string) {
		store := impatient(endpoint)
		if why != "stalled" {
			store = New(Config{Endpoint: endpoint, RetryBudget: 100 * time.Millisecond})
		}
		errs := everyCall(t, store, bucketURL+"a")
		wantError(t, errs[0], why)
		_, err := readAll(t.Context(), store, Object{bucketURL + "a", 1, "v"})
		for _, err := range append(errs, err) {
			wantError(t, err, bucketURL+"a: ")
			wantError(t, err, endpoint)
		}
	})
}

func TestS3RefusalsAreFinal(t *testing.T) {
	server := startS3(t)
	refusing := func(status int, body string) *s3test.Server {
		return &s3test.Server{URL: mock(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, "<Error>%s</Error>", body)
		})}
	}
	if !server.Real {
		server = refusing(http.StatusForbidden, "<Code>SignatureDoesNotMatch</Code>")
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	for _, c := range []struct {
		server  *s3test.Server
		text    string
		classes []error
	}{
		{server, "refused the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (SignatureDoesNotMatch", nil},
		{refusing(400, "<Code>ExpiredToken</Code>"), "refused the keys", nil},
		{refusing(400, "<Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region>"), "AWS_REGION=eu-west-1", []error{fault.ErrUsage}},
	} {
		p, proxy := behind(t, c.server, nil)
		for _, err := range everyCall(t, p, bucketURL+"a") {
			wantError(t, err, c.text, c.classes...)
		}
		if n := proxy.Requests.Load(); n > 6 {
			t.Errorf("%d requests for three refused calls", n)
		}
	}
}

// eachUpload runs test for a single PUT and for a multipart upload, and checks that no parts stay behind.
func eachUpload(t *testing.T, test func(t *testing.T, server *s3test.Server, key string, data []byte)) {
	server := startS3(t)
	for key, size := range map[string]int{"single": 1000, "multipart": minPartSize + 1000} {
		t.Run(key, func(t *testing.T) { test(t, server, key, noise(size)) })
	}
	pending, err := server.Client.ListMultipartUploads(t.Context(), s3test.Bucket, "multipart", "", "", "", 10)
	if minio.ToErrorResponse(err).Code != minio.NoSuchUpload { // The fake's way to say that there never were any.
		must(t, err)
	}
	wantEqual(t, len(pending.Uploads), 0)
}

func TestS3UploadsSurviveFaults(t *testing.T) {
	eachUpload(t, func(t *testing.T, server *s3test.Server, key string, data []byte) {
		for name, faults := range map[string]rule{
			"":             nil,
			"-busy":        once(isCommit, s3test.Unavailable),
			"-lost-commit": once(isCommit, s3test.LostReply),
			"-lost-part":   once(isPart, s3test.LostReply),
			"-silent-part": once(isPart, s3test.Delay(forever)),
		} {
			p, _ := behind(t, server, faults)
			must(t, write(t.Context(), p, bucketURL+key+name, Expectation{Exclusive: true}, data))
			wantEqual(t, bytes.Equal(server.Get(t, key+name), data), true)
		}
	})
}

func TestS3ConditionsHoldAtTheLastMoment(t *testing.T) {
	eachUpload(t, func(t *testing.T, server *s3test.Server, key string, data []byte) {
		var expected string
		// The lost reply is that of a refusal, which must not pass for our own write.
		for i, inject := range []s3test.Fault{s3test.None, s3test.None, s3test.LostReply} {
			rival := fmt.Sprint("rival ", i)
			reply := once(isCommit, inject)
			p, _ := behind(t, server, func(n int, r *http.Request) s3test.Fault {
				if isCommit(r) {
					server.Put(t, key, []byte(rival))
				}
				return reply(n, r)
			})
			wantError(t, write(t.Context(), p, bucketURL+key, Expectation{true, expected}, data), key, ErrConflict)
			wantEqual(t, string(server.Get(t, key)), rival)
			expected = p.stat(t, key).Version
		}
	})
}

func TestS3DeletedKeyIsAConflict(t *testing.T) {
	eachUpload(t, func(t *testing.T, server *s3test.Server, key string, data []byte) {
		server.Put(t, key, []byte("old"))
		p := place{New(Config{}), bucketURL}
		w := p.begin(t, key, Expectation{true, p.stat(t, key).Version}, data)
		server.Delete(t, key)
		wantError(t, w.Commit(), key, ErrConflict)
		wantEqual(t, p.list(t, ""), "")
	})
}

func TestS3FailedUploadLeavesNothing(t *testing.T) {
	eachUpload(t, func(t *testing.T, server *s3test.Server, key string, data []byte) {
		onPut := func(act func() s3test.Fault) Store {
			proxy := s3test.NewProxy(t, server, func(_ int, r *http.Request) s3test.Fault {
				if r.Method == http.MethodPut {
					return act()
				}
				return s3test.None
			})
			return New(Config{Endpoint: proxy.URL, RetryBudget: time.Millisecond})
		}
		busy := onPut(func() s3test.Fault { return s3test.Unavailable })
		wantError(t, write(t.Context(), busy, bucketURL+key, Expectation{}, data), "SlowDown")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		interrupted := onPut(func() s3test.Fault {
			cancel()
			return s3test.Delay(forever)
		})
		wantError(t, write(ctx, interrupted, bucketURL+key, Expectation{}, data), key, context.Canceled)
		wantEqual(t, place{New(Config{}), bucketURL}.list(t, ""), "")
	})
}

func TestS3StagesInAnUnlinkedFile(t *testing.T) {
	startS3(t)
	spill := t.TempDir()
	w := place{New(Config{SpillDir: spill}), bucketURL}.begin(t, "a", Expectation{}, []byte("a"))
	must(t, os.Remove(spill)) // Fails unless the folder is empty.
	must(t, w.Commit())

	_, err := New(Config{SpillDir: spill}).Create(t.Context(), bucketURL+"a", Expectation{})
	wantError(t, err, "spill folder", fault.ErrUsage)
}

func TestS3ArchivedObjectIsAnErrorOfData(t *testing.T) {
	p, _ := behind(t, startS3(t), once(isRead, s3test.Refuse(http.StatusForbidden, minio.InvalidObjectState)))
	p.put(t, "a", []byte("cold"))
	_, err := readAll(t.Context(), p, p.stat(t, "a"))
	wantError(t, err, "restore it", fault.ErrData)
}

func TestS3ServerThatWantsAnUnquotedETag(t *testing.T) {
	server := startS3(t)
	var rival, conditional atomic.Bool
	p, _ := behind(t, server, func(_ int, r *http.Request) s3test.Fault {
		etag := r.Header.Get("If-Match")
		switch {
		case !isCommit(r):
		case strings.HasPrefix(etag, `"`):
			return s3test.Refuse(http.StatusPreconditionFailed, minio.PreconditionFailed)
		case rival.Load():
			server.Put(t, "a", []byte("rival"))
		default:
			conditional.Store(etag != "")
		}
		return s3test.None
	})
	p.put(t, "a", []byte("first"))
	for _, data := range [][]byte{noise(minPartSize + 1), []byte("second")} {
		must(t, write(t.Context(), p, p.root+"a", Expectation{true, p.stat(t, "a").Version}, data))
		wantEqual(t, bytes.Equal(p.get(t, "a"), data), true)
		wantEqual(t, conditional.Load(), true)
	}
	rival.Store(true)
	err := write(t.Context(), p, p.root+"a", Expectation{true, p.stat(t, "a").Version}, []byte("late"))
	wantError(t, err, "", ErrConflict)
	p.wantOnly(t, "a", "rival")
}
