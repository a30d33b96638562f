package storage

import (
	"cmp"
	"context"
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
		if object, fileErr = s.head(ctx, a); fileErr == nil {
			file = []Entry{{Object: object, Path: object.URL}}
		}
		// Some tools mark a folder with an empty object of the same name.
		if object.Size > 0 || fileErr != nil && !inconclusive(fileErr) {
			return file, fileErr
		}
	}
	entries, exists, err := s.listSelection(ctx, a.bucket, wholeFolder(a.key))
	switch {
	case file != nil && denied(err):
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
	if len(entries) == 0 {
		return nil, errNoMatch
	}
	return entries, nil
}

// listSelection also reports whether any key has the prefix, be it only a folder marker.
func (s *s3Store) listSelection(ctx context.Context, bucket string, selected selection) (entries []Entry, exists bool, err error) {
	var table error
	base := "s3://" + bucket + "/" + selected.folder
	err = s.scan(ctx, address{bucket, selected.prefix()}, 0, func(info *minio.ObjectInfo) bool {
		if exists = true; isFolderMarker(info.Key) {
			return true
		}
		below, object := strings.TrimPrefix(info.Key, selected.folder), s3Object(bucket, info)
		if selected.picks(below) {
			entries = append(entries, Entry{object, object.URL, below})
		}
		if folder, err := refuseTable(object.URL); err != nil {
			if folder = strings.Trim(strings.TrimPrefix(folder, base), "/"); folder == "" || selected.mayPickIn(folder) {
				table = err
			}
		}
		return table == nil
	})
	if err = cmp.Or(err, table); err != nil || len(entries) == 0 {
		return entries, exists, err
	}
	peek := peeker(s.peek)
	// The scan has not seen a log that lies beside the start of a name.
	if selected.prefix() != selected.folder {
		err = peek.refuseRoot(ctx, base)
	}
	return entries, exists, cmp.Or(err, peek.refuseAbove(ctx, base))
}

func (s *s3Store) peek(ctx context.Context, folder string) (names []string, err error) {
	a, err := parseAddress(folder)
	if err == nil {
		err = s.scan(ctx, a, peekedNames, func(info *minio.ObjectInfo) bool {
			names = append(names, strings.TrimPrefix(info.Key, a.key))
			return len(names) < peekedNames
		})
	}
	// Whoever may read a partition need not be allowed to look above it.
	if denied(err) {
		return nil, nil
	}
	return names, err
}

func isFolderMarker(key string) bool {
	return strings.HasSuffix(key, "/") || strings.HasSuffix(key, "_$folder$")
}

// scan visits the keys that start with prefix until visit returns false. After
// a failure it goes on from the last key. A pageSize of 0 is the server's own.
func (s *s3Store) scan(ctx context.Context, prefix address, pageSize int, visit func(*minio.ObjectInfo) bool) error {
	options := minio.ListObjectsOptions{Prefix: prefix.key, Recursive: true, MaxKeys: pageSize, FetchOwner: new(false)}
	return s.retry(ctx, func() error {
		start := options.StartAfter
		for info := range s.client.ListObjectsIter(ctx, prefix.bucket, options) {
			switch {
			case info.Err != nil && options.StartAfter != start:
				return errProgressed
			case info.Err != nil:
				return info.Err
			case !visit(&info):
				return nil
			}
			options.StartAfter = info.Key
		}
		return ctx.Err() // A cancelled listing ends as if it were whole.
	})
}
