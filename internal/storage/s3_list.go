package storage

import (
	"context"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
)

func (s *s3Store) List(ctx context.Context, input string) ([]Entry, error) {
	a, err := parseAddress(input)
	if err != nil {
		return nil, err
	}
	entries, err := s.listName(ctx, a)
	if inconclusive(err) && isGlob(a.key) {
		entries, err = s.listGlob(ctx, a)
	}
	return entries, at(input, err)
}

// listName reads the address as a file, and failing that as a folder.
func (s *s3Store) listName(ctx context.Context, a address) ([]Entry, error) {
	var file []Entry
	var fileErr error = errNoFile
	if !a.isFolder() {
		var object Object
		object, fileErr = s.head(ctx, a)
		if fileErr == nil {
			file = []Entry{{Object: object, Path: object.URL}}
		}
		// Some tools mark a folder with an empty object of the same name.
		if object.Size > 0 || fileErr != nil && !inconclusive(fileErr) {
			return file, fileErr
		}
	}
	entries, exists, err := s.listSelection(ctx, a.bucket, wholeFolder(a.key))
	switch {
	case file != nil && Denied(err):
		return file, nil
	case err != nil:
		return nil, err
	case exists || a.key == "":
		return entries, nil
	}
	return file, fileErr
}

func (s *s3Store) listGlob(ctx context.Context, a address) ([]Entry, error) {
	glob, err := parseGlob(a.key)
	if err != nil {
		return nil, err
	}
	entries, _, err := s.listSelection(ctx, a.bucket, glob)
	if err != nil {
		return nil, err
	}
	if !anyPicked(entries) {
		return nil, errNoMatch
	}
	return entries, nil
}

// listSelection also reports whether any key has the prefix, be it only a folder marker.
func (s *s3Store) listSelection(ctx context.Context, bucket string, selected selection) (entries []Entry, exists bool, err error) {
	base := address{bucket, selected.folder}.String()
	options := minio.ListObjectsOptions{Prefix: selected.prefix(), Recursive: true}
	err = s.scan(ctx, bucket, options, func(info *minio.ObjectInfo) bool {
		exists = true
		if isFolderMarker(info.Key) {
			return true
		}
		below := strings.TrimPrefix(info.Key, selected.folder)
		skipped := selected.skipped(below)
		switch {
		case skipped == "":
			entries = append(entries, Entry{Object: s3Object(bucket, info), Path: base + below, Below: below})
		case len(entries) == 0 || entries[len(entries)-1].Below != skipped:
			entries = append(entries, Entry{Path: base + skipped, Below: skipped, Skipped: true})
		}
		return true
	})
	return entries, exists, err
}

func (s *s3Store) Find(ctx context.Context, query Query) ([]Entry, error) {
	a, err := parseAddress(query.Prefix)
	if err != nil {
		return nil, err
	}
	folder, _ := path.Split(a.key)
	options := minio.ListObjectsOptions{Prefix: a.key, MaxKeys: query.Limit}
	if query.After != "" {
		options.StartAfter = folder + query.After
	}
	var entries []Entry
	err = s.scan(ctx, a.bucket, options, func(info *minio.ObjectInfo) bool {
		if !isFolderMarker(info.Key) {
			object := s3Object(a.bucket, info)
			entries = append(entries, Entry{Object: object, Path: object.URL, Below: strings.TrimPrefix(info.Key, folder)})
		}
		return query.Limit == 0 || len(entries) < query.Limit
	})
	return entries, at(query.Prefix, err)
}

func isFolderMarker(key string) bool {
	return strings.HasSuffix(key, "/") || strings.HasSuffix(key, "_$folder$")
}

// scan visits keys until visit returns false. After a failure it goes on from the last key.
func (s *s3Store) scan(ctx context.Context, bucket string, options minio.ListObjectsOptions, visit func(*minio.ObjectInfo) bool) error {
	options.FetchOwner = new(false)
	return s.retry(ctx, func() error {
		start := options.StartAfter
		for info := range s.client.ListObjectsIter(ctx, bucket, options) {
			switch {
			case info.Err != nil && options.StartAfter != start:
				return errProgressed
			case info.Err != nil:
				return info.Err
			case !visit(&info):
				return nil
			}
			options.StartAfter = max(options.StartAfter, info.Key) // A page's subfolders come after its keys.
		}
		return ctx.Err() // A cancelled listing ends as if it were whole.
	})
}
