package formula

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

var durationOverloads = []overload{
	{"duration", takes(text), unary(parsedDuration), 0},
	{".Hours, .Minutes, .Seconds, .Milliseconds, .Microseconds, .Nanoseconds", takes(duration), countOf, 0},
	{".Abs", takes(duration), unary(func(x *node) *node { return abs(wholeNanoseconds(x)).with(traits{unit: nanoseconds}) }), 0},
	{".Truncate, .Round", takes(duration, duration), operator(roundedDuration), 0},
}

// unit says what a number that is a duration counts. It is zero for anything else.
type unit struct {
	tick time.Duration
	// scaled says that it was multiplied or divided, which may or may not have been to change its unit.
	scaled bool
}

var nanoseconds = unit{tick: time.Nanosecond}

var errUnits = errors.New("it mixes durations of different units in a way that leaves their meaning open; take .Seconds() of each first, or int() for its bare count")

// hasUnit reports whether a value of a type can be made of durations.
func hasUnit(t column.Type) bool {
	return t.Kind == column.Int || t.Kind == column.Float || t.Kind == column.JSON
}

func isTimed(n *node) bool { return n.tick != 0 }

func inNanoseconds(duration *node) *node {
	if duration.tick == time.Nanosecond {
		return duration
	}
	return arithmetic("*", duration, integerLiteral(int64(duration.tick))).with(traits{unit: nanoseconds})
}

// wholeNanoseconds is a duration as Go has it.
func wholeNanoseconds(duration *node) *node { return toInteger(inNanoseconds(duration)) }

// inOneUnit brings the durations among the operands to one unit, and returns that of the result, should it be a duration.
func inOneUnit(operation string, args []*node) (result unit) {
	first := slices.IndexFunc(args, isTimed)
	if first < 0 {
		return unit{}
	}
	if operation == "*" {
		return productUnit(args[0], args[1])
	}
	result.tick = args[first].tick
	mixed := slices.ContainsFunc(args, func(n *node) bool { return isTimed(n) && n.tick != result.tick })
	for i, arg := range args {
		result.scaled = result.scaled || arg.scaled
		if !mixed || !isTimed(arg) || operation[0] == '.' {
			continue
		}
		if arg.scaled || arg.typ.Depth > 0 {
			panic(compileError{errUnits})
		}
		args[i] = inNanoseconds(arg)
		result.tick = time.Nanosecond
	}
	if operation == "/" && isTimed(args[1]) {
		return unit{}
	}
	result.scaled = result.scaled || operation == "/"
	return result
}

// productUnit takes a duration for its count beside nanoseconds, as Go does in n * time.Millisecond.
func productUnit(a, b *node) unit {
	switch {
	case (a.unit == nanoseconds || b.unit == nanoseconds) && isInteger(a.typ) && isInteger(b.typ):
		return nanoseconds // nobody multiplies those by an integer to change their unit
	case a.tick == time.Nanosecond || b.tick == time.Nanosecond:
		return unit{time.Nanosecond, true}
	}
	return unit{max(a.tick, b.tick), true}
}

func parsedDuration(x *node) *node {
	return eachDistinct(column.Int64, func(v []any) (any, error) { return ParseDuration(v[0].(string)) }, x).with(traits{unit: nanoseconds})
}

// ParseDuration is time.ParseDuration, which also takes days of 24 hours at the start, as in 7d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		return time.ParseDuration(text)
	}
	// Days count as hours once here, and 23 more times below.
	once, err := time.ParseDuration(days + "h" + rest)
	hours, daysErr := time.ParseDuration(days + "h")
	total := once + 23*hours
	if err != nil || daysErr != nil || strings.ContainsAny(days, "hms") || hasWrapped(int64(total), float64(once)+23*float64(hours)) {
		return 0, fmt.Errorf("invalid duration %q", text)
	}
	return total, nil
}

// countOf counts a duration in a unit. As in Go, the count of a unit below a second is an integer.
func countOf(name string, args []*node) *node {
	tick := map[string]time.Duration{".Hours": time.Hour, ".Minutes": time.Minute, ".Seconds": time.Second,
		".Milliseconds": time.Millisecond, ".Microseconds": time.Microsecond, ".Nanoseconds": time.Nanosecond}[name]
	if tick >= time.Second {
		return arithmetic("/", inNanoseconds(args[0]), integerLiteral(int64(tick)))
	}
	return eachRow(column.Int64, func(k *call, row int) uint64 { return uint64(k.args[0].Ints()[row] / int64(tick)) }, wholeNanoseconds(args[0]))
}

func roundedDuration(name string, x, multiple *node) *node {
	round := map[string]func(d, m time.Duration) time.Duration{".Truncate": time.Duration.Truncate, ".Round": time.Duration.Round}[name]
	return eachRow(column.Int64, func(k *call, row int) uint64 {
		return uint64(round(time.Duration(k.args[0].Words[row]), time.Duration(k.args[1].Words[row])))
	}, wholeNanoseconds(x), wholeNanoseconds(multiple)).with(traits{unit: nanoseconds})
}
