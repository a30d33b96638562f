package storage

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"io"
	"mime"
	"net/http"
	"os"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/fault"
)

const (
	minPartSize   = 16 << 20 // Anything up to one part is a single PUT.
	maxParts      = 10_000
	partsInFlight = 4
	abortTimeout  = 5 * time.Second

	// digestKey names the metadata by which we know our own write. An ETag
	// would not do: it is no content hash once the bucket is encrypted.
	digestKey = "Mcbatch-Sha256"
)

func (s *s3Store) Create(ctx context.Context, location string, expect Expectation) (Writer, error) {
	a, err := parseAddress(location)
	if err != nil {
		return nil, err
	}
	// Look now, so that a wrong bucket or a conflict shows before the work is done.
	// A plain write needs no permission to read.
	current, err := s.stat(ctx, a)
	if err == nil || errors.Is(err, errNoFile) || Denied(err) && !expect.Exclusive {
		err = expect.check(current.Version)
	}
	if err != nil {
		return nil, at(location, err)
	}
	file, err := os.CreateTemp(s.spillDir, ".upload-")
	if err != nil {
		return nil, fault.Usage("%s: cannot stage the upload: %s; choose another spill folder", location, err.Error())
	}
	// Without a name, the file goes with the process however that ends.
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, at(location, err)
	}
	return stage(ctx, location, file, &upload{s3Store: s, address: a, expect: expect}), nil
}

// upload sends a staged file, whose size is known, to one key.
type upload struct {
	*s3Store
	address
	expect Expectation
	digest string
}

func (*upload) grew(*os.File, int64) {}

func (*upload) release(staged *os.File) { _ = staged.Close() }

func (u *upload) publish(ctx context.Context, staged *os.File) error {
	info, err := staged.Stat()
	if err != nil {
		return err
	}
	content := io.NewSectionReader(staged, 0, info.Size())
	u.digest, err = digest(sha256.New(), content)
	if err != nil {
		return err
	}
	if content.Size() > minPartSize {
		return u.putInParts(ctx, content)
	}
	sum, err := digest(md5.New(), content)
	if err != nil {
		return err
	}
	return u.commit(ctx, u.options(), func(options minio.PutObjectOptions) error {
		_, err := u.client.PutObject(ctx, u.bucket, u.key, fromStart(content), content.Size(), sum, "", options)
		return err
	})
}

// options leaves the body unsigned, since the signed Content-MD5 already covers it.
func (u *upload) options() minio.PutObjectOptions {
	return minio.PutObjectOptions{
		UserMetadata: map[string]string{digestKey: u.digest}, DisableContentSha256: true, ContentType: mime.TypeByExtension(path.Ext(u.key)),
	}
}

// putInParts drives the upload itself, because minio-go's own drops the conditions at completion.
func (u *upload) putInParts(ctx context.Context, content *io.SectionReader) error {
	var id string
	err := u.retry(ctx, func() (err error) {
		id, err = u.client.NewMultipartUpload(ctx, u.bucket, u.key, u.options())
		return err
	})
	if err != nil {
		return err
	}
	completed := false
	defer func() {
		if !completed {
			u.abort(ctx, id)
		}
	}()
	parts, err := u.putParts(ctx, id, content)
	if err != nil {
		return err
	}
	return u.commit(ctx, minio.PutObjectOptions{}, func(options minio.PutObjectOptions) error {
		_, err := u.client.CompleteMultipartUpload(ctx, u.bucket, u.key, id, parts, options)
		completed = err == nil
		return err
	})
}

func (u *upload) putParts(ctx context.Context, id string, content *io.SectionReader) ([]minio.CompletePart, error) {
	partSize := max(minPartSize, content.Size()/maxParts+1)
	parts := make([]minio.CompletePart, (content.Size()+partSize-1)/partSize)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	for i := 0; i < len(parts) && ctx.Err() == nil; i++ {
		start := int64(i) * partSize
		part := io.NewSectionReader(content, start, min(partSize, content.Size()-start))
		group.Go(func() error {
			sum, err := digest(md5.New(), part)
			if err != nil {
				return err
			}
			options := minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true}
			return u.retry(ctx, func() error {
				sent, err := u.client.PutObjectPart(ctx, u.bucket, u.key, id, i+1, fromStart(part), part.Size(), options)
				parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: sent.ETag}
				return err
			})
		})
	}
	stopped := ctx.Err() // Wait cancels ctx.
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return parts, stopped
}

// abort frees the parts even after a cancellation. If it fails, the first error is the one to tell.
func (u *upload) abort(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_ = u.retry(ctx, func() error {
		err := u.client.AbortMultipartUpload(ctx, u.bucket, u.key, id)
		if minio.ToErrorResponse(err).Code == minio.NoSuchUpload {
			return nil
		}
		return err
	})
}

// commit retries send, the request that makes the object visible. Once a reply
// has been lost, any failure may be caused by our own write, so it looks for that.
func (u *upload) commit(ctx context.Context, options minio.PutObjectOptions, send func(minio.PutObjectOptions) error) error {
	mayHaveLanded := false
	return u.retry(ctx, func() error {
		err := u.sendIfExpected(ctx, options, send)
		mayHaveLanded = mayHaveLanded || transient(err)
		if err == nil || !mayHaveLanded {
			return err
		}
		info, headErr := u.client.StatObject(ctx, u.bucket, u.key, minio.StatObjectOptions{})
		switch {
		case headErr == nil && info.UserMetadata[digestKey] == u.digest:
			return nil
		case transient(headErr):
			return headErr
		}
		return err
	})
}

func (u *upload) sendIfExpected(ctx context.Context, options minio.PutObjectOptions, send func(minio.PutObjectOptions) error) error {
	if !u.expect.Exclusive {
		return send(options)
	}
	// The condition alone is not enough: MinIO lets If-Match pass on a key that has been deleted.
	if err := u.checkVersion(ctx); err != nil {
		return err
	}
	if u.expect.Version == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(u.expect.Version)
	}
	err := send(options)
	// Ceph and DigitalOcean Spaces compare the quotes too, so they refuse an ETag that has not changed.
	if u.expect.Version != "" && preconditionFailed(err) {
		if err := u.checkVersion(ctx); err != nil {
			return err
		}
		// minio-go has no setter without quotes, but Header shares its values with the options.
		options.Header()["If-Match"][0] = u.expect.Version
		err = send(options)
	}
	code := minio.ToErrorResponse(err).Code
	if preconditionFailed(err) || code == minio.NoSuchKey || code == "ConditionalRequestConflict" {
		return final{ErrConflict}
	}
	return err
}

// checkVersion is one attempt to see that the key holds the expected version.
func (u *upload) checkVersion(ctx context.Context) error {
	current, err := u.client.StatObject(ctx, u.bucket, u.key, minio.StatObjectOptions{})
	if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return err
	}
	if err := u.expect.check(current.ETag); err != nil {
		return final{err}
	}
	return nil
}

func preconditionFailed(err error) bool {
	reply := minio.ToErrorResponse(err)
	return reply.StatusCode == http.StatusPreconditionFailed || reply.Code == minio.PreconditionFailed
}

func digest(h hash.Hash, content *io.SectionReader) (string, error) {
	_, err := io.Copy(h, fromStart(content))
	return base64.StdEncoding.EncodeToString(h.Sum(nil)), err
}

// fromStart gives each attempt its own position: the transport may still be reading for the last one.
func fromStart(content *io.SectionReader) io.Reader {
	return io.NewSectionReader(content, 0, content.Size())
}
