package formula

import (
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/mcbatch/mcbatch/internal/column"
)

// calendar has the methods of a time that run over whole columns.
var calendar = map[string]func(time.Time) int{
	"Year": time.Time.Year, "YearDay": time.Time.YearDay, "Day": time.Time.Day, "Hour": time.Time.Hour, "Minute": time.Time.Minute, "Second": time.Time.Second,
	"Month":   func(t time.Time) int { return int(t.Month()) },
	"Weekday": func(t time.Time) int { return int(t.Weekday()) },
}

// calendarPart compiles the likes of ts.Hour() and ts.In(timezone('Asia/Tokyo')).Hour(). It returns nil for any other node.
func (c *compiler) calendarPart(n ast.Node) *node {
	name, receiver, arguments := method(n)
	part, zone := calendar[name], time.UTC
	if part == nil || len(arguments) > 0 {
		return nil
	}
	if name, inner, arguments := method(receiver); name == "In" && len(arguments) == 1 {
		zone, _ = constantZone(arguments[0]) // the interpreter reports any error
		receiver = inner
	}
	instants, err := c.compile(receiver)
	if zone == nil || namesZone(receiver) || err != nil || instants.constant != nil || !instants.typ.IsInstant() {
		return nil
	}
	return strict(column.Int64, func(out *column.Vector, args []*column.Vector) *column.Vector {
		for i := range out.Words {
			out.Words[i] = uint64(part(args[0].Instant(i).In(zone)))
		}
		return out
	}, instants)
}

// method takes apart a node that calls a method. The name is empty for any other.
func method(n ast.Node) (name string, receiver ast.Node, arguments []ast.Node) {
	if call, ok := n.(*ast.CallNode); ok {
		if member, ok := call.Callee.(*ast.MemberNode); ok {
			if name, ok := member.Property.(*ast.StringNode); ok {
				return name.Value, member.Node, call.Arguments
			}
		}
	}
	return "", nil, nil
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
