package column

import (
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
)

// Text spells value i in full. A null is "null".
func (v *Vector) Text(i int) string { return string(v.AppendText(make([]byte, 0, 64), i)) }

// AppendText adds the Text of value i.
func (v *Vector) AppendText(dst []byte, i int) []byte {
	v, i = v.At(i)
	if v.IsNull(i) {
		return append(dst, "null"...)
	}
	word := v.Words[i]
	if v.Type.Depth > 0 {
		dst = append(dst, '[')
		from, to := Bounds(word)
		for at := from; at < to; at++ {
			if at > from {
				dst = append(dst, ", "...)
			}
			dst = v.Elems.AppendText(dst, at)
		}
		return append(dst, ']')
	}
	switch v.Type.Kind {
	case Bool:
		return strconv.AppendBool(dst, word != 0)
	case Uint:
		return strconv.AppendUint(dst, word, 10)
	case Float:
		f := math.Float64frombits(word)
		style := byte('f')
		size := math.Abs(f)
		if size != 0 && (size < 1e-6 || size >= 1e21) {
			style = 'e'
		}
		return strconv.AppendFloat(dst, f, style, -1, int(v.Type.Bits))
	case Date:
		return v.Instant(i).AppendFormat(dst, time.DateOnly)
	case Time:
		return v.Instant(i).AppendFormat(dst, "15:04:05.999999999")
	case Timestamp:
		if v.Type.Zone == ZoneLocal {
			return v.Instant(i).AppendFormat(dst, "2006-01-02T15:04:05.999999999")
		}
		return v.Instant(i).AppendFormat(dst, time.RFC3339Nano)
	case Text, JSON:
		return append(dst, v.Bytes(i)...)
	case Binary:
		return hex.AppendEncode(append(dst, "0x"...), v.Bytes(i))
	case UUID:
		return appendUUID(dst, v.Bytes(i))
	case Decimal:
		return append(dst, v.decimalText(i)...)
	}
	return strconv.AppendInt(dst, int64(word), 10)
}

// RowText spells row i of the columns, as "a" or "(a, b)".
func RowText(columns []*Vector, i int) string { return string(AppendRowText(nil, columns, i)) }

// AppendRowText adds RowText. The digest of a policy, which results store, depends on it.
func AppendRowText(dst []byte, columns []*Vector, i int) []byte {
	if len(columns) == 1 {
		return columns[0].AppendText(dst, i)
	}
	dst = append(dst, '(')
	for c, v := range columns {
		if c > 0 {
			dst = append(dst, ", "...)
		}
		dst = v.AppendText(dst, i)
	}
	return append(dst, ')')
}

// Instant returns value i of a vector of times that is not encoded, in UTC.
func (v *Vector) Instant(i int) time.Time {
	n := int64(v.Words[i])
	unit := int64(v.Type.Unit)
	if unit >= 1e9 {
		return time.Unix(n*(unit/1e9), 0).UTC()
	}
	return time.Unix(n/(1e9/unit), n%(1e9/unit)*unit).UTC()
}

// Value returns value i as a Go value, or nil for a null. A list is a []any.
func (v *Vector) Value(i int) any {
	v, i = v.At(i)
	word := v.Words[i]
	t := v.Type
	switch {
	case v.IsNull(i):
		return nil
	case t.Depth > 0:
		from, to := Bounds(word)
		list := make([]any, to-from)
		for at := range list {
			list[at] = v.Elems.Value(from + at)
		}
		return list
	case t.Is(Bool):
		return word != 0
	case t.Is(Int):
		return int(word)
	case t.Is(Uint):
		return word
	case t.Is(Float):
		return math.Float64frombits(word)
	case t.Is(Decimal):
		return v.decimalFloat(i)
	case t.Is(Binary):
		return string(v.Bytes(i))
	case t.IsInstant():
		return v.Instant(i)
	}
	return v.Text(i)
}

// ValueType returns the type that t has after a round trip through Go values.
func (t Type) ValueType() Type {
	switch {
	case t.Depth > 0:
		return t.Elem().ValueType().List()
	case t.Is(Null, Bool, Uint):
		return t
	case t.Is(Int):
		return Int64
	case t.IsNumber():
		return Float64
	case t.IsInstant():
		return Type{Kind: Timestamp, Unit: time.Microsecond}
	}
	return String
}

// AppendGo undoes Value, for the types that ValueType gives. It takes any width of number and any slice.
func (v *Vector) AppendGo(value any) error {
	x := reflect.ValueOf(value)
	t := v.Type
	switch {
	case value == nil:
		v.AppendNull()
	case t.Depth > 0 && x.Kind() == reflect.Slice:
		start := v.Elems.Len()
		for i := range x.Len() {
			if err := v.Elems.AppendGo(x.Index(i).Interface()); err != nil {
				return err
			}
		}
		v.AppendWord(Span(start, v.Elems.Len()))
	case t.IsBytes() && x.Kind() == reflect.String:
		v.AppendBytes([]byte(x.String()))
	case t.Is(Bool) && x.Kind() == reflect.Bool:
		v.AppendWord(Bit(x.Bool()))
	case t.Is(Int) && x.CanInt():
		v.AppendWord(uint64(x.Int()))
	case t.Is(Uint) && x.CanUint():
		v.AppendWord(x.Uint())
	case t.Is(Float) && (x.CanFloat() || x.CanInt()):
		v.AppendWord(math.Float64bits(x.Convert(reflect.TypeFor[float64]()).Float()))
	case t.Is(Timestamp) && t.Unit == time.Microsecond && x.Type() == reflect.TypeFor[time.Time]():
		v.AppendWord(uint64(value.(time.Time).UnixMicro()))
	default:
		return fmt.Errorf("%v is not of the type %v", value, t)
	}
	return nil
}

// HalfWord returns the word of a 16-bit float. Arrow's own conversion gets subnormals wrong.
func HalfWord(half uint16) uint64 {
	exponent := int(half >> 10 & 31)
	fraction := float64(half & 1023)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		f = math.NaN()
	}
	return math.Float64bits(f) | uint64(half>>15)<<63
}

// appendUUID is uuid.UUID.String without its allocation.
func appendUUID(dst, id []byte) []byte {
	for _, part := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}
