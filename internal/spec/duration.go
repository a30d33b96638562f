package spec

import (
	"time"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/formula"
)

// Duration is a time.Duration that is stored as text, such as "30m0s".
type Duration time.Duration

// MaxDuration keeps sums of times and durations far from overflow.
const MaxDuration = Duration(10 * 366 * 24 * time.Hour)

// Days is how many whole days the duration has.
func (d Duration) Days() episode.Day { return episode.Day(int64(d) / episode.DayLength) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It also takes days, such as "30d".
func (d *Duration) UnmarshalText(data []byte) error {
	parsed, err := formula.ParseDuration(string(data))
	*d = Duration(parsed)
	return err
}
