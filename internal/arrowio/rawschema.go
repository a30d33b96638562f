package arrowio

import (
	"encoding/base64"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/mcbatch/mcbatch/internal/column"
)

// Arrow's reader allocates whatever a damaged schema asks for, which no recover can catch. So a schema is walked here first.

const maxDepth = 64

// rawSchema walks a schema, and panics at damage.
type rawSchema struct {
	// ticks has an entry for each leaf, which is zero unless that is a duration.
	ticks []time.Duration
	// room is how many more entries the data can hold.
	room int
}

// walkSchema takes the schema from a field of the root table of data.
func walkSchema(data []byte, field flatbuffers.VOffsetT) []time.Duration {
	s := rawSchema{room: len(data) / offsetSize}
	schema := member(root(data), field)
	s.list(schema, schemaMetadata)
	for _, field := range s.list(schema, schemaFields) {
		s.field(field, 0)
	}
	return s.ticks
}

func (s *rawSchema) list(parent flatbuffers.Table, field flatbuffers.VOffsetT) (tables []flatbuffers.Table) {
	for _, at := range entries(parent, field, offsetSize) {
		tables = append(tables, flatbuffers.Table{Bytes: parent.Bytes, Pos: parent.Indirect(at)})
	}
	s.room -= len(tables)
	if s.room < 0 {
		panic("its schema has more entries than bytes for them")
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
		units := []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
		s.ticks = append(s.ticks, units[duration.GetInt16Slot(durationUnit, 1)])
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
	if len(ticks) != len(fields) {
		return
	}
	for i := range fields {
		if fields[i].Type.Kind == column.Int { // not one that is all null
			fields[i].Tick = ticks[i]
		}
	}
}
