package storage

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcbatch/mcbatch/internal/fault"
)

const globSymbols = `*?[{\`

// selection picks files below a folder. Disk and S3 share it, so a glob means the same in both.
type selection struct {
	// folder is spelled as the user did. It is empty or ends in a slash.
	folder string
	// pattern is a glob on the names below folder; empty picks them all.
	pattern string
}

func wholeFolder(folder string) selection { return selection{folder: WithSlash(folder)} }

func isGlob(input string) bool { return strings.ContainsAny(input, globSymbols) }

func parseGlob(input string) (selection, error) {
	folder, pattern := doublestar.SplitPattern(input)
	if !doublestar.ValidatePattern(pattern) {
		return selection{}, fault.Usage("%w, and as a glob it has an open bracket, brace or escape", errNoFile)
	}
	if pattern == input {
		folder = ""
	}
	return selection{WithSlash(folder), pattern}, nil
}

// picks reports whether the pattern matches a file or one of the folders above it.
func (s selection) picks(below string) bool {
	return s.pattern == "" ||
		doublestar.MatchUnvalidated(s.pattern, below) ||
		doublestar.MatchUnvalidated(strings.TrimSuffix(s.pattern, "/")+"/**/*", below)
}

// mayPickIn reports whether a folder is worth entering. When in doubt it says yes.
func (s selection) mayPickIn(below string) bool {
	rest := s.pattern
	for name := range strings.SplitSeq(below, "/") {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		// A step is invalid when the slash that ended it lay inside braces.
		if step == "" || strings.Contains(step, "**") || !doublestar.ValidatePattern(step) {
			return true
		}
		if !doublestar.MatchUnvalidated(step, name) {
			return false
		}
	}
	return true
}

// progress says which leading parts of the pattern match a folder, whose path is empty
// or ends in a slash. Of two paths with the same progress, the pattern picks the same files.
func (s selection) progress(below string) string {
	if s.pattern == "" || below != "" && doublestar.MatchUnvalidated(strings.TrimSuffix(s.pattern, "/")+"/**", strings.TrimSuffix(below, "/")) {
		return "all"
	}
	var matched []byte
	for end, symbol := range s.pattern {
		if symbol != '/' {
			continue
		}
		if !doublestar.ValidatePattern(s.pattern[:end]) { // The slash lies inside braces.
			return "/" + below
		}
		matches := below != "" && doublestar.MatchUnvalidated(s.pattern[:end], strings.TrimSuffix(below, "/"))
		matched = strconv.AppendBool(matched, matches)
	}
	return string(matched)
}

// skipped returns the part of a file's path at which a walk would leave it out, or "" if the file is picked.
func (s selection) skipped(below string) string {
	for end, symbol := range below {
		if symbol == '/' && (Hidden(below[:end]) || !s.mayPickIn(below[:end])) {
			return below[:end+1]
		}
	}
	if s.picks(below) {
		return ""
	}
	return below
}

func anyPicked(entries []Entry) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return !e.Skipped })
}

// prefix is what the path of every picked file starts with.
func (s selection) prefix() string {
	fixed := s.pattern
	if i := strings.IndexAny(fixed, globSymbols); i >= 0 {
		fixed = fixed[:i]
	}
	return s.folder + fixed
}
