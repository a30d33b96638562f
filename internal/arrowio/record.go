package arrowio

import (
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mcbatch/mcbatch/internal/column"
)

// schemaOf returns the Arrow schema of the fields.
func schemaOf(fields []column.Field) *arrow.Schema {
	converted := make([]arrow.Field, len(fields))
	for i, f := range fields {
		converted[i] = arrow.Field{Name: f.Name, Type: dataType(f.Type), Nullable: f.Nullable}
	}
	return arrow.NewSchema(converted, nil)
}

func dataType(t column.Type) arrow.DataType {
	if t.Depth > 0 {
		return arrow.ListOf(dataType(t.Elem()))
	}
	unit := map[time.Duration]arrow.TimeUnit{time.Millisecond: arrow.Millisecond, time.Microsecond: arrow.Microsecond, time.Nanosecond: arrow.Nanosecond}[t.Unit]
	switch t.Kind {
	case column.Time:
		if unit == arrow.Millisecond {
			return arrow.FixedWidthTypes.Time32ms
		}
		return &arrow.Time64Type{Unit: unit}
	case column.Timestamp:
		return &arrow.TimestampType{Unit: unit, TimeZone: map[column.Zone]string{column.ZoneUTC: "UTC"}[t.Zone]}
	case column.UUID:
		return &arrow.FixedSizeBinaryType{ByteWidth: 16}
	case column.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Digits), Scale: int32(t.Scale)}
	}
	p := arrow.PrimitiveTypes
	for _, plain := range []arrow.DataType{
		p.Int64, p.Int32, p.Int16, p.Int8, p.Uint64, p.Uint32, p.Uint16, p.Uint8, p.Float64, p.Float32, p.Date32,
		arrow.FixedWidthTypes.Boolean, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary,
	} {
		if scalarType(plain) == t {
			return plain
		}
	}
	return arrow.Null
}

// recordOf copies columns into a record of that schema.
func recordOf(schema *arrow.Schema, columns []*column.Vector) arrow.Record {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for c, v := range columns {
		builder.Field(c).Reserve(v.Len())
		for i := range v.Len() {
			add(builder.Field(c), v, i)
		}
	}
	return builder.NewRecord()
}

func add(builder array.Builder, v *column.Vector, i int) {
	v, i = v.At(i)
	if v.IsNull(i) {
		builder.AppendNull()
		return
	}
	word := v.Words[i]
	switch b := builder.(type) {
	case *array.Float64Builder:
		b.Append(v.Floats()[i])
	case *array.Float32Builder:
		b.Append(float32(v.Floats()[i]))
	case *array.BooleanBuilder:
		b.Append(word != 0)
	case *array.StringBuilder:
		b.BinaryBuilder.Append(v.Bytes(i))
	case interface{ Append([]byte) }:
		b.Append(v.Bytes(i))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromBigInt(v.Unscaled(i)))
	case *array.ListBuilder:
		b.Append(true)
		for at, end := column.Bounds(word); at < end; at++ {
			add(b.ValueBuilder(), v.Elems, at)
		}
	default:
		_ = addAs[int64](b, word) || addAs[int32](b, word) || addAs[int16](b, word) || addAs[int8](b, word) ||
			addAs[uint64](b, word) || addAs[uint32](b, word) || addAs[uint16](b, word) || addAs[uint8](b, word) ||
			addAs[arrow.Timestamp](b, word) || addAs[arrow.Date32](b, word) || addAs[arrow.Time32](b, word) || addAs[arrow.Time64](b, word)
	}
}

// addAs adds an integer if the builder takes that type.
func addAs[T arrow.IntType | arrow.UintType](builder array.Builder, word uint64) bool {
	b, ok := builder.(interface{ Append(T) })
	if ok {
		b.Append(T(word))
	}
	return ok
}
