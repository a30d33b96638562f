package spec

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that is stored as text, such as "30m0s".
type Duration time.Duration

// MaxDuration keeps sums of times and durations far from overflow.
const MaxDuration = Duration(10 * 366 * 24 * time.Hour)

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It also takes whole days, such as "30d".
func (d *Duration) UnmarshalText(data []byte) error {
	text := string(data)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = fmt.Sprint(days*24, "h")
		}
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed)
	return err
}
