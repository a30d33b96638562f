package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// disk is the Store of local files.
type disk struct{}

func (disk) Stat(ctx context.Context, location string) (Object, error) {
	if err := ctx.Err(); err != nil {
		return Object{}, at(location, err)
	}
	info, err := statFile(location)
	if err != nil {
		return Object{}, at(location, err)
	}
	path, err := canonical(location)
	if err != nil {
		return Object{}, at(location, err)
	}
	return diskObject(path, info), nil
}

// statFile follows links, and accepts only a regular file.
func statFile(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case absent(err):
		return nil, errNoFile
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errFolder
	case !info.Mode().IsRegular():
		return nil, fault.Usage("it is a device, pipe or socket; name a regular file")
	}
	return info, nil
}

// absent reports whether err says that a path leads nowhere. A long glob can be too long for a name.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENAMETOOLONG)
}

// canonical avoids filepath.Abs, which would drop "link/.." before the link is followed.
func canonical(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path
	}
	return filepath.EvalSymlinks(path)
}

func diskObject(path string, info fs.FileInfo) Object {
	return Object{URL: path, Size: info.Size(), Version: diskVersion(info)}
}

func diskVersion(info fs.FileInfo) string { return info.ModTime().UTC().Format(time.RFC3339Nano) }

func (disk) Open(ctx context.Context, object Object) (File, error) {
	// The flag means nothing to a regular file, and spares Go four system calls that would set and clear it.
	file, err := os.OpenFile(object.URL, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if absent(err) {
		err = object.changed()
	}
	if err != nil {
		return nil, at(object.URL, err)
	}
	opened := &diskFile{ctx, object, file}
	if err := opened.checkUnchanged(); err != nil {
		_ = file.Close()
		return nil, at(object.URL, err)
	}
	return opened, nil
}

type diskFile struct {
	ctx    context.Context
	object Object
	file   *os.File
}

func (f *diskFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.object.checkRange(offset, len(p)); err != nil {
		return 0, err
	}
	if err := f.ctx.Err(); err != nil {
		return 0, at(f.object.URL, err)
	}
	n, err := f.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = f.object.changed()
	}
	return n, at(f.object.URL, err)
}

// Close catches a write in place while the file was being read. A rename over
// it does no harm, since the reads still see the listed version.
func (f *diskFile) Close() error {
	return at(f.object.URL, errors.Join(f.checkUnchanged(), f.file.Close()))
}

func (f *diskFile) checkUnchanged() error {
	info, err := f.file.Stat()
	if err == nil && !f.object.matches(info.Size(), diskVersion(info)) {
		return f.object.changed()
	}
	return err
}
