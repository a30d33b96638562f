package storage

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/minio/minio-go/v7"
)

// errProgressed is what an attempt returns when it got somewhere before it
// failed. The next one starts at once, with a whole budget.
var errProgressed = errors.New("interrupted after some progress")

// final marks an error that needs neither a retry nor an explanation.
type final struct{ error }

// retry repeats attempt while it fails in a way that may pass, and explains the last failure.
func (s *s3Store) retry(ctx context.Context, attempt func() error) error {
	for {
		if err := s.retryWithinBudget(ctx, attempt); !errors.Is(err, errProgressed) {
			return err
		}
	}
}

func (s *s3Store) retryWithinBudget(ctx context.Context, attempt func() error) error {
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     s.retryBudget / 300,
		MaxInterval:         s.retryBudget / 15,
		Multiplier:          2,
		RandomizationFactor: 0.5,
	}
	start := time.Now()
	var firstFailure time.Time
	for ctx.Err() == nil {
		err := attempt()
		switch {
		case err == nil || errors.Is(err, errProgressed):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case !transient(err):
			return s.explain(err)
		case firstFailure.IsZero():
			firstFailure = time.Now()
		}
		// A busy server deserves more patience than what is probably a wrong address.
		deadline := firstFailure.Add(s.retryBudget)
		switch {
		case !s.watchdog.answered.Load():
			deadline = start.Add(s.retryBudget / 3)
		case cannotConnect(err):
			deadline = firstFailure.Add(s.retryBudget / 3)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w (gave up after %s)", s.explain(err), time.Since(start).Round(100*time.Millisecond))
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// transient reports whether the same request might succeed later.
func transient(err error) bool {
	if keys, ok := errors.AsType[*keysError](err); ok {
		return keys.transient
	}
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch reply.Code {
		case minio.InternalError, "SlowDown", "RequestTimeout": // These also come with status 200 or 400.
			return true
		}
		return reply.StatusCode == http.StatusRequestTimeout || reply.StatusCode == http.StatusTooManyRequests ||
			reply.StatusCode >= 500 && reply.StatusCode != http.StatusNotImplemented && reply.StatusCode != http.StatusInsufficientStorage
	}
	return err != nil && !is[final](err) && !is[*tls.CertificateVerificationError](err) &&
		!is[xml.UnmarshalError](err) && !errors.Is(err, http.ErrSchemeMismatch)
}

func cannotConnect(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
