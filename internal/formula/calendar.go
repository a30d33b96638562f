package formula

import (
	"reflect"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// calendar has the methods of a time that take no argument, and run over whole columns.
var calendar = map[string]func(time.Time) int{
	"Year": time.Time.Year, "YearDay": time.Time.YearDay, "Day": time.Time.Day, "Hour": time.Time.Hour, "Minute": time.Time.Minute, "Second": time.Time.Second,
	"Month":   func(t time.Time) int { return int(t.Month()) },
	"Weekday": func(t time.Time) int { return int(t.Weekday()) },
	"Unix":    func(t time.Time) int { return int(t.Unix()) },
}

// timeMethod compiles the likes of ts.Hour(), ts.In(timezone('Asia/Tokyo')).Format('15:04') and (end - start).Seconds(). It returns nil for any other node.
func (c *compiler) timeMethod(n ast.Node) *node {
	name, receiver, arguments := method(n)
	if name == "" || len(arguments) > 1 {
		return nil
	}
	zone := time.UTC
	if name, inner, arguments := method(receiver); name == "In" && len(arguments) == 1 {
		zone, _ = constantZone(arguments[0]) // the interpreter reports any error
		receiver = inner
	}
	x, err := c.compile(receiver)
	if zone == nil || namesZone(receiver) || err != nil || x.constant != nil {
		return nil
	}
	switch part := calendar[name]; {
	case x.isDuration() && len(arguments) == 0:
		return onDuration(name, x)
	case !x.typ.IsInstant():
	case part != nil && len(arguments) == 0:
		return eachRow(column.Int64, func(v []*column.Vector, i int) uint64 { return uint64(part(v[0].Instant(i).In(zone))) }, x)
	case len(arguments) == 1:
		arg, err := c.compile(arguments[0])
		if err != nil {
			break
		}
		if name == "Format" && arg.constant != nil && arg.typ.Is(column.Text) {
			layout := arg.constant.Text(0)
			return eachText(func(dst []byte, v []*column.Vector, i int) []byte {
				return v[0].Instant(i).In(zone).AppendFormat(dst, layout)
			}, x)
		}
		return onInstant(name, x, arg)
	}
	return nil
}

// shifts has the operations that make a time of a time and a duration.
var shifts = map[string]func(time.Time, time.Duration) time.Time{
	"+": time.Time.Add, "Add": time.Time.Add, "Truncate": time.Time.Truncate, "Round": time.Time.Round,
	"-": func(t time.Time, d time.Duration) time.Time { return t.Add(-d) },
}

// onInstant has the operators and methods of a time that take a time or a duration.
func onInstant(name string, x, arg *node) *node {
	switch shift := shifts[name]; {
	case shift != nil && arg.isDuration():
		typ, _ := column.TypeOf(reflect.TypeFor[time.Time]())
		return eachRow(typ, func(v []*column.Vector, i int) uint64 {
			return uint64(shift(v[0].Instant(i), time.Duration(v[1].Words[i])).UnixMicro())
		}, x, wholeNanoseconds(arg))
	case (name == "-" || name == "Sub") && arg.typ.IsInstant():
		gap := eachRow(column.Int64, func(v []*column.Vector, i int) uint64 { return uint64(v[0].Instant(i).Sub(v[1].Instant(i))) }, x, arg)
		gap.unit = nanoseconds
		return gap
	}
	return nil
}

// namesZone reports whether an expression asks for a time zone, which a column of times cannot hold.
func namesZone(n ast.Node) bool {
	return ast.Find(n, func(n ast.Node) bool {
		builtin, ok := n.(*ast.BuiltinNode)
		name, _, _ := method(n)
		return name == "Local" || ok && (builtin.Name == "timezone" || builtin.Name == "date" && len(builtin.Arguments) == 3)
	}) != nil
}

// constantZone loads the zone of a node such as timezone('Asia/Tokyo'). It returns nil for any other node.
func constantZone(n ast.Node) (*time.Location, error) {
	if builtin, ok := n.(*ast.BuiltinNode); ok && builtin.Name == "timezone" && len(builtin.Arguments) == 1 {
		if name, ok := builtin.Arguments[0].(*ast.StringNode); ok {
			return time.LoadLocation(name.Value)
		}
	}
	return nil, nil
}
