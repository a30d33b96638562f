package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Schema is a table's columns, flattened as those of a Parquet file are, and how to find them in its files.
type Schema struct {
	Columns []Column

	matching matching
	// nameMapping gives ids to the columns of Iceberg files that have none.
	nameMapping []mappedName
	// mappingHash changes when files must be read differently, as after a column is renamed or dropped.
	mappingHash uint64
}

// matching says by what a table's columns are found in its files.
type matching int

const (
	byName matching = iota
	byPhysicalName
	byID
)

// Column is a leaf of a table's schema.
type Column struct {
	column.Field
	// Default is a dictionary with the value that the column has in files written before it was added. It is nil if that cannot be told.
	Default *column.Vector
	// ZoneUnknown says that some partition gives this instant in its writer's time zone, which the table does not record. It is read as UTC.
	ZoneUnknown bool

	// storedName is the dotted name in files.
	storedName string
	id         columnID
}

// columnID is the id of the innermost struct field, and the steps from there into maps, such as ".value.key".
type columnID struct {
	field int32
	steps string
}

// dataType is a type in the JSON of either format. A primitive is only its name.
type dataType struct {
	Name   string        `json:"type"`
	Fields []structField `json:"fields"`
	// Delta
	ElementType *dataType `json:"elementType"`
	KeyType     *dataType `json:"keyType"`
	ValueType   *dataType `json:"valueType"`
	// Iceberg
	SchemaID int       `json:"schema-id"`
	Element  *dataType `json:"element"`
	Key      *dataType `json:"key"`
	Value    *dataType `json:"value"`
}

type structField struct {
	Name string    `json:"name"`
	Type *dataType `json:"type"`
	// Delta
	Metadata struct {
		ID           int32  `json:"delta.columnMapping.id"`
		PhysicalName string `json:"delta.columnMapping.physicalName"`
	} `json:"metadata"`
	// Iceberg
	ID      int32          `json:"id"`
	Default jsontext.Value `json:"initial-default"`
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *dataType) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &t.Name)
	}
	type members dataType
	return json.UnmarshalDecode(decoder, (*members)(t))
}

// primitives has the names on whose meaning the formats agree. They differ on "timestamp".
var primitives = map[string]column.Type{
	"boolean": column.Boolean, "byte": column.Integer(8, false), "short": column.Integer(16, false),
	"int": column.Int32, "integer": column.Int32, "long": column.Int64, "float": column.Float32, "double": column.Float64,
	"string": column.String, "binary": {Kind: column.Binary}, "fixed": {Kind: column.Binary}, "uuid": {Kind: column.UUID},
	"date": column.Days, "time": {Kind: column.Time, Unit: time.Microsecond}, "void": column.Nothing, "unknown": column.Nothing,
	"timestamp_ntz": column.Instant(time.Microsecond, false), "timestamptz": column.Instant(time.Microsecond, true),
	"timestamp_ns": column.Instant(time.Nanosecond, false), "timestamptz_ns": column.Instant(time.Nanosecond, true),
}

// maxNesting is the limit that Parquet files have too.
const maxNesting = 64

// flattener turns a tree of types into columns.
type flattener struct {
	Schema
	primitives map[string]column.Type
}

// newSchema flattens a struct. utc says what the format means by "timestamp".
func newSchema(root *dataType, match matching, utc bool) (Schema, error) {
	f := flattener{Schema{matching: match}, maps.Clone(primitives)}
	f.primitives["timestamp"] = column.Instant(time.Microsecond, utc)
	if root == nil || root.Name != "struct" {
		return Schema{}, errors.New("its schema is not a struct")
	}
	if err := f.add(root, Column{}, nil, 0); err != nil {
		return Schema{}, err
	}
	if match != byName {
		var described []byte
		for _, c := range f.Columns {
			described = fmt.Appendf(described, "%q %q %v\n", c.Name, c.storedName, c.id)
		}
		f.mappingHash = xxh3.Hash(described)
	}
	return f.Schema, nil
}

// add adds the leaves of a type, where c describes the way to it and initial is Iceberg's default.
func (f *flattener) add(t *dataType, c Column, initial jsontext.Value, depth int) error {
	switch {
	case t == nil:
		return fmt.Errorf("column %s has no type", c.Name)
	case depth > maxNesting:
		return fmt.Errorf("its schema is nested deeper than the limit of %d", maxNesting)
	}
	switch t.Name {
	case "struct":
		for _, field := range t.Fields {
			storedName := field.Name
			if f.matching != byName {
				storedName = cmp.Or(field.Metadata.PhysicalName, field.Name)
			}
			child := c.child(field.Name, storedName)
			child.id = columnID{field: cmp.Or(field.ID, field.Metadata.ID)}
			if err := f.add(field.Type, child, field.Default, depth+1); err != nil {
				return err
			}
		}
		return nil
	case "array", "list":
		c.Type.Depth++
		return f.add(cmp.Or(t.ElementType, t.Element), c, initial, depth+1)
	case "map":
		c.Type.Depth++
		c.InMap = true
		if err := f.add(cmp.Or(t.KeyType, t.Key), c.child("key", "key"), initial, depth+1); err != nil {
			return err
		}
		return f.add(cmp.Or(t.ValueType, t.Value), c.child("value", "value"), initial, depth+1)
	}
	f.addLeaf(t.Name, c, initial)
	return nil
}

func (c Column) child(name, storedName string) Column {
	c.Struct = c.Name
	c.id.steps += "." + name
	if c.Name != "" {
		name = c.Name + "." + name
		storedName = c.storedName + "." + storedName
	}
	c.Name = name
	c.storedName = storedName
	return c
}

// addLeaf leaves out a column whose type is not known, such as a variant, so that only a job that uses it fails.
func (f *flattener) addLeaf(typeName string, c Column, initial jsontext.Value) {
	family, _, _ := strings.Cut(typeName, "[")
	t, known := f.primitives[family]
	if !known {
		t.Kind = column.Decimal
		_, err := fmt.Sscanf(strings.ReplaceAll(typeName, " ", ""), "decimal(%d,%d)", &t.Digits, &t.Scale)
		if err != nil || t.Digits > column.MaxDigits || t.Scale > t.Digits {
			return
		}
	}
	t.Depth = c.Type.Depth
	c.Type = t
	c.Nullable = true
	switch {
	case initial == nil || initial.Kind() == 'n':
		c.Default, _ = constant(t, nil) // Every type has a null.
	case c.Struct == "": // In a struct, the default holds only in the rows in which the struct is not null.
		c.Default = jsonConstant(t, initial)
	}
	f.Columns = append(f.Columns, c)
}

// Fields describes the columns.
func (s *Schema) Fields() []column.Field {
	fields := make([]column.Field, len(s.Columns))
	for i, c := range s.Columns {
		fields[i] = c.Field
	}
	return fields
}
