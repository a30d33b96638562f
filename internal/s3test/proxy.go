package s3test

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Fault is what a Proxy does to one request.
type Fault struct {
	kind  kind
	delay time.Duration
	// status and code are those of a refusal.
	status int
	code   string
}

type kind int

const (
	none kind = iota
	refusal
	cutBody
	stallBody
	lostReply
)

var (
	// None passes the request on.
	None = Fault{}
	// Unavailable answers 503, and the server never sees the request.
	Unavailable = Refuse(http.StatusServiceUnavailable, "SlowDown")
	// CutBody closes the connection halfway through the reply's body.
	CutBody = Fault{kind: cutBody}
	// StallBody falls silent halfway through the reply's body, until the client leaves.
	StallBody = Fault{kind: stallBody}
	// LostReply lets the server act, then closes the connection without a word.
	LostReply = Fault{kind: lostReply}
)

// Refuse answers with an S3 error, and the server never sees the request.
func Refuse(status int, code string) Fault { return Fault{kind: refusal, status: status, code: code} }

// Delay passes the request on after d, unless the client leaves first.
func Delay(d time.Duration) Fault { return Fault{delay: d} }

// Proxy stands before a Server, counts its traffic and injects faults.
type Proxy struct {
	URL string
	// Requests and Connections count what clients have sent and opened.
	Requests, Connections atomic.Int64
	// Bytes counts the reply bodies sent to clients, and UploadedBytes the request bodies passed on.
	Bytes, UploadedBytes atomic.Int64

	target    string
	rule      func(n int, r *http.Request) Fault
	transport *http.Transport
}

// NewProxy asks rule about each request, numbered from 1. The rule is called
// concurrently, and nil means no faults. The proxy stops when the test ends.
func NewProxy(t testing.TB, server *Server, rule func(n int, r *http.Request) Fault) *Proxy {
	p := &Proxy{
		target:    strings.TrimPrefix(server.URL, "http://"),
		rule:      rule,
		transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	// The test's context ends before its cleanups, which frees stalled requests for Close.
	front.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.Connections.Add(1)
		}
	}
	front.Start()
	t.Cleanup(p.transport.CloseIdleConnections)
	t.Cleanup(front.Close)
	p.URL = front.URL
	return p
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	n := int(p.Requests.Add(1))
	fault := None
	if p.rule != nil {
		fault = p.rule(n, r)
	}
	if fault.kind == refusal {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(fault.status)
		_, _ = io.WriteString(w, "<Error><Code>"+fault.code+"</Code><Message>The proxy refuses.</Message></Error>")
		return
	}
	select {
	case <-time.After(fault.delay):
	case <-r.Context().Done():
		hangUp()
	}
	response, body, err := p.forward(r) //nolint:bodyclose // forward has read and closed it
	if err != nil || fault == LostReply {
		hangUp()
	}

	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	broken := fault == CutBody || fault == StallBody
	if broken {
		body = body[:len(body)/2]
	}
	p.Bytes.Add(int64(len(body))) // Before the write, so that the client never sees a stale count.
	_, _ = w.Write(body)
	if broken {
		_ = http.NewResponseController(w).Flush()
		if fault == StallBody {
			<-r.Context().Done()
		}
		hangUp()
	}
}

// forward keeps the Host header, which the signature covers.
func (p *Proxy) forward(r *http.Request) (*http.Response, []byte, error) {
	request := r.Clone(r.Context())
	request.RequestURI = ""
	request.URL.Scheme = "http"
	request.URL.Host = p.target
	p.UploadedBytes.Add(max(r.ContentLength, 0))
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response, body, err
}

// hangUp does not return: net/http closes the connection.
func hangUp() { panic(http.ErrAbortHandler) }
