package arrowio

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/mcbatch/mcbatch/internal/column"
)

// windowBytes is about how much of a large batch is in memory at a time, beside what its decompressors hold.
const windowBytes = 4 << 20

// largeBatch reads a record batch a few rows at a time, with a reader for each buffer of the wanted columns. Its methods panic at damage.
type largeBatch struct {
	rows, windowRows int64
	columns          []*cursor
}

// cursor is the unread values of an array.
type cursor struct {
	typ      arrow.DataType
	wanted   bool
	hasNulls bool
	// buffers starts with the validity bitmap, in the types that have one.
	buffers  []*buffer
	children []*cursor
	// offset is the last one read of a list or a string, once started is set.
	offset  int64
	started bool
}

// newLargeBatch returns nil for a batch that is small enough to read whole, or has a wanted column that cannot be read in order.
func newLargeBatch(m message, body io.ReaderAt, fileSize int64, schema *Schema, wanted Batches) *largeBatch {
	batch := m.header()
	b := &largeBatch{rows: m.rows()}
	var buffers []*buffer
	var size int64
	for _, at := range entries(batch, batchBuffers, bufferSize) {
		buffer := newBuffer(batch, io.NewSectionReader(body, batch.GetInt64(at), batch.GetInt64(at+8)), wanted.ReadAhead)
		if buffer.left < 0 || buffer.left/maxRatio > fileSize || !isCompressed(batch) && buffer.left > fileSize {
			panic("a buffer is larger than the file could hold")
		}
		size += buffer.left
		buffers = append(buffers, buffer)
	}
	if size <= wanted.MaxBytes && m.bodySize <= wanted.MaxBytes {
		return nil
	}
	b.windowRows = min(b.rows/(size/windowBytes+1)+1, batchRows)
	l := batchLayout{batch, entries(batch, batchNodes, nodeSize), entries(batch, batchVariadicCounts, 8), buffers}
	for _, f := range schema.top {
		b.columns = append(b.columns, l.cursor(f.Type))
	}
	for _, field := range wanted.Fields {
		path := schema.paths[field]
		if !b.columns[path[0]].want(path[1:]) {
			return nil
		}
	}
	if len(l.buffers) > 0 { // unions had another buffer before Arrow 1.0
		return nil
	}
	return b
}

// batchLayout hands out the nodes and buffers of a batch, which follow its schema depth first.
type batchLayout struct {
	batch                 flatbuffers.Table
	nodes, variadicCounts []flatbuffers.UOffsetT
	buffers               []*buffer
}

func (l *batchLayout) cursor(t arrow.DataType) *cursor {
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	c := &cursor{typ: t, hasNulls: l.batch.GetInt64(l.nodes[0]+8) > 0}
	l.nodes = l.nodes[1:]
	layout := t.Layout()
	var count int64
	for _, spec := range layout.Buffers {
		count += int64(column.Bit(spec.Kind != arrow.KindAlwaysNull))
	}
	if layout.VariadicSpec != nil {
		count += l.batch.GetInt64(l.variadicCounts[0])
		l.variadicCounts = l.variadicCounts[1:]
	}
	c.buffers = l.buffers[:count]
	l.buffers = l.buffers[count:]
	if nested, ok := t.(arrow.NestedType); ok {
		for _, f := range nested.Fields() {
			c.children = append(c.children, l.cursor(f.Type))
		}
	}
	return c
}

// want marks the arrays down to a leaf, and reports whether their values lie in the order of the rows.
func (c *cursor) want(path []int) bool {
	c.wanted = true
	switch c.typ.ID() {
	case arrow.STRUCT:
		return c.children[path[0]].want(path[1:])
	case arrow.LIST, arrow.LARGE_LIST, arrow.FIXED_SIZE_LIST, arrow.MAP:
		return c.children[0].want(path)
	}
	return len(c.children) == 0
}

