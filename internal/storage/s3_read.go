package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
)

var errWrongRange = errors.New("the server sent other bytes than those asked for; it must support ranged reads")

func (s *s3Store) Open(ctx context.Context, object Object) (File, error) {
	a, err := parseAddress(object.URL)
	if err != nil {
		return nil, err
	}
	return &s3File{ctx, s, a, object}, nil
}

type s3File struct {
	ctx     context.Context
	store   *s3Store
	address address
	object  Object
}

func (f *s3File) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.object.checkRange(offset, len(p)); err != nil || len(p) == 0 {
		return 0, err
	}
	filled := 0
	err := f.store.retry(f.ctx, func() error {
		n, err := f.fetch(p[filled:], offset+int64(filled))
		filled += n
		if err != nil && n > 0 {
			return errProgressed
		}
		return err
	})
	return filled, at(f.object.URL, err)
}

// fetch is one ranged GET. It uses Core because minio.Object.ReadAt holds a lock.
func (f *s3File) fetch(p []byte, offset int64) (int, error) {
	span := fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	var options minio.GetObjectOptions
	options.Set("Range", "bytes="+span)
	if !IsImmutable(f.object.Version) {
		options.Set("If-Match", `"`+f.object.Version+`"`)
	}
	body, info, header, err := f.store.client.GetObject(f.ctx, f.address.bucket, f.address.key, options)
	switch minio.ToErrorResponse(err).StatusCode {
	case http.StatusPreconditionFailed, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable:
		return 0, final{f.object.changed()}
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()

	// Not every server honours If-Match or Range, and a read of everything may come without Content-Range.
	sent := header.Get("Content-Range")
	whole := sent == "" && int64(len(p)) == f.object.Size && info.Size == f.object.Size
	switch {
	case !f.object.matches(totalSize(sent, info.Size), info.ETag):
		return 0, final{f.object.changed()}
	case !whole && sent != fmt.Sprintf("bytes %s/%d", span, f.object.Size):
		return 0, final{errWrongRange}
	}
	return io.ReadFull(body, p)
}

// totalSize is the object's size as a Content-Range gives it. A reply without one holds the whole object.
func totalSize(contentRange string, bodySize int64) int64 {
	_, total, _ := strings.Cut(contentRange, "/")
	if size, err := strconv.ParseInt(total, 10, 64); err == nil {
		return size
	}
	return bodySize
}

func (*s3File) Close() error { return nil }
