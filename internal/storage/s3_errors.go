package storage

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// denial is a refusal that may concern only this request, and not the credentials as such.
type denial struct{ error }

// explain puts a failed request into the user's terms. It quotes causes and does not wrap
// them, so that a cut connection is never io.EOF, nor a missing token file fs.ErrNotExist.
func (s *s3Store) explain(err error) error {
	if done, ok := errors.AsType[final](err); ok {
		return done.error
	}
	if keys, ok := errors.AsType[*keysError](err); ok {
		return keys
	}
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return s.explainReply(&reply)
	}
	endpoint := s.client.EndpointURL()
	switch {
	case is[*tls.CertificateVerificationError](err):
		return fmt.Errorf("cannot trust %s: %s; name its authority's certificate in AWS_CA_BUNDLE", endpoint, cause(err))
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Usage("%s does not speak TLS; write the endpoint with http://", endpoint)
	case cannotConnect(err):
		return fmt.Errorf("cannot reach %s: %s", endpoint, cause(err))
	}
	return fmt.Errorf("the request to %s failed: %s", endpoint, cause(err))
}

func (s *s3Store) explainReply(reply *minio.ErrorResponse) error {
	endpoint := s.client.EndpointURL()
	said := reply.Code
	// For a reply that is not S3's, the code is the HTTP status and the message a whole web page.
	if !strings.Contains(reply.Code, " ") {
		said += ": " + strings.TrimSuffix(reply.Error(), ".")
	}
	wrongRegion := reply.StatusCode == http.StatusMovedPermanently ||
		reply.Code == minio.AuthorizationHeaderMalformed || reply.Code == minio.InvalidRegion
	switch {
	case reply.Code == minio.NoSuchKey:
		return errNoFile
	case reply.Code == minio.NoSuchBucket:
		return fmt.Errorf("%w at %s", errNoBucket, endpoint)
	case reply.Code == minio.XMinioInvalidObjectName, reply.Code == "XMinioInvalidResourceName":
		return fault.Usage("%s does not accept this name (%s)", endpoint, said)
	case reply.Code == minio.InvalidObjectState:
		return fault.Data("it is archived, and cannot be read (%s); restore it, or leave it out", said)
	case wrongRegion && reply.Region != "":
		return fault.Usage("the bucket is in another region (%s); set AWS_REGION=%s", said, reply.Region)
	case reply.Code == minio.AccessDenied:
		return denial{fmt.Errorf("%s denied access to %s (%s)", endpoint, s.identity, said)}
	case reply.Code == "400 Bad Request": // All that a HEAD says of an expired token or a wrong region.
		return denial{fmt.Errorf("%s answered %s", endpoint, said)}
	case reply.StatusCode == http.StatusForbidden, reply.Code == "ExpiredToken", reply.Code == "InvalidToken":
		return fmt.Errorf("%s refused %s (%s)", endpoint, s.identity, said)
	}
	return fmt.Errorf("%s answered %s", endpoint, said)
}

// cause drops the request's URL, which repeats the location and may hold a token.
func cause(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if strings.HasPrefix(err.Error(), "Connection closed by foreign host") { // minio-go's wording, with the URL again.
		return "the connection closed before the reply"
	}
	return err.Error()
}