// next returns the next n rows of the wanted columns, which are valid until the next call. The empty batch has their dictionaries.
func (b *largeBatch) next(empty arrow.Record, n int) []arrow.Array {
	arrays := make([]arrow.Array, len(b.columns))
	for i, c := range b.columns {
		if c.wanted {
			arrays[i] = array.MakeFromData(c.next(empty.Column(i).Data(), n))
		}
	}
	return arrays
}

func (c *cursor) next(empty arrow.ArrayData, n int) arrow.ArrayData {
	if !c.wanted || c.typ.ID() == arrow.NULL {
		return array.NewData(arrow.Null, n, []*memory.Buffer{nil}, nil, n, 0)
	}
	buffers := []*memory.Buffer{nil}
	add := func(data []byte) { buffers = append(buffers, memory.NewBufferBytes(data)) }
	nulls := 0
	if c.hasNulls {
		valid := c.buffers[0].bits(n)
		buffers[0] = memory.NewBufferBytes(valid)
		nulls = n - bitutil.CountSetBits(valid, 0, n)
	}
	childLength := n
	switch t := c.typ.(type) {
	case *arrow.StructType:
	case *arrow.FixedSizeListType:
		childLength = n * int(t.Len())
	case *arrow.BooleanType:
		add(c.buffers[1].bits(n))
	case arrow.BinaryViewDataType:
		views := c.buffers[1].bytes(n * arrow.ViewHeaderSizeBytes)
		add(views)
		for _, data := range c.viewed(views) {
			add(data)
		}
	case arrow.OffsetsDataType:
		offsets, skipped, length := c.offsets(n, t.Layout().Buffers[1].ByteWidth)
		add(offsets)
		childLength = skipped + length
		if len(c.children) == 0 {
			add(c.buffers[2].bytes(childLength))
		}
	default:
		add(c.buffers[1].bytes(n * t.Layout().Buffers[1].ByteWidth))
	}
	if c.typ.ID() == arrow.DICTIONARY {
		return array.NewDataWithDictionary(c.typ, n, buffers, nulls, 0, empty.Dictionary().(*array.Data))
	}
	children := make([]arrow.ArrayData, len(c.children))
	for i, child := range c.children {
		children[i] = child.next(empty.Children()[i], childLength)
	}
	t := c.typ
	if t.ID() == arrow.MAP { // as a map, it would be checked for the keys that were not wanted
		t = arrow.ListOf(children[0].DataType())
	}
	return array.NewData(t, n, buffers, children, nulls, 0)
}

// offsets returns those of the next n values, of that width, counted from the first unread element.
// The values have length elements, which in the first window may follow some that are skipped.
func (c *cursor) offsets(n, width int) (offsets []byte, skipped, length int) {
	source := c.buffers[1]
	base := c.offset
	get := func(b []byte) int64 {
		if width == 4 {
			return int64(int32(binary.LittleEndian.Uint32(b)))
		}
		return int64(binary.LittleEndian.Uint64(b))
	}
	if !c.started && n > 0 {
		c.started = true
		c.offset = get(source.bytes(width))
	}
	first := c.offset
	offsets = binary.LittleEndian.AppendUint64(make([]byte, 0, (n+1)*width+8), uint64(first-base))[:width]
	for b := range slices.Chunk(source.bytes(n*width), width) {
		c.offset = get(b)
		offsets = binary.LittleEndian.AppendUint64(offsets, uint64(c.offset-base))[:len(offsets)+width]
	}
	if first < base || c.offset < first || c.offset-base > math.MaxInt32 {
		panic("a list or a string lies outside its values")
	}
	return offsets, int(first - base), int(c.offset - first)
}

// viewed returns the data buffers of an array of views, with only those loaded that the views point into.
func (c *cursor) viewed(views []byte) [][]byte {
	sources := c.buffers[2:]
	data := make([][]byte, len(sources))
	for _, view := range arrow.ViewHeaderTraits.CastFromBytes(views) {
		// The view of a null may hold anything.
		i := view.BufferIndex()
		if !view.IsInline() && i >= 0 && int(i) < len(data) {
			data[i] = sources[i].whole()
		}
	}
	for i, source := range sources {
		if data[i] == nil {
			source.data = nil
		}
	}
	return data
}
