package s3test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

func startFake(t testing.TB) (url string) {
	backend := s3mem.New()
	fake := gofakes3.New(backend).Server()
	var completing sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// gofakes3 ignores the conditions on the completion of a multipart upload.
		if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") {
			completing.Lock()
			defer completing.Unlock()
			if !conditionsHold(backend, r) {
				w.WriteHeader(http.StatusPreconditionFailed)
				return
			}
		}
		fake.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func conditionsHold(backend gofakes3.Backend, r *http.Request) bool {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var current gofakes3.ConditionalObjectInfo
	if object, err := backend.HeadObject(bucket, key); err == nil {
		current = gofakes3.ConditionalObjectInfo{Exists: true, Hash: object.Hash}
	}
	conditions := gofakes3.PutConditions{IfNoneMatch: new(r.Header.Get("If-None-Match"))}
	if etag := r.Header.Get("If-Match"); etag != "" {
		conditions.IfMatch = &etag
	}
	return gofakes3.CheckPutConditions(&conditions, &current) == nil
}
