package arrowio

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

const batchRows = 2048

// Decoder turns records into batches of vectors, and keeps its buffers from one to the next.
type Decoder struct {
	schema *Schema
	levels []level
	batch  []*column.Vector
}

// level converts the arrays at one depth of a column.
type level struct {
	out   column.Vector
	inner *level
	index []int32
	// dict is source, converted.
	source arrow.ArrayData
	dict   *column.Vector
}

// Scan gives use those fields of rows [from, end) of the columns of a record, in batches that are valid only during the call.
// The fields must be the same for as long as the schema is.
func (d *Decoder) Scan(schema *Schema, arrays []arrow.Array, from, end int, fields []int, use func(rows int, columns []*column.Vector) error) error {
	d.batch = column.Resize(d.batch, len(fields))
	if d.schema != schema {
		d.schema = schema
		d.levels = make([]level, len(fields))
	}
	for ; from < end; from += batchRows {
		to := min(from+batchRows, end)
		for i, f := range fields {
			path := schema.paths[f]
			var err error
			d.batch[i], err = d.levels[i].decode(arrays[path[0]], path[1:], from, to)
			if err != nil {
				return fmt.Errorf("column %s: %w", schema.Fields[f].Name, err)
			}
		}
		if err := use(to-from, d.batch); err != nil {
			return err
		}
	}
	return nil
}

func (l *level) decode(a arrow.Array, path []int, from, to int) (_ *column.Vector, err error) {
	defer recoverDamage(&err)
	return l.convert(a, path, from, to)
}

func (l *level) next() *level {
	if l.inner == nil {
		l.inner = new(level)
	}
	return l.inner
}

func (l *level) convert(a arrow.Array, path []int, from, to int) (v *column.Vector, err error) {
	switch a := a.(type) {
	case array.ExtensionArray:
		return l.convert(a.Storage(), path, from, to)
	case *array.Dictionary:
		return l.dictionary(a, path, from, to)
	case *array.Struct:
		v, err = l.next().convert(a.Field(path[0]), path[1:], from, to)
		if err != nil || a.NullN() == 0 {
			return v, err
		}
		l.out.Reset(v.Type)
		l.out.Append(v)
	case array.ListLike:
		err = l.list(a, path, from, to)
	default:
		err = l.scalars(a, from, to)
	}
	for i := from; err == nil && a.NullN() > 0 && i < to; i++ {
		if a.IsNull(i) || a.DataType().ID() == arrow.NULL {
			l.out.SetNull(i - from)
		}
	}
	return &l.out, err
}

func (l *level) dictionary(a *array.Dictionary, path []int, from, to int) (*column.Vector, error) {
	entries := a.Dictionary()
	if l.source != entries.Data() {
		converted, err := new(level).convert(entries, path, 0, entries.Len())
		if err != nil {
			return nil, err
		}
		l.source = entries.Data()
		l.dict = column.New(converted.Type)[0]
		l.dict.Append(converted)
		l.dict.AppendNull()
	}
	null := l.dict.Len() - 1
	l.index = column.Fill(l.index, int32(null), to-from)
	for i := range l.index {
		if a.IsValid(from + i) {
			at := a.GetValueIndex(from + i)
			if at < 0 || at >= null {
				return nil, damaged("a dictionary index is out of range")
			}
			l.index[i] = int32(at)
		}
	}
	l.out = column.Vector{Type: l.dict.Type, Dict: l.dict, Index: l.index, Nulls: column.Gather(l.out.Nulls, l.dict.Nulls, l.index)}
	if !slices.Contains(l.out.Nulls, true) {
		l.out.Nulls = nil
	}
	return &l.out, nil
}

func (l *level) list(a array.ListLike, path []int, from, to int) error {
	first := int64(a.ListValues().Len())
	last := int64(0)
	for i := from; i < to; i++ {
		start, end := a.ValueOffsets(i)
		if start < 0 || end < start || end > int64(a.ListValues().Len()) {
			return damaged("a list lies outside its values")
		}
		first = min(first, start)
		last = max(last, end)
	}
	first = min(first, last)
	elems, err := l.next().convert(a.ListValues(), path, int(first), int(last))
	if err != nil {
		return err
	}
	l.out.Size(elems.Type.List(), to-from)
	l.out.Elems = elems
	for i := range l.out.Words {
		start, end := a.ValueOffsets(from + i)
		l.out.Words[i] = column.Span(int(start-first), int(end-first))
	}
	return nil
}

