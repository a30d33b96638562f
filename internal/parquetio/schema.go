package parquetio

import (
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

const maxSchemaDepth = 64

// leaf says how one column is stored.
type leaf struct {
	physical format.Type
	// size is the length of a fixed-size value.
	size int
	// value is the type of the values, inside any lists.
	value column.Type
	// isDecimal says that values are stored as decimals of that scale, though value may be a float.
	isDecimal bool
	scale     int
	maxDef    uint8
	// lists holds, for each list from the outermost, the definition level of an empty one.
	lists []uint8
	inMap bool
	// ids has the field id of each part of the name, or is nil if none has one.
	ids []int32
}

// schemaWalk flattens the schema's tree to leaves with dotted names, leaving
// out the groups that only spell a list or a map.
type schemaWalk struct {
	rest   []format.SchemaElement
	fields []column.Field
	leaves []leaf
}

func parseSchema(elements []format.SchemaElement) ([]column.Field, []leaf, error) {
	if len(elements) == 0 {
		return nil, nil, damaged("it has no schema")
	}
	w := schemaWalk{elements[1:], make([]column.Field, 0, len(elements)), make([]leaf, 0, len(elements))}
	for range elements[0].NumChildren.V {
		if err := w.node(nil, leaf{}, named, 0); err != nil {
			return nil, nil, err
		}
	}
	return w.fields, w.leaves, nil
}

// naming says what a node adds to the names of the leaves below it.
type naming int

const (
	named     naming = iota
	listLevel        // the repeated child of a list
	mapLevel         // the repeated child of a map
	listElem         // the child of a listLevel that only wraps it
	mapKey
	mapValue
)

func (w *schemaWalk) node(path []string, l leaf, role naming, depth int) error {
	if len(w.rest) == 0 {
		return damaged("its schema is cut short")
	}
	if depth > maxSchemaDepth {
		return fault.Data("its schema is nested deeper than the limit of %d", maxSchemaDepth)
	}
	e := w.rest[0]
	w.rest = w.rest[1:]
	name := [...]string{named: e.Name, mapKey: "key", mapValue: "value"}[role]
	if name != "" || role == named {
		if l.ids == nil && e.FieldID != 0 {
			l.ids = make([]int32, len(path))
		}
		if l.ids != nil {
			l.ids = append(slices.Clip(l.ids), e.FieldID)
		}
		path = append(slices.Clip(path), name)
	}
	l.inMap = l.inMap || role == mapLevel
	if e.RepetitionType.V == format.Repeated {
		l.lists = append(slices.Clip(l.lists), l.maxDef)
	}
	if e.RepetitionType.V != format.Required {
		l.maxDef++
	}
	if e.NumChildren.V == 0 && e.Type.Valid {
		return w.addLeaf(path, l, &e)
	}
	for child := range e.NumChildren.V {
		if err := w.node(path, l, w.childNaming(&e, role, child), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// childNaming follows the format's rules for lists and maps, old spellings included.
func (w *schemaWalk) childNaming(e *format.SchemaElement, role naming, child int32) naming {
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	converted, isConverted := e.ConvertedType.Get()
	switch {
	case role == mapLevel:
		return mapKey + naming(min(child, 1))
	case isList || isConverted && converted == deprecated.List:
		return listLevel
	case isMap || isConverted && (converted == deprecated.Map || converted == deprecated.MapKeyValue):
		return mapLevel
	case role == listLevel && e.NumChildren.V == 1 && e.Name != "array" && !strings.HasSuffix(e.Name, "_tuple") &&
		len(w.rest) > 0 && w.rest[0].RepetitionType.V != format.Repeated:
		return listElem
	}
	return named
}

func (w *schemaWalk) addLeaf(path []string, l leaf, e *format.SchemaElement) error {
	name := strings.Clone(strings.Join(path, "."))
	l.physical = e.Type.V
	sizes := [...]int{format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8,
		format.FixedLenByteArray: int(e.TypeLength.V)}
	if l.physical < 0 || int(l.physical) >= len(sizes) || l.physical == format.FixedLenByteArray && e.TypeLength.V <= 0 {
		return damaged("column %s has no known type", name)
	}
	l.size = sizes[l.physical]
	l.value = valueType(e)
	if decimal, ok := logicalType(e).(*format.DecimalType); ok {
		l.isDecimal = l.value.Is(column.Decimal, column.Float) && l.physical != format.Float && l.physical != format.Double
		l.scale = int(decimal.Scale)
	}
	field := column.Field{Name: name, Type: l.value, Nullable: l.maxDef > 0, InMap: l.inMap, Struct: strings.Join(path[:len(path)-1], ".")}
	field.Type.Depth = uint8(len(l.lists))
	w.fields = append(w.fields, field)
	w.leaves = append(w.leaves, l)
	return nil
}

// valueType reads a leaf's annotation. One that is unknown, or does not suit the physical type, is ignored.
func valueType(e *format.SchemaElement) column.Type {
	physical := e.Type.V
	fixed := e.Type.V == format.FixedLenByteArray
	isInt := physical == format.Int32 || physical == format.Int64
	isBytes := fixed || physical == format.ByteArray
	switch t := logicalType(e).(type) {
	case *format.NullType:
		return column.Nothing
	case *format.StringType, *format.EnumType, *format.JsonType:
		if isBytes {
			return column.String
		}
	case *format.UUIDType:
		if fixed && e.TypeLength.V == 16 {
			return column.Type{Kind: column.UUID}
		}
	case *format.Float16Type:
		if fixed && e.TypeLength.V == 2 {
			return column.Float32
		}
	case *format.DecimalType:
		if (isInt && t.Precision <= column.MaxDigits || isBytes) && t.Scale >= 0 && t.Scale <= 2*column.MaxDigits {
			return column.DecimalType(int(t.Precision), int(t.Scale))
		}
	case *format.DateType:
		if isInt {
			return column.Days
		}
	case *format.TimeType:
		if isInt && t.Unit.Value != nil {
			return column.Type{Kind: column.Time, Unit: t.Unit.Value.Duration()}
		}
	case *format.TimestampType:
		if isInt && t.Unit.Value != nil {
			return column.Instant(t.Unit.Value.Duration(), t.IsAdjustedToUTC)
		}
	case *format.IntType:
		if isInt && slices.Contains([]int8{8, 16, 32, 64}, t.BitWidth) && (t.BitWidth == 64) == (physical == format.Int64) {
			return column.Integer(uint8(t.BitWidth), !t.IsSigned)
		}
	}
	return [...]column.Type{
		format.Boolean: column.Boolean, format.Int32: column.Int32, format.Int64: column.Int64,
		format.Int96: {Kind: column.Timestamp, Unit: time.Nanosecond}, format.Float: column.Float32, format.Double: column.Float64,
		format.ByteArray: {Kind: column.Binary}, format.FixedLenByteArray: {Kind: column.Binary},
	}[physical]
}

// logicalType returns the annotation, or the one that an older converted type stands for.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	converted, ok := e.ConvertedType.Get()
	if e.LogicalType.Value != nil || !ok {
		return e.LogicalType.Value
	}
	millis := format.TimeUnit{Value: new(format.MilliSeconds)}
	micros := format.TimeUnit{Value: new(format.MicroSeconds)}
	switch converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return new(format.StringType)
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}
	case deprecated.Date:
		return new(format.DateType)
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{Unit: millis, IsAdjustedToUTC: true}
	case deprecated.TimestampMicros:
		return &format.TimestampType{Unit: micros, IsAdjustedToUTC: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	}
	return nil
}
