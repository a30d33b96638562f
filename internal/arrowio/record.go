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

var timeUnits = map[time.Duration]arrow.TimeUnit{time.Millisecond: arrow.Millisecond, time.Microsecond: arrow.Microsecond, time.Nanosecond: arrow.Nanosecond}

func dataType(t column.Type) arrow.DataType {
	if t.Depth > 0 {
		return arrow.ListOf(dataType(t.Elem()))
	}
	unit := timeUnits[t.Unit]
	switch t.Kind {
	case column.Time:
		if unit == arrow.Millisecond {
			return arrow.FixedWidthTypes.Time32ms
		}
		return &arrow.Time64Type{Unit: unit}
	case column.Timestamp:
		if t.Zone == column.ZoneUTC {
			return &arrow.TimestampType{Unit: unit, TimeZone: "UTC"}
		}
		return &arrow.TimestampType{Unit: unit}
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
		add(builder.Field(c), v)
	}
	return builder.NewRecord()
}

// add adds all values of a vector.
func add(builder array.Builder, v *column.Vector) {
	v = v.Flat(new(column.Vector))
	builder.Reserve(v.Len())
	valid := make([]bool, len(v.Nulls)) // if it is empty, all are
	for i, null := range v.Nulls {
		valid[i] = !null
	}
	switch b := builder.(type) {
	case *array.NullBuilder:
		b.AppendNulls(v.Len())
	case *array.Float64Builder:
		b.AppendValues(v.Floats(), valid)
	case *array.Int64Builder:
		b.AppendValues(v.Ints(), valid)
	case *array.Float32Builder:
		addEach(b, v, func(i int) { b.Append(float32(v.Floats()[i])) })
	case *array.BooleanBuilder:
		addEach(b, v, func(i int) { b.Append(v.Words[i] != 0) })
	case *array.StringBuilder:
		addEach(b, v, func(i int) { b.BinaryBuilder.Append(v.Bytes(i)) })
	case interface{ Append([]byte) }:
		addEach(builder, v, func(i int) { b.Append(v.Bytes(i)) })
	case *array.Decimal128Builder:
		addEach(b, v, func(i int) { b.Append(decimal128.FromBigInt(v.Unscaled(i))) })
	case *array.ListBuilder:
		addEach(b, v, func(i int) {
			b.Append(true)
			add(b.ValueBuilder(), new(v.Elems.Slice(v.Bounds(i))))
		})
	default:
		_ = addAs[int32](b, v) || addAs[int16](b, v) || addAs[int8](b, v) ||
			addAs[uint64](b, v) || addAs[uint32](b, v) || addAs[uint16](b, v) || addAs[uint8](b, v) ||
			addAs[arrow.Timestamp](b, v) || addAs[arrow.Date32](b, v) || addAs[arrow.Time32](b, v) || addAs[arrow.Time64](b, v)
	}
}

// addEach adds the nulls of a vector itself, and its other values through addValue.
func addEach(builder array.Builder, v *column.Vector, addValue func(i int)) {
	for i := range v.Len() {
		if v.IsNull(i) {
			builder.AppendNull()
		} else {
			addValue(i)
		}
	}
}

// addAs adds integers if the builder takes that type.
func addAs[T arrow.IntType | arrow.UintType](builder array.Builder, v *column.Vector) bool {
	b, ok := builder.(interface{ Append(T) })
	if ok {
		addEach(builder, v, func(i int) { b.Append(T(v.Words[i])) })
	}
	return ok
}
