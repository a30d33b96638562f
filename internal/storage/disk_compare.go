package storage

import (
	"crypto/sha256"
	"io"
	"os"
)

// Lookalike reports whether the local file at other has the object's version, but other contents.
// Files written within one tick of the clock share a modification time.
func Lookalike(other string, object Object) bool {
	if Remote(other) || Remote(object.URL) {
		return false
	}
	a, b := fileHash(other, object.Version), fileHash(object.URL, object.Version)
	return a != "" && b != "" && a != b
}

// fileHash is empty if the file cannot be read in that version.
func fileHash(path, version string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || diskVersion(info) != version {
		return ""
	}
	sum, err := digest(sha256.New(), io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return ""
	}
	return sum
}
