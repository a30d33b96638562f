package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/fault"
)

func (disk) Create(ctx context.Context, location string, expect Expectation) (Writer, error) {
	if err := ctx.Err(); err != nil {
		return nil, at(location, err)
	}
	path, err := prepareTarget(location)
	if err != nil {
		return nil, at(location, err)
	}
	target := &diskTarget{path: path, expect: expect}
	target.syncs.SetLimit(1)
	file, err := target.openStage()
	if err != nil {
		return nil, at(location, err)
	}
	if err := target.check(); err != nil {
		target.release(file)
		return nil, at(location, err)
	}
	return stage(ctx, location, file, target), nil
}

// prepareTarget makes the folder of location and returns the canonical path to
// replace, so that a link is written through and every spelling shares one lock.
func prepareTarget(location string) (string, error) {
	_, err := statFile(location)
	switch {
	case err == nil:
		return canonical(location)
	case !errors.Is(err, errNoFile):
		return "", err
	}
	if _, err := os.Lstat(location); err == nil {
		return "", fault.Usage("the symbolic link leads nowhere; mend or remove it")
	}
	folder, name := filepath.Split(location)
	if name == "" || name == "." || name == ".." {
		return "", errFolder
	}
	if err := makeFolder(folder); err != nil {
		return "", err
	}
	folder, err = canonical(folder)
	return filepath.Join(folder, name), err
}

// makeFolder is os.MkdirAll made durable. folder is empty or ends in a slash.
func makeFolder(folder string) error {
	_, err := os.Stat(folder + ".")
	if errors.Is(err, syscall.ENOTDIR) {
		return fault.Usage("%s is not a folder", folder)
	}
	if !errors.Is(err, fs.ErrNotExist) || folder == "" {
		return err
	}
	parent, _ := filepath.Split(strings.TrimRight(folder, "/"))
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent + ".")
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	// Some file systems cannot sync a folder, and a write-only folder cannot be opened.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// diskTarget is a file to be replaced by a rename from beside it.
type diskTarget struct {
	path    string
	expect  Expectation
	renamed bool
	// syncs runs one sync at a time while the file is written. The latest began at syncedSize.
	syncs      errgroup.Group
	syncedSize int64
}

// openStage opens the hidden temporary file. Exclusive writers all use one name,
// so the file is their lock too, and each takes over what a killed one has left.
func (t *diskTarget) openStage() (*os.File, error) {
	folder, name := filepath.Split(t.path)
	if len(name) > 200 { // Leave room for the suffix within 255 bytes.
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	stem := folder + "." + name
	if !t.expect.Exclusive {
		return os.OpenFile(stem+"."+rand.Text()+".partial", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	}
	file, err := os.OpenFile(stem+".partial", os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
	if err != nil {
		return nil, err
	}
	if err := claim(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// claim locks and empties a shared temporary file.
func claim(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	switch {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return ErrConflict
	case err != nil:
		return fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	locked, err := file.Stat()
	if err != nil {
		return err
	}
	// Between our open and our lock, the last holder may have renamed this file into place.
	if named, err := os.Lstat(file.Name()); err != nil || !os.SameFile(locked, named) {
		return ErrConflict
	}
	return file.Truncate(0)
}

// check says whether what is at the path now may be replaced.
func (t *diskTarget) check() error {
	info, err := statFile(t.path)
	switch {
	case errors.Is(err, errNoFile):
		return t.expect.check("")
	case err != nil:
		return err
	}
	return t.expect.check(diskVersion(info))
}

// grew syncs a large file as it is written, so that the last sync has little to wait for.
func (t *diskTarget) grew(staged *os.File, size int64) {
	const stride = 16 << 20
	if size >= t.syncedSize+stride && t.syncs.TryGo(staged.Sync) {
		t.syncedSize = size
	}
}

func (t *diskTarget) publish(ctx context.Context, staged *os.File) error {
	// The kernel reports a failed write to only one sync.
	if err := t.syncs.Wait(); err != nil {
		return err
	}
	// The kernel's own stamps tick every few milliseconds, so two quick writes could share a version.
	_ = os.Chtimes(staged.Name(), time.Time{}, time.Now())
	if err := staged.Sync(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// A writer that takes no lock may have come since Create.
	if err := t.check(); err != nil {
		return err
	}
	if err := os.Rename(staged.Name(), t.path); err != nil {
		return err
	}
	t.renamed = true
	return syncFolder(filepath.Dir(t.path))
}

// release removes the name while it still holds the lock. After the rename, the name is the next writer's.
func (t *diskTarget) release(staged *os.File) {
	_ = t.syncs.Wait() // publish has reported it, or the write is given up
	if !t.renamed {
		_ = os.Remove(staged.Name())
	}
	_ = staged.Close()
}
