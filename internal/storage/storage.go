// Package storage reads and writes objects on local disk and in S3.
//
// A location is a path, a file: URL or an s3://bucket/key URL. Every error names
// its location and none holds a secret.
package storage

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// ErrConflict says that another writer holds or has replaced an output.
var ErrConflict = errors.New("another writer got there first")

// Object is one version of a file.
type Object struct {
	// URL is canonical: an absolute path without symbolic links, or s3://bucket/key.
	URL  string
	Size int64
	// Version is the ETag, a local file's modification time, or the result of Immutable.
	Version string
}

const immutablePrefix = "immutable:"

// Immutable makes the version of a file that a table's metadata lists. Such a file is never
// rewritten, so it can be opened without asking for its real version, and only its size is checked.
func Immutable(tag string) string { return immutablePrefix + tag }

// IsImmutable reports whether a version is a result of Immutable.
func IsImmutable(version string) bool { return strings.HasPrefix(version, immutablePrefix) }

// matches reports whether a file of that size and version is the object.
func (o Object) matches(size int64, version string) bool {
	return size == o.Size && (version == o.Version || IsImmutable(o.Version))
}

// Entry is an object as a listing found it.
type Entry struct {
	Object
	// Path spells the object as the user would: the input, then the names below it.
	Path string
	// Below is the slash-separated end of Path that lies below the folder, or
	// below the fixed start of the glob. It is empty when the input named the object itself.
	Below string
	// Skipped marks a name that the listing came across and left out: a hidden folder, or what a
	// glob does not match. It has no Object. A folder's Path and Below end in a slash.
	Skipped bool
}

// Query selects files that lie directly in one folder.
type Query struct {
	// Prefix is the folder, a slash, and the start of the names.
	Prefix string
	// After leaves out the names up to and including this one.
	After string
	// Limit is the most files to return; zero means all.
	Limit int
}

// Hidden reports whether a path below an input is to be passed by. It follows
// Spark, which takes _key=value for a partition, and skips the copies that Hadoop has in progress.
func Hidden(below string) bool {
	for name := range strings.SplitSeq(below, "/") {
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") || strings.HasSuffix(name, "._COPYING_") {
			return true
		}
	}
	return false
}

// Store is a place that holds objects. It is safe for concurrent use.
type Store interface {
	// List returns the file that input names, or every file below that folder,
	// or every file that the glob matches or that lies below a folder that it
	// matches, in no set order. A name that exists wins over its reading as a glob.
	// Hidden files and Skipped entries are included; folder markers and the contents of
	// hidden folders are not. An input that matches nothing is a usage error that wraps fs.ErrNotExist.
	List(ctx context.Context, input string) ([]Entry, error)
	// Find returns files in the order of their names, which are their Below. A missing folder has none.
	Find(ctx context.Context, query Query) ([]Entry, error)
	// Stat describes one file. If there is none, the error wraps fs.ErrNotExist.
	Stat(ctx context.Context, location string) (Object, error)
	// Open reads that very version. It sends no request, and ctx bounds the reads.
	Open(ctx context.Context, object Object) (File, error)
	// Create starts to write location, and makes local folders as needed.
	// Nothing shows there before Commit.
	Create(ctx context.Context, location string, expect Expectation) (Writer, error)
}

// File is an open object. ReadAt may be called concurrently, and is one ranged
// request in S3. It fills the buffer or fails, and never returns or wraps io.EOF.
// An object that has changed since it was listed is an error from Open, ReadAt or Close.
type File interface {
	io.ReaderAt
	io.Closer
}

// Expectation says what a write may replace. The zero value allows anything.
type Expectation struct {
	// Exclusive makes Create or Commit fail with ErrConflict when another exclusive
	// writer is at work on the location, or when it no longer holds Version.
	Exclusive bool
	// Version is the version to replace; empty means that there must be no object.
	Version string
}

// Writer ends in Commit or Abort. Abort after Commit does nothing, so defer it.
type Writer interface {
	io.Writer
	// Commit makes the whole object visible at once, and durable.
	Commit() error
	Abort()
}

// Config says how to reach S3. What it leaves empty comes from AWS's usual
// variables and profiles.
type Config struct {
	// Endpoint is a URL such as http://127.0.0.1:9000.
	Endpoint string
	// Auth is "" or "auto", "iam" (the instance's role) or "anonymous".
	Auth string
	// SpillDir holds uploads until they are committed; empty means the system's temporary folder.
	SpillDir string
	// StallTimeout ends a request on which no byte has moved for so long; zero means 15 s.
	StallTimeout time.Duration
	// RetryBudget is how long a request is retried after it first fails; zero means 30 s.
	// An endpoint that cannot be reached gets a third of it.
	RetryBudget time.Duration
}
