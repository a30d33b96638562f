// Package column holds typed vectors: the form that data takes between a file
// format and the rest of the program.
package column

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Kind says what the words of a vector mean.
type Kind uint8

// The kinds. Int holds every integer type but the unsigned 64-bit one.
// Those from Text on have their values in a vector's Data.
const (
	Null Kind = iota
	Bool
	Int
	Uint
	Float
	Date
	Time
	Timestamp
	Text
	Binary
	UUID
	Decimal
	// JSON is a value of any type, as JSON text. Only expressions make one.
	JSON
)

// Results store these names.
var kindNames = []string{"null", "bool", "int", "uint", "float", "date", "time", "timestamp", "text", "binary", "uuid", "decimal", "json"}

// MarshalText implements encoding.TextMarshaler.
func (k Kind) MarshalText() ([]byte, error) { return []byte(kindNames[k]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames, string(name))
	if i < 0 {
		return fmt.Errorf("unknown kind %q", name)
	}
	*k = Kind(i)
	return nil
}

// Zone is the clock that a timestamp is on.
type Zone uint8

// The clocks. INT96 and dates do not say which they are on.
const (
	ZoneUnknown Zone = iota
	ZoneUTC
	ZoneLocal
)

// Type is a scalar type, or a list of one nested Depth times.
type Type struct {
	Kind     Kind          `json:"kind"`
	Bits     uint8         `json:"bits,omitempty"`
	Unsigned bool          `json:"unsigned,omitempty"`
	Digits   uint8         `json:"digits,omitempty"`
	Scale    uint8         `json:"scale,omitempty"`
	Zone     Zone          `json:"zone,omitempty"`
	Depth    uint8         `json:"depth,omitempty"`
	Unit     time.Duration `json:"unit,omitempty"`
}

// Common types.
var (
	Nothing = Type{Kind: Null}
	Boolean = Type{Kind: Bool}
	Int32   = Type{Kind: Int, Bits: 32}
	Int64   = Type{Kind: Int, Bits: 64}
	Uint64  = Type{Kind: Uint, Bits: 64, Unsigned: true}
	Float32 = Type{Kind: Float, Bits: 32}
	Float64 = Type{Kind: Float, Bits: 64}
	String  = Type{Kind: Text}
	Days    = Type{Kind: Date, Unit: 24 * time.Hour}
	Nanos   = Type{Kind: Timestamp, Unit: time.Nanosecond}
)

// Integer returns the type of an integer of that width.
func Integer(bits uint8, unsigned bool) Type {
	if unsigned && bits == 64 {
		return Uint64
	}
	return Type{Kind: Int, Bits: bits, Unsigned: unsigned}
}

// Instant returns the type of a timestamp.
func Instant(unit time.Duration, utc bool) Type {
	if utc {
		return Type{Kind: Timestamp, Unit: unit, Zone: ZoneUTC}
	}
	return Type{Kind: Timestamp, Unit: unit, Zone: ZoneLocal}
}

// Field is a named column. The fields of a struct are columns of their own.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Struct is the dotted path of the struct that holds the field; Name starts with it.
	Struct   string `json:"-"`
	Nullable bool   `json:"-"`
	// InMap says that the field is a map's keys or values, or a part of those.
	InMap bool `json:"-"`
	// Repetitive asks a writer for a dictionary.
	Repetitive bool `json:"-"`
	// Tick is the unit of an integer that is a duration.
	Tick time.Duration `json:"-"`
}

// Range bounds the values of a column of integers or times, in the units of its Type.
type Range struct {
	Type     Type
	Min, Max int64
	// MayBeNull is false only if the column is known to have no null.
	MayBeNull bool
}

// OwnName is the name without the struct's.
func (f Field) OwnName() string { return strings.TrimPrefix(f.Name, f.Struct+".") }

// Types returns the type of each field.
func Types(fields []Field) []Type {
	types := make([]Type, len(fields))
	for i, f := range fields {
		types[i] = f.Type
	}
	return types
}

