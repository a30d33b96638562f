package storage

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const fetchKeysTimeout = time.Minute

// cached fetches the keys on first use, and again shortly before they expire.
func (k keySource) cached(client *http.Client) *credentials.Credentials {
	return credentials.New(&keyCache{source: k, client: client})
}

// keyCache is a credentials.Provider. credentials.Credentials locks around its methods.
type keyCache struct {
	source  keySource
	client  *http.Client
	expires bool
	expiry  credentials.Expiry
}

func (c *keyCache) IsExpired() bool { return c.expires && c.expiry.IsExpired() }

func (c *keyCache) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(&credentials.CredContext{Context: context.Background()})
}

func (c *keyCache) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(cc.Context, fetchKeysTimeout)
	defer cancel()
	keys, err := c.source.fetch(&credentials.CredContext{Client: c.client, Context: ctx})
	if err == nil && !keys.SignerType.IsAnonymous() && (keys.AccessKeyID == "" || keys.SecretAccessKey == "") {
		err = errors.New("the answer holds no keys")
	}
	if err != nil {
		// A source that has worked before is worth a retry.
		transient := c.expires || is[*url.Error](err)
		return credentials.Value{}, &keysError{c.source.origin, cause(err), transient}
	}
	c.expires = !keys.Expiration.IsZero()
	c.expiry.SetExpiration(keys.Expiration, credentials.DefaultExpiryWindow)
	return keys, nil
}

// keysError is a failure to get credentials, as opposed to their refusal by S3.
type keysError struct {
	origin, cause string
	transient     bool
}

func (e *keysError) Error() string {
	return "cannot get S3 credentials from " + e.origin + ": " + e.cause
}
