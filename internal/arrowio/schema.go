// Package arrowio moves vectors in and out of Arrow record batches, and reads Arrow IPC files.
package arrowio

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Schema is an Arrow schema flattened to leaves, named as Parquet's are.
type Schema struct {
	Fields []column.Field
	// paths holds, for each field, which child to take at the top and in each struct below.
	paths [][]int
	top   []arrow.Field
}

// Flatten lists the leaves of a schema.
func Flatten(schema *arrow.Schema) *Schema {
	s := &Schema{top: schema.Fields()}
	for i, f := range schema.Fields() {
		s.add(f.Type, []string{f.Name}, []int{i}, 0)
	}
	return s
}

func (s *Schema) add(t arrow.DataType, names []string, path []int, depth uint8) {
	switch t := t.(type) {
	case arrow.ExtensionType:
		s.add(t.StorageType(), names, path, depth)
	case *arrow.DictionaryType:
		s.add(t.ValueType, names, path, depth)
	case arrow.ListLikeType:
		first := len(s.Fields)
		s.add(t.Elem(), names, path, depth+1)
		for i := first; i < len(s.Fields) && t.ID() == arrow.MAP; i++ {
			s.Fields[i].InMap = true
		}
	case *arrow.StructType:
		for i, f := range t.Fields() {
			s.add(f.Type, append(slices.Clip(names), f.Name), append(slices.Clip(path), i), depth)
		}
	default:
		f := column.Field{Name: strings.Join(names, "."), Type: scalarType(t), Struct: strings.Join(names[:len(names)-1], "."), Nullable: true}
		f.Type.Depth = depth
		if duration, ok := t.(*arrow.DurationType); ok {
			f.Tick = duration.Unit.Multiplier()
		}
		s.Fields = append(s.Fields, f)
		s.paths = append(s.paths, path)
	}
}

// scalarType has no unit of seconds, which Parquet lacks. A type that cannot be read is Binary until it is used.
func scalarType(t arrow.DataType) column.Type {
	switch t := t.(type) {
	case *arrow.NullType:
		return column.Nothing
	case *arrow.BooleanType:
		return column.Boolean
	case *arrow.Float16Type, *arrow.Float32Type:
		return column.Float32
	case *arrow.Float64Type:
		return column.Float64
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType:
		return column.String
	case *arrow.Date32Type, *arrow.Date64Type:
		return column.Days
	case *arrow.DurationType:
		return column.Int64
	case *arrow.TimestampType:
		return column.Instant(min(t.Unit.Multiplier(), time.Millisecond), t.TimeZone != "")
	case arrow.TemporalWithUnit:
		return column.Type{Kind: column.Time, Unit: min(t.TimeUnit().Multiplier(), time.Millisecond)}
	case arrow.DecimalType:
		scale := t.GetScale()
		if scale >= 0 && scale <= 2*column.MaxDigits {
			return column.DecimalType(int(t.GetPrecision()), int(scale))
		}
	case arrow.FixedWidthDataType:
		if arrow.IsInteger(t.ID()) {
			return column.Integer(uint8(t.BitWidth()), arrow.IsUnsignedInteger(t.ID()))
		}
	}
	return column.Type{Kind: column.Binary}
}