func (l *level) scalars(a arrow.Array, from, to int) error {
	typ := scalarType(a.DataType())
	if wide, ok := a.(*array.Decimal256); ok && typ.Kind != column.Binary {
		return l.wideDecimals(wide, typ, from, to)
	}
	if typ.IsBytes() {
		return l.bytes(a, typ, from, to)
	}
	l.out.Size(typ, to-from)
	if from == to {
		return nil
	}
	words := l.out.Words
	data := a.Data()
	switch a := a.(type) {
	case *array.Null:
		clear(words)
	case *array.Boolean:
		column.UnpackBits(words, data.Buffers()[1].Bytes(), data.Offset()+from)
	case *array.Float16:
		for i := range words {
			words[i] = column.HalfWord(a.Value(from + i).Uint16())
		}
	case *array.Float32:
		column.Extend(l.out.Floats(), a.Float32Values()[from:to])
	default:
		integers(words, data, from, typ.Unsigned)
		rescale(l.out.Ints(), a.DataType())
	}
	return nil
}

func (l *level) wideDecimals(a *array.Decimal256, typ column.Type, from, to int) error {
	l.out.Reset(typ)
	scale := int(a.DataType().(arrow.DecimalType).GetScale())
	for i := from; i < to; i++ {
		var unscaled [arrow.Decimal256SizeBytes]byte
		if a.IsValid(i) {
			arrow.Decimal256Traits.PutValue(unscaled[:], a.Value(i))
			slices.Reverse(unscaled[:])
		}
		if err := l.out.AppendScaled(unscaled[:], scale); err != nil {
			return err
		}
	}
	return nil
}

// integers also serves for float64, whose word is its bits.
func integers(words []uint64, data arrow.ArrayData, from int, unsigned bool) {
	bits := data.DataType().(arrow.FixedWidthDataType).BitWidth()
	switch {
	case bits == 64:
		copy(words, arrow.GetValues[uint64](data, 1)[from:])
	case bits == 32 && unsigned:
		column.Extend(words, arrow.GetValues[uint32](data, 1)[from:])
	case bits == 32:
		column.Extend(words, arrow.GetValues[int32](data, 1)[from:])
	case bits == 16 && unsigned:
		column.Extend(words, arrow.GetValues[uint16](data, 1)[from:])
	case bits == 16:
		column.Extend(words, arrow.GetValues[int16](data, 1)[from:])
	case unsigned:
		column.Extend(words, arrow.GetValues[uint8](data, 1)[from:])
	default:
		column.Extend(words, arrow.GetValues[int8](data, 1)[from:])
	}
}

// rescale brings times to the unit that scalarType gave them.
func rescale(ticks []int64, t arrow.DataType) {
	unit, hasUnit := t.(arrow.TemporalWithUnit)
	switch {
	case t.ID() == arrow.DATE64:
		for i := range ticks {
			ticks[i] /= (24 * time.Hour).Milliseconds()
		}
	case hasUnit && unit.TimeUnit() == arrow.Second && t.ID() != arrow.DURATION:
		for i := range ticks {
			ticks[i] *= time.Second.Milliseconds()
		}
	}
}

// spans points into the data of a plain string or binary array, without a copy.
func (l *level) spans(typ column.Type, offsets []int32, data *memory.Buffer) error {
	l.out.Size(typ, len(offsets)-1)
	if data != nil {
		l.out.Data = data.Bytes()
	}
	for i := range l.out.Words {
		if offsets[i] < 0 || offsets[i] > offsets[i+1] || int(offsets[i+1]) > len(l.out.Data) {
			return damaged("a value lies outside its data")
		}
		l.out.Words[i] = column.Span(int(offsets[i]), int(offsets[i+1]))
	}
	return nil
}

func (l *level) bytes(a arrow.Array, typ column.Type, from, to int) error {
	if contiguous, ok := a.(interface{ ValueOffsets() []int32 }); ok && a.Len() > 0 {
		return l.spans(typ, contiguous.ValueOffsets()[from:to+1], a.Data().Buffers()[2])
	}
	l.out.Reset(typ)
	for i := from; i < to; i++ {
		if a.IsNull(i) {
			l.out.AppendWord(0)
			continue
		}
		switch a := a.(type) {
		case interface{ Value(int) string }:
			l.out.AppendBytes([]byte(a.Value(i)))
		case interface{ Value(int) []byte }:
			l.out.AppendBytes(a.Value(i))
		default:
			if typ.Kind != column.Decimal {
				return fault.Data("the Arrow type %v is not supported; cast the column to a plain type", a.DataType())
			}
			n := a.(*array.Decimal128).Value(i)
			l.out.AppendDecimalWords(uint64(n.HighBits()), n.LowBits())
		}
	}
	return nil
}
