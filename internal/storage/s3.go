package storage

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// s3Store is the Store of one S3 endpoint.
type s3Store struct {
	client      *minio.Core
	watchdog    *watchdog
	retryBudget time.Duration
	spillDir    string
	identity    string // Where the credentials come from, for messages.
}

func newS3(config Config) (Store, error) {
	settings, err := loadSettings()
	if err != nil {
		return nil, err
	}
	endpoint, err := settings.s3Endpoint(config.Endpoint)
	if err != nil {
		return nil, err
	}
	keys, err := settings.chooseKeys(config.Auth)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(settings.caBundle())
	if err != nil {
		return nil, err
	}
	addressing, err := settings.addressing()
	if err != nil {
		return nil, err
	}
	stallTimeout := cmp.Or(config.StallTimeout, 15*time.Second)
	s := &s3Store{
		watchdog:    &watchdog{next: transport, timeout: stallTimeout},
		retryBudget: cmp.Or(config.RetryBudget, 30*time.Second),
		spillDir:    config.SpillDir,
		identity:    keys.origin,
	}
	s.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        keys.cached(&http.Client{Transport: &watchdog{next: transport, timeout: stallTimeout}}),
		Secure:       endpoint.Scheme == "https",
		Region:       settings.region(),
		Transport:    s.watchdog,
		BucketLookup: addressing,
		MaxRetries:   1, // One attempt: s3Store.retry does the rest.
	})
	if err != nil {
		return nil, fault.Usage("the S3 endpoint %s cannot be used: %w", endpoint, err)
	}
	// minio-go defaults to AWS's dual-stack hosts, which bypass VPC endpoints.
	s.client.SetS3EnableDualstack(settings.dualStack() || strings.Contains(endpoint.Host, ".dualstack."))
	return s, nil
}

// address is a parsed s3:// URL.
type address struct{ bucket, key string }

// parseAddress does not use net/url, because ?, # and % are ordinary in keys.
func parseAddress(location string) (address, error) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(location, "s3://"), "/")
	if strings.ContainsAny(bucket, ":@") {
		return address{}, fault.Usage("an s3:// location holds no keys, host or port; write s3://bucket/key, with AWS_ACCESS_KEY_ID and --s3-endpoint")
	}
	err := s3utils.CheckValidBucketName(bucket)
	if err == nil {
		err = s3utils.CheckValidObjectNamePrefix(key)
	}
	if err != nil {
		return address{}, fault.Usage("%s: %w; write s3://bucket/key", location, err)
	}
	return address{bucket, key}, nil
}

func (a address) String() string { return "s3://" + a.bucket + "/" + a.key }

func (a address) isFolder() bool { return a.key == "" || strings.HasSuffix(a.key, "/") }

func s3Object(bucket string, info *minio.ObjectInfo) Object {
	return Object{URL: address{bucket, info.Key}.String(), Size: info.Size, Version: info.ETag}
}

func (s *s3Store) Stat(ctx context.Context, location string) (Object, error) {
	a, err := parseAddress(location)
	if err != nil {
		return Object{}, err
	}
	object, err := s.stat(ctx, a)
	return object, at(location, err)
}

func (s *s3Store) stat(ctx context.Context, a address) (Object, error) {
	if a.isFolder() {
		return Object{}, errFolder
	}
	object, err := s.head(ctx, a)
	if !inconclusive(err) {
		return object, err
	}
	var isFolder bool
	firstKey := minio.ListObjectsOptions{Prefix: a.key + "/", Recursive: true, MaxKeys: 1}
	listErr := s.scan(ctx, a.bucket, firstKey, func(*minio.ObjectInfo) bool {
		isFolder = true
		return false
	})
	switch {
	case isFolder:
		return Object{}, errFolder
	case listErr != nil && !Denied(listErr):
		return Object{}, listErr
	}
	return Object{}, err
}

func (s *s3Store) head(ctx context.Context, a address) (Object, error) {
	var object Object
	err := s.retry(ctx, func() error {
		info, err := s.client.StatObject(ctx, a.bucket, a.key, minio.StatObjectOptions{})
		if err == nil {
			object = s3Object(a.bucket, &info)
		}
		return err
	})
	return object, err
}

// inconclusive reports whether a listing may know more than a failed HEAD. Its reply has
// no body, so a folder, a missing bucket and a wrong key all look like one of these two.
func inconclusive(err error) bool { return errors.Is(err, errNoFile) || Denied(err) }
