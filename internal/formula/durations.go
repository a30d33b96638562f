package formula

import (
	"errors"
	"slices"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

// unit says what a duration counts. It is zero for anything else.
type unit struct {
	tick time.Duration
	// scaled says that it was multiplied or divided, which may or may not have been to change its unit.
	scaled bool
}

var nanoseconds = unit{tick: time.Nanosecond}

var errUnits = errors.New("it mixes durations of different units in a way that leaves their meaning open; take .Seconds() of each first, or int() for its bare count")

func (n *node) isDuration() bool { return n.tick != 0 && n.typ.Depth == 0 }

func inNanoseconds(duration *node) *node {
	if duration.tick == time.Nanosecond {
		return duration
	}
	return binary("*", duration, literal(column.Int64, int64(duration.tick)))
}

// wholeNanoseconds is a duration as Go has it.
func wholeNanoseconds(duration *node) *node { return cast(inNanoseconds(duration), column.Int64) }

// mixesUnits reports whether any two of the nodes are durations of different units.
func mixesUnits(nodes []*node) bool {
	first := slices.IndexFunc(nodes, func(n *node) bool { return n.tick != 0 })
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.tick != 0 && n.tick != nodes[first].tick })
}

// inOneUnit brings the durations among the operands to one unit, and returns that of the result, should it be a number.
func inOneUnit(operation string, args []*node) (result unit, err error) {
	mixed, durations := mixesUnits(args), 0
	for i, arg := range args {
		if arg.tick == 0 {
			continue
		}
		if result.tick = arg.tick; mixed && (arg.scaled || arg.typ.Depth > 0) {
			return unit{}, errUnits
		} else if mixed {
			args[i], result.tick = inNanoseconds(arg), time.Nanosecond
		}
		result.scaled, durations = result.scaled || arg.scaled, durations+1
	}
	switch operation {
	case "int", "float", "len", "**", "^":
		return unit{}, nil
	case "/":
		if durations == 2 || args[0].tick == 0 {
			return unit{}, nil
		}
		result.scaled = true
	case "*":
		// Nobody multiplies nanoseconds by an integer to change their unit.
		result.scaled = result.tick != 0 && (result != nanoseconds || !isInteger(args[0].typ) || !isInteger(args[1].typ))
	}
	return result, nil
}

// onDuration has the methods that count a duration in a unit.
func onDuration(method string, duration *node) *node {
	tick := map[string]time.Duration{"Hours": time.Hour, "Minutes": time.Minute, "Seconds": time.Second, "Milliseconds": time.Millisecond, "Microseconds": time.Microsecond}[method]
	switch {
	case tick == 0:
		return nil
	case tick < time.Second:
		return eachInt(inNanoseconds(duration), literal(column.Int64, int64(tick)), func(a, b int64) int64 { return a / b })
	}
	return binary("/", inNanoseconds(duration), literal(column.Int64, int64(tick)))
}
