package arrowio

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/mcbatch/mcbatch/internal/column"
)

// windowBytes is about how much of a large batch is in memory at a time, beside what its decompressors hold.
const windowBytes = 4 << 20

// The offset of the codec in Arrow's table BodyCompression, and its value for zstd. The other is LZ4.
const compressionCodec, zstdCodec = 4, 1

// largeBatch reads a record batch a few rows at a time, with a reader for each buffer of the wanted columns. Its methods panic at damage.
type largeBatch struct {
	rows, windowRows int64
	columns          []*cursor
	buffers          []*buffer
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
	var size int64
	for _, at := range structs(batch, batchBuffers, bufferSize) {
		buffer := newBuffer(batch, io.NewSectionReader(body, batch.GetInt64(at), batch.GetInt64(at+8)), wanted.ReadAhead)
		if buffer.left < 0 || buffer.left/maxRatio > fileSize || !isCompressed(batch) && buffer.left > fileSize {
			panic("a buffer is larger than the file could hold")
		}
		size += buffer.left
		b.buffers = append(b.buffers, buffer)
	}
	if size <= wanted.MaxBytes && m.bodySize <= wanted.MaxBytes {
		return nil
	}
	b.windowRows = min(b.rows/(size/windowBytes+1)+1, batchRows)
	l := batchLayout{batch, structs(batch, batchNodes, nodeSize), structs(batch, batchVariadicCounts, 8), b.buffers}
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

func (b *largeBatch) close() {
	for _, buffer := range b.buffers {
		if unzipper, ok := buffer.reader.(*zstd.Decoder); ok {
			unzipper.Close()
		}
	}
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
		if i := view.BufferIndex(); !view.IsInline() && i >= 0 && int(i) < len(data) {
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

// buffer reads one buffer of a batch in order.
type buffer struct {
	open   func() io.Reader
	reader io.Reader
	// left counts the unread bytes, once decompressed.
	left int64
	data []byte
	// The last spareBits of the byte spare have been read and not used.
	spare     byte
	spareBits int
	aligned   []byte
}

func newBuffer(batch flatbuffers.Table, stored *io.SectionReader, readAhead int) *buffer {
	const sizeSize = 8
	from := func(offset int64) io.Reader {
		return bufio.NewReaderSize(io.NewSectionReader(stored, offset, stored.Size()-offset), int(min(stored.Size(), int64(readAhead), 1<<20)))
	}
	if !isCompressed(batch) || stored.Size() == 0 {
		return &buffer{left: stored.Size(), open: func() io.Reader { return from(0) }}
	}
	var size int64
	if err := binary.Read(stored, binary.LittleEndian, &size); err != nil {
		panic(err)
	}
	if size == -1 { // compression would have gained nothing
		return &buffer{left: stored.Size() - sizeSize, open: func() io.Reader { return from(sizeSize) }}
	}
	compression := member(batch, batchCompression)
	if compression.GetInt8Slot(compressionCodec, 0) != zstdCodec {
		return &buffer{left: size, open: func() io.Reader { return lz4.NewReader(from(sizeSize)) }}
	}
	return &buffer{left: size, open: func() io.Reader {
		unzipper, _ := zstd.NewReader(from(sizeSize), zstd.WithDecoderConcurrency(1)) // only options can make it fail
		return unzipper
	}}
}

// bytes returns the next n bytes, which are valid until the next call.
func (b *buffer) bytes(n int) []byte {
	if n < 0 || int64(n) > b.left {
		panic("a buffer is shorter than its array")
	}
	if b.reader == nil {
		b.reader = b.open()
	}
	b.left -= int64(n)
	b.data = column.Resize(b.data, n)
	if _, err := io.ReadFull(b.reader, b.data); err != nil {
		panic(err)
	}
	return b.data
}

// whole returns all of the buffer, and reads it again only if its data was dropped.
func (b *buffer) whole() []byte {
	if b.data == nil {
		again := buffer{open: b.open, left: b.left}
		b.data = again.bytes(int(b.left))
	}
	return b.data
}

// bits returns the next n bits, from the start of a byte.
func (b *buffer) bits(n int) []byte {
	fresh := b.bytes((max(n-b.spareBits, 0) + 7) / 8)
	source := append([]byte{b.spare}, fresh...)
	b.aligned = column.Fill(b.aligned, 0, (n+7)/8)
	bitutil.CopyBitmap(source, 8-b.spareBits, n, b.aligned, 0)
	b.spare = source[len(source)-1]
	b.spareBits += 8*len(fresh) - n
	return b.aligned
}
