package storage

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/mcbatch/mcbatch/internal/fault"
)

var (
	errChanged     = errors.New("it has changed since it was listed; run again")
	errNotAsListed = fault.Data("the table lists this file, but it is missing or has another size; restore it, or read a snapshot that has not been vacuumed or expired")
	errFolder      = fault.Usage("it is a folder; name a file")

	errNoFile   = missing("no such file or folder")
	errNoMatch  = missing("no file matches")
	errNoBucket = missing("no such bucket")
)

// missing is a usage error that is also fs.ErrNotExist, in words of its own.
type missing string

func (m missing) Error() string { return string(m) }
func (missing) Unwrap() []error { return []error{fault.ErrUsage, fs.ErrNotExist} }

// Denied reports whether err says that the user may not see a location.
func Denied(err error) bool { return is[denial](err) || errors.Is(err, fs.ErrPermission) }

// changed is the error for an object that is no longer as it was listed.
func (o Object) changed() error {
	if IsImmutable(o.Version) {
		return errNotAsListed
	}
	return errChanged
}

// at names the location of err, once.
func at(location string, err error) error {
	if err == nil {
		return nil
	}
	if onPath, ok := errors.AsType[*fs.PathError](err); ok && onPath.Path == location {
		err = onPath.Err
	}
	return fmt.Errorf("%s: %w", location, err)
}

// checkRange refuses a read outside the object, which only damaged metadata asks for.
func (o Object) checkRange(offset int64, length int) error {
	if offset < 0 || length < 0 || int64(length) > o.Size-offset {
		return fault.Data("%s: cannot read %d bytes at offset %d of %d", o.URL, length, offset, o.Size)
	}
	return nil
}

// check compares what a location holds, "" for nothing, with what the writer expects.
func (e Expectation) check(version string) error {
	if e.Exclusive && version != e.Version {
		return ErrConflict
	}
	return nil
}
