package formula

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
)

var timeOverloads = []overload{
	{"date", takes(text), date, 0},
	{"date", takes(text, text, text), date, optional},
	{"date", takes(instant), unary(anything), 0},
	{"from_unix", takes(number, anything), binaryOf(fromUnix), 0},
	{"timezone", takes(text), unary(timezone), 0},
	{".In", takes(instant, text), binaryOf(inZone), 0},
	{".UTC", takes(instant), unary(func(x *node) *node { return inZone(x, textLiteral("UTC")) }), 0},
	{".Local", takes(instant), unary(func(x *node) *node { return inZone(x, textLiteral("Local")) }), 0},
	{".Location", takes(instant), unary(zoneOf), 0},
	{".Year, .YearDay, .Month, .Day, .Weekday, .Hour, .Minute, .Second, .Nanosecond, .Unix, .UnixMilli, .UnixMicro, .UnixNano, .IsZero, .IsDST", takes(instant), calendarPart, 0},
	{".Format", takes(instant, text), binaryOf(formatted), 0},
	{".String", takes(anything), unary(stringMethod), 0},
	{"+, -, .Add, .Truncate, .Round", takes(instant, duration), operator(shifted), 0},
	{"+", takes(duration, instant), binaryOf(func(d, x *node) *node { return shifted("+", x, d) }), 0},
	{"-, .Sub", takes(instant, instant), binaryOf(elapsed), 0},
	{".AddDate", takes(instant, int64Value, int64Value, int64Value), addDate, 0},
	{".Before, .After, .Equal, .Compare", takes(instant, instant), operator(compareInstants), 0},
}

// microseconds is the type of an instant that an expression computes.
var microseconds = column.Type{Kind: column.Timestamp, Unit: time.Microsecond}

// goLayout is how Go prints a time.
const goLayout = "2006-01-02 15:04:05.999999999 -0700 MST"

// instantLayouts are the spellings of ISO 8601 that loggers write. Those with seconds take fractions too.
var instantLayouts = func() []string {
	var layouts []string
	for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
		for _, zone := range []string{"Z07:00", "", "Z07", "Z0700", " UTC"} {
			layouts = append(layouts, time.DateOnly+clock+zone)
		}
	}
	return append(layouts, time.DateOnly)
}()

// instantParser tries first the layout that worked last. It takes a time without a zone to be in UTC.
type instantParser int

func (p *instantParser) parse(text string) (time.Time, bool) {
	for range instantLayouts {
		if instant, err := time.Parse(instantLayouts[*p], text); err == nil {
			return instant, true
		}
		*p = (*p + 1) % instantParser(len(instantLayouts))
	}
	return time.Time{}, false
}

// date reads a column of ISO 8601 times to the nanosecond. A constant may lie outside the years which that allows,
// and may have one of the library's other layouts.
func date(name string, args []*node) *node {
	var parser instantParser
	if len(args) == 1 && args[0].constant == nil {
		return eachRow(column.Nanos, func(k *call, row int) uint64 {
			text := textAt(k.args[0], row)
			instant, ok := parser.parse(text)
			year := instant.UTC().Year()
			if !ok || year < 1678 || year > 2261 {
				return k.unreadable(row, "%.100q is no ISO 8601 time of the years 1678 to 2261", text)
			}
			return uint64(instant.UnixNano())
		}, args...)
	}
	instant, ok := parser.parse(args[0].knownText())
	if ok && len(args) == 1 {
		return literal(microseconds, instant)
	}
	n := library(microseconds)(name, args)
	if len(args) == 3 {
		return inZone(n, args[2])
	}
	return n
}

func fromUnix(ticks, unitName *node) *node {
	unit := map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": 1}[unitName.knownText()]
	if unit == 0 {
		refuse("from_unix takes a number and its unit: 's', 'ms', 'us' or 'ns'")
	}
	if !isInteger(ticks.typ) {
		micros := float64(unit) / float64(time.Microsecond)
		ticks = eachFloat(ticks, func(f float64) float64 { return math.Round(f * micros) })
		unit = time.Microsecond
	}
	instants := retype(cast(ticks, column.Int64), column.Instant(unit, true))
	return cast(instants, column.Instant(min(unit, time.Millisecond), true))
}

// clockParts are functions of localSeconds, and calendarParts has all others.
var clockParts = map[string]func(seconds int64) int64{
	".Second":  func(s int64) int64 { return floorRemainder(s, 60) },
	".Minute":  func(s int64) int64 { return floorRemainder(s, 3600) / 60 },
	".Hour":    func(s int64) int64 { return floorRemainder(s, 86400) / 3600 },
	".Weekday": func(s int64) int64 { return floorRemainder(floorDivide(s, 86400)+int64(time.Thursday), 7) },
}

