// Package fault sorts errors by who can mend them. An error of neither class
// is a failure of storage or the system, and is worth a retry.
package fault

import (
	"errors"
	"fmt"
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
