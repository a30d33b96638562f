package storage

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/mcbatch/mcbatch/internal/fault"
)

const (
	dialTimeout = 4 * time.Second
	// idleConnections must cover every concurrent read, or each burst would dial anew.
	idleConnections = 256
)

func newTransport(caBundle string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	transport.MaxIdleConns = idleConnections
	transport.MaxIdleConnsPerHost = idleConnections
	transport.ResponseHeaderTimeout = 0 // The watchdog's job.
	if caBundle == "" {
		return transport, nil
	}
	pem, err := os.ReadFile(caBundle)
	if err != nil {
		return nil, fault.Usage("cannot read the CA bundle: %s; check AWS_CA_BUNDLE or the profile's ca_bundle", err.Error())
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fault.Usage("%s holds no PEM certificate; check AWS_CA_BUNDLE or the profile's ca_bundle", caBundle)
	}
	return transport, nil
}

// watchdog ends any request on which no byte has moved, either way, for timeout.
// Unlike a deadline, it lets a slow transfer take as long as it needs.
type watchdog struct {
	next     http.RoundTripper
	timeout  time.Duration
	answered atomic.Bool // Whether any request has ever had a reply.
}

func (w *watchdog) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(w.timeout, func() { cancel(fmt.Errorf("stalled for %s", w.timeout)) })
	moved := func() { timer.Reset(w.timeout) }
	finish := func() {
		timer.Stop()
		cancel(nil)
	}

	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &watchedBody{request.Body, moved, func() {}}
	}
	response, err := w.next.RoundTrip(request)
	if err != nil {
		finish()
		return nil, err
	}
	w.answered.Store(true)
	moved()
	response.Body = &watchedBody{response.Body, moved, finish}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	moved, closed func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.moved()
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}
