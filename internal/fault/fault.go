// Package fault sorts errors by who can mend them. An error of neither class
// is a failure of storage or the system, and is worth a retry.
package fault

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// The classes, for errors.Is.
var (
	ErrUsage = errors.New("the command is wrong")
	ErrData  = errors.New("the data is wrong")
)

// Usage formats an error that a change to the command would mend.
func Usage(format string, args ...any) error {
	return &classified{fmt.Errorf(format, args...), ErrUsage}
}

// Data formats an error that lies in the input, so that a retry will not help.
func Data(format string, args ...any) error {
	return &classified{fmt.Errorf(format, args...), ErrData}
}

type classified struct {
	error
	class error
}

func (c *classified) Is(target error) bool { return target == c.class }
func (c *classified) Unwrap() error        { return c.error }

// Recover turns a panic into an error, when it is deferred. Go would end the process with exit code 2, which schedulers take for a usage error.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("a fault in batch itself; please report it: %v\n%s", cause, debug.Stack())
	}
}

// Count spells a number of things, such as "1,204 rows".
func Count(n int64, unit string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), unit, "")
}
