package storage

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	s3Scheme   = regexp.MustCompile(`^(?i:s3[an]?)://`)
	fileScheme = regexp.MustCompile(`^(?i:file):(//(localhost)?)?(/([^/]|$))`)
)

// Remote reports whether reading location costs a round trip.
func Remote(location string) bool {
	return strings.HasPrefix(location, "s3://") || strings.Contains(location, "://") && s3Scheme.MatchString(location)
}

// PlainScheme respells Hadoop's s3a:// and s3n:// as s3://, and a file: URL as a path. It decodes no escapes.
func PlainScheme(location string) string {
	if !strings.Contains(location, ":/") {
		return location
	}
	return s3Scheme.ReplaceAllString(fileScheme.ReplaceAllString(location, "$3"), "s3://")
}

// Normalize turns a location that a user gave into a path or an s3:// URL.
func Normalize(location string) string {
	plain := PlainScheme(location)
	if plain == location || Remote(plain) {
		return plain
	}
	return Unescape(plain)
}

// Unescape decodes %XX. Text with a stray % stays as it is, as in Hive.
func Unescape(text string) string {
	if unescaped, err := url.PathUnescape(text); err == nil {
		return unescaped
	}
	return text
}

// Absolute normalizes a location, and makes a path independent of the working folder. It follows no link.
func Absolute(location string) (string, error) {
	location = Normalize(location)
	if Remote(location) {
		return location, nil
	}
	return filepath.Abs(location)
}

// CanonicalFolder spells a folder as the URLs of its objects do, with a final slash.
func CanonicalFolder(folder string) (string, error) {
	if Remote(folder) {
		return WithSlash(folder), nil
	}
	path, err := canonical(folder)
	return WithSlash(path), at(folder, err)
}

// WithSlash makes a folder's name end in a slash, unless it is empty.
func WithSlash(folder string) string {
	if folder == "" || strings.HasSuffix(folder, "/") {
		return folder
	}
	return folder + "/"
}