var calendarParts = map[string]func(time.Time) int{
	".Year": time.Time.Year, ".YearDay": time.Time.YearDay, ".Day": time.Time.Day, ".Nanosecond": time.Time.Nanosecond,
	".Month":     func(t time.Time) int { return int(t.Month()) },
	".Unix":      func(t time.Time) int { return int(t.Unix()) },
	".UnixMilli": func(t time.Time) int { return int(t.UnixMilli()) },
	".UnixMicro": func(t time.Time) int { return int(t.UnixMicro()) },
	".IsZero":    func(t time.Time) int { return int(column.Bit(t.IsZero())) },
	".IsDST":     func(t time.Time) int { return int(column.Bit(t.IsDST())) },
}

func calendarPart(name string, args []*node) *node {
	x := args[0]
	if name == ".UnixNano" {
		return retype(cast(x, column.Nanos), column.Int64)
	}
	typ := column.Int64
	if strings.HasPrefix(name, ".Is") {
		typ = column.Boolean
	}
	var c clock
	ofTime := calendarParts[name]
	ofSeconds := clockParts[name]
	n := eachRow(typ, func(k *call, row int) uint64 {
		if ofSeconds != nil {
			return uint64(ofSeconds(c.localSeconds(k, row)))
		}
		return uint64(ofTime(c.at(k, row)))
	}, x, zoneOf(x))
	layout := map[string]string{".Month": "January", ".Weekday": "Monday"}[name]
	if layout != "" {
		n.label = formatted(x, textLiteral(layout))
	}
	return n
}

func formatted(x, layout *node) *node {
	var c clock
	return eachText(column.String, func(dst []byte, k *call, row int) []byte {
		return c.at(k, row).AppendFormat(dst, textAt(k.args[2], row))
	}, x, zoneOf(x), layout)
}

func stringMethod(x *node) *node {
	switch {
	case x.label != nil:
		return x.label
	case duration(x) != nil:
		return eachDistinct(column.String, func(v []any) (any, error) { return time.Duration(v[0].(int)).String(), nil }, wholeNanoseconds(x))
	case x.typ.IsInstant() || x.typ.Is(column.Text):
		return toText(x)
	}
	return nil
}

var shifts = map[string]func(time.Time, time.Duration) time.Time{
	"+": time.Time.Add, ".Add": time.Time.Add, ".Truncate": time.Time.Truncate, ".Round": time.Time.Round,
	"-": func(t time.Time, d time.Duration) time.Time { return t.Add(-d) },
}

func shifted(name string, x, by *node) *node {
	shift := shifts[name]
	return eachRow(microseconds, func(k *call, row int) uint64 {
		return k.microseconds(row, shift(k.args[0].Instant(row), time.Duration(k.args[1].Words[row])))
	}, x, wholeNanoseconds(by)).with(traits{zone: x.zone})
}

func addDate(_ string, args []*node) *node {
	var c clock
	return eachRow(microseconds, func(k *call, row int) uint64 {
		return k.microseconds(row, c.at(k, row).AddDate(int(k.args[2].Words[row]), int(k.args[3].Words[row]), int(k.args[4].Words[row])))
	}, slices.Insert(args, 1, zoneOf(args[0]))...).with(traits{zone: args[0].zone})
}

func (k *call) microseconds(row int, t time.Time) uint64 {
	seconds := t.Unix()
	if max(seconds, -seconds) >= math.MaxInt64/1_000_000 {
		return k.overflow(row, t)
	}
	return uint64(t.UnixMicro())
}

// elapsed stops at 292 years, as Go does, so that a time that stands for "never" still compares.
func elapsed(end, start *node) *node {
	return eachRow(column.Int64, func(k *call, row int) uint64 {
		return uint64(k.args[0].Instant(row).Sub(k.args[1].Instant(row)))
	}, end, start).with(traits{unit: nanoseconds})
}

func compareInstants(name string, a, b *node) *node {
	before, after := compare("<", a, b), compare(">", a, b)
	return map[string]*node{".Before": before, ".After": after, ".Equal": not(or(before, after)), ".Compare": arithmetic("-", after, before)}[name]
}

// ParseTimes is date() of a vector of text. What it cannot read is null.
func ParseTimes(texts *column.Vector) *column.Vector {
	f := Formula{root: date("date", []*node{input(column.String, nil, 0)})}
	return f.Eval(texts.Len(), []*column.Vector{texts}).Flat(new(column.Vector))
}

// AreTimes reports whether date() can read most of the texts.
func AreTimes(texts *column.Vector) bool {
	unreadable := 0
	for _, null := range ParseTimes(texts).Nulls {
		unreadable += int(column.Bit(null))
	}
	return 2*unreadable < texts.Len()
}

// UnixUnit returns the unit, for from_unix, in which a number is a time of the years 2001 to 2096, or "".
func UnixUnit(number int64) string {
	for _, unit := range []string{"s", "ms", "us", "ns"} {
		if number >= 1e9 && number < 4e9 {
			return unit
		}
		number /= 1000
	}
	return ""
}
