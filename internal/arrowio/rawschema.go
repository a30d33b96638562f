package arrowio

import (
	"encoding/base64"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Arrow's reader allocates whatever a damaged schema asks for, which no recover can catch. So a schema is walked here first.

// The places of fields in the tables of Arrow's File.fbs, Message.fbs and Schema.fbs, and the number of its type Duration.
const (
	footerSchema, messageHeader                            = 6, 8
	schemaFields, schemaMetadata                           = 6, 8
	fieldTypeKind, fieldType, fieldChildren, fieldMetadata = 8, 10, 14, 16
	durationUnit, durationKind                             = 4, 18
)

const (
	maxDepth = 64
	// messagePrefix is a marker and a length.
	messagePrefix = 8
)

// rawSchema walks a schema, and panics at damage.
type rawSchema struct {
	// ticks has an entry for each leaf, which is zero unless that is a duration.
	ticks []time.Duration
	// room is how many more entries the data can hold.
	room int
}

// walkSchema takes the schema from a field of the root table of data.
func walkSchema(data []byte, field flatbuffers.VOffsetT) []time.Duration {
	s := rawSchema{room: len(data) / 4}
	schema := member(root(data), field)
	s.list(schema, schemaMetadata)
	for _, field := range s.list(schema, schemaFields) {
		s.field(field, 0)
	}
	return s.ticks
}

func root(data []byte) flatbuffers.Table {
	return flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}
}

func member(parent flatbuffers.Table, field flatbuffers.VOffsetT) (table flatbuffers.Table) {
	parent.Union(&table, flatbuffers.UOffsetT(parent.Offset(field)))
	return table
}

func (s *rawSchema) list(parent flatbuffers.Table, field flatbuffers.VOffsetT) (tables []flatbuffers.Table) {
	at := flatbuffers.UOffsetT(parent.Offset(field))
	for i := 0; at != 0 && i < parent.VectorLen(at); i++ {
		s.room--
		if s.room < 0 {
			panic("its schema has more entries than bytes for them")
		}
		tables = append(tables, flatbuffers.Table{Bytes: parent.Bytes, Pos: parent.Indirect(parent.Vector(at) + flatbuffers.UOffsetT(4*i))})
	}
	return tables
}

func (s *rawSchema) field(field flatbuffers.Table, depth int) {
	if depth > maxDepth {
		panic("its schema is nested deeper than the limit of 64")
	}
	s.list(field, fieldMetadata)
	children := s.list(field, fieldChildren)
	for _, child := range children {
		s.field(child, depth+1)
	}
	switch {
	case field.GetByteSlot(fieldTypeKind, 0) == durationKind:
		duration := member(field, fieldType)
		s.ticks = append(s.ticks, [...]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}[duration.GetInt16Slot(durationUnit, 1)])
	case len(children) == 0:
		s.ticks = append(s.ticks, 0)
	}
}

// SetTicks gives the durations among a Parquet file's fields their unit. Parquet has no such type, so Arrow's
// writers leave their own schema in the footer. One that is damaged, or is of other columns, says nothing.
func SetTicks(fields []column.Field, metadata map[string]string) {
	message, err := base64.StdEncoding.DecodeString(metadata["ARROW:schema"])
	if err != nil || len(message) <= messagePrefix {
		return
	}
	defer recoverDamage(&err)
	ticks := walkSchema(message[messagePrefix:], messageHeader)
	for i := 0; i < len(fields) && len(ticks) == len(fields); i++ {
		if fields[i].Type.Kind == column.Int { // not one that is all null
			fields[i].Tick = ticks[i]
		}
	}
}