// Names returns the name of each field.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Elem is the type of a list's elements.
func (t Type) Elem() Type {
	t.Depth--
	return t
}

// Scalar is t without its lists.
func (t Type) Scalar() Type {
	t.Depth = 0
	return t
}

// List is the type of a list of t.
func (t Type) List() Type {
	t.Depth++
	return t
}

// Is reports whether t is a scalar of one of the kinds.
func (t Type) Is(kinds ...Kind) bool { return t.Depth == 0 && slices.Contains(kinds, t.Kind) }

// IsBytes reports whether values lie in a vector's Data.
func (t Type) IsBytes() bool { return t.Depth == 0 && t.Kind >= Text }

// IsWord reports whether a value is its word alone.
func (t Type) IsWord() bool { return t.Depth == 0 && t.Kind < Text }

// IsNumber reports whether t casts to a float.
func (t Type) IsNumber() bool { return t.Is(Null, Bool, Int, Uint, Float, Decimal) }

// IsInstant reports whether t is a point in time.
func (t Type) IsInstant() bool { return t.Is(Date, Timestamp) }

func (t Type) String() string {
	name := kindNames[t.Kind]
	switch t.Kind {
	case Int, Uint:
		name = fmt.Sprint("int", t.Bits)
		if t.Unsigned {
			name = "u" + name
		}
	case Float:
		name += fmt.Sprint(t.Bits)
	case Decimal:
		name += fmt.Sprintf("(%d,%d)", t.Digits, t.Scale)
	case Time, Timestamp:
		unit := strings.NewReplacer("1", "", "µ", "u").Replace(t.Unit.String())
		name += "[" + unit + []string{"", ",utc", ",local"}[t.Zone] + "]"
	}
	return strings.Repeat("list<", int(t.Depth)) + name + strings.Repeat(">", int(t.Depth))
}

// MaxDigits is the precision of the widest decimal.
const MaxDigits = 38

// Widen returns a type that holds the values of both, if there is one. Cast
// reports the rare value that it does not hold, such as 2^53+1 as a float.
func Widen(a, b Type) (Type, bool) {
	switch {
	case a == b || b.Kind == Null && b.Depth <= a.Depth:
		return a, true
	case a.Kind == Null && a.Depth <= b.Depth:
		return b, true
	case a.Depth != b.Depth:
		return Type{}, false
	case a.Depth > 0:
		elem, ok := Widen(a.Elem(), b.Elem())
		return elem.List(), ok
	case a.IsNumber() && b.IsNumber():
		return widenNumbers(a, b), true
	case a.Is(Text, Binary) && b.Is(Text, Binary):
		return Type{Kind: Binary}, true
	case a.Is(Time) && b.Is(Time):
		return Type{Kind: Time, Unit: min(a.Unit, b.Unit)}, true
	case a.IsInstant() && b.IsInstant():
		// A local time could lie hours to either side of a UTC one.
		sameClock := a.Zone == b.Zone || a.Zone == ZoneUnknown || b.Zone == ZoneUnknown
		return Type{Kind: Timestamp, Unit: min(a.Unit, b.Unit), Zone: max(a.Zone, b.Zone)}, sameClock
	}
	return Type{}, false
}

func widenNumbers(a, b Type) Type {
	either := func(k Kind) bool { return a.Kind == k || b.Kind == k }
	switch {
	case either(Float):
		return Float64
	case a.Kind == Decimal && b.Kind == Decimal:
		scale := max(a.Scale, b.Scale)
		return Type{Kind: Decimal, Digits: min(max(a.Digits-a.Scale, b.Digits-b.Scale)+scale, MaxDigits), Scale: scale}
	case either(Decimal):
		return Type{Kind: Decimal, Digits: MaxDigits, Scale: max(a.Scale, b.Scale)}
	case either(Uint):
		return Uint64
	case a.Unsigned == b.Unsigned:
		return Integer(max(a.Bits, b.Bits), a.Unsigned)
	}
	return Int64
}
