package formula

import (
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

func inNanoseconds(duration *node) *node {
	if duration.tick == time.Nanosecond {
		return duration
	}
	return binary("*", duration, literal(column.Int64, int64(duration.tick)))
}

// inOneUnit brings the durations among the operands to one unit, and returns it if the operation keeps it.
// Multiplying a column may be how the user changes its unit, so only nanoseconds outlast that.
func inOneUnit(operation string, args []*node) (tick time.Duration) {
	mixed := false
	for _, arg := range args {
		if arg.tick != 0 {
			tick, mixed = arg.tick, mixed || tick != 0 && tick != arg.tick
		}
	}
	for i, arg := range args {
		if mixed && arg.tick != 0 {
			args[i], tick = inNanoseconds(arg), time.Nanosecond
		}
	}
	if slices.Contains([]string{"+", "-", "unary -", "abs", "min", "max", "??", "if"}, operation) || operation == "*" && tick == time.Nanosecond {
		return tick
	}
	return 0
}

// onDuration has the methods that count a duration in a unit.
func onDuration(method string, duration *node) *node {
	unit := map[string]time.Duration{"Hours": time.Hour, "Minutes": time.Minute, "Seconds": time.Second, "Milliseconds": time.Millisecond, "Microseconds": time.Microsecond}[method]
	switch {
	case unit == 0:
		return nil
	case unit < time.Second:
		return eachInt(inNanoseconds(duration), literal(column.Int64, int64(unit)), func(a, b int64) int64 { return a / b })
	}
	return binary("/", inNanoseconds(duration), literal(column.Int64, int64(unit)))
}
