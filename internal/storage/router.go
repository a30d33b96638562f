package storage

import (
	"context"
	"regexp"
	"sync"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// New returns a store for both paths and s3:// URLs. It looks at config and at
// AWS's files only when the first such URL arrives.
func New(config Config) Store {
	return router{s3: sync.OnceValues(func() (Store, error) { return newS3(config) })}
}

type router struct {
	s3 func() (Store, error)
}

var schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// route quotes only the scheme of a URL that it refuses: the rest may hold a password or a signature.
func (r router) route(location string) (Store, error) {
	scheme := schemePattern.FindString(location)
	switch {
	case location == "":
		return nil, fault.Usage("a location is empty; give a path or s3://bucket/key")
	case scheme == "":
		return disk{}, nil
	case scheme == "s3://":
		return r.s3()
	case scheme == "file://":
		return nil, fault.Usage("a file:// URL cannot name a host; write file:///path, or the plain path")
	default:
		return nil, fault.Usage("%s locations are not supported; give a path, or s3://bucket/key with --s3-endpoint for a server that speaks S3", scheme)
	}
}

func (r router) List(ctx context.Context, input string) ([]Entry, error) {
	input = Normalize(input)
	store, err := r.route(input)
	if err != nil {
		return nil, err
	}
	return store.List(ctx, input)
}

func (r router) Find(ctx context.Context, query Query) ([]Entry, error) {
	query.Prefix = Normalize(query.Prefix)
	store, err := r.route(query.Prefix)
	if err != nil {
		return nil, err
	}
	return store.Find(ctx, query)
}

func (r router) Stat(ctx context.Context, location string) (Object, error) {
	location = Normalize(location)
	store, err := r.route(location)
	if err != nil {
		return Object{}, err
	}
	return store.Stat(ctx, location)
}

func (r router) Open(ctx context.Context, object Object) (File, error) {
	store, err := r.route(object.URL)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, object)
}

func (r router) Create(ctx context.Context, location string, expect Expectation) (Writer, error) {
	location = Normalize(location)
	store, err := r.route(location)
	if err != nil {
		return nil, err
	}
	return store.Create(ctx, location, expect)
}
