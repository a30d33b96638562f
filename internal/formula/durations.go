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

// isTimed reports whether a node is a duration, or a list of them.
func isTimed(n *node) bool { return n.tick != 0 }

// hasUnit reports whether a value of a type can be made of durations.
func hasUnit(t column.Type) bool { return t.Kind == column.Int || t.Kind == column.Float }

// mixesUnits reports whether any two of the nodes are durations of different units.
func mixesUnits(nodes []*node) bool {
	first := slices.IndexFunc(nodes, isTimed)
	return slices.ContainsFunc(nodes, func(n *node) bool { return isTimed(n) && n.tick != nodes[first].tick })
}

// inOneUnit brings the durations among the operands to one unit, and returns that of the result, should it be a number.
func inOneUnit(operation string, args []*node) (result unit, err error) {
	if operation == "*" {
		return productUnit(args[0], args[1]), nil
	}
	mixed, scales := mixesUnits(args), operation == "/" && isTimed(args[0]) && !isTimed(args[1])
	for i, arg := range args {
		if !isTimed(arg) {
			continue
		}
		if result.tick = arg.tick; mixed && (arg.scaled || arg.typ.Depth > 0) {
			return unit{}, errUnits
		} else if mixed {
			args[i], result.tick = inNanoseconds(arg), time.Nanosecond
		}
		result.scaled = result.scaled || arg.scaled || scales
	}
	if !scales && slices.Contains([]string{"int", "float", "len", "/", "**", "^"}, operation) {
		return unit{}, nil
	}
	return result, nil
}

// productUnit takes a duration for its count beside nanoseconds, as Go does in n * time.Millisecond.
func productUnit(a, b *node) unit {
	switch {
	case (a.unit == nanoseconds || b.unit == nanoseconds) && isInteger(a.typ) && isInteger(b.typ):
		return nanoseconds // nobody multiplies those by an integer to change their unit
	case a.tick == time.Nanosecond || b.tick == time.Nanosecond:
		return unit{time.Nanosecond, true}
	}
	return unit{max(a.tick, b.tick), isTimed(a) || isTimed(b)}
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
