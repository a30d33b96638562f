package parquetio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/deprecated"
	"golang.org/x/sync/errgroup"

	"github.com/mcbatch/mcbatch/internal/column"
)

// GroupRows is the size of the row groups that a Writer makes by default.
const GroupRows = 1 << 17

// groupBytes ends a row group of wide rows sooner, as two are held in memory.
const groupBytes = 16 << 20

// uuidsKey lists in the footer the indexes of the columns of UUIDs. They are written as text, as Spark cannot open the type.
const uuidsKey = "mcbatch.uuids"

// Zstd returns the encoder for all that batch writes. Its window is as large as a page;
// the usual one takes 8 MiB for each goroutine, which is more than most results do.
var Zstd = sync.OnceValue(func() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), // only options can make it fail
		zstd.WithWindowSize(parquet.DefaultPageBufferSize), zstd.WithZeroFrames(true))
	return e
})

type smallZstd struct{ parquetzstd.Codec }

func (*smallZstd) Encode(dst, src []byte) ([]byte, error) { return Zstd().EncodeAll(src, dst[:0]), nil }

// fastSnappy leaves out the deeper search that parquet-go's encoder makes.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// Writer writes vectors as a Parquet file that old readers open too: version 1
// pages, plain values or a dictionary, zstd or snappy. The elements of a list may be null if its field may.
type Writer struct {
	out     *switchedWriter
	writer  *parquet.GenericWriter[any]
	columns []columnWriter
	// group takes the next rows, while previous may still be going to the output.
	group, previous      *parquet.ConcurrentRowGroupWriter
	encoding, committing errgroup.Group
	// rows and bytes measure group.
	rows, bytes int
}

// switchedWriter lets Close take the footer aside.
type switchedWriter struct{ io.Writer }

// NewWriter starts a file. The fields of one struct must be next to each other.
func NewWriter(out io.Writer, fields []column.Field) *Writer {
	root := new(orderedGroup)
	for _, f := range fields {
		parent := root
		name := f.Name
		if f.Struct != "" {
			if len(root.fields) == 0 || root.fields[len(root.fields)-1].Name() != f.Struct {
				root.fields = append(root.fields, namedNode{new(orderedGroup), f.Struct})
			}
			parent = root.fields[len(root.fields)-1].(namedNode).Node.(*orderedGroup)
			name = f.OwnName()
		}
		node := nodeOf(f.Type, f.Nullable)
		// Most floats and UUIDs are random, which snappy finds out several times as fast.
		if f.Type.Is(column.Float, column.UUID) {
			node = parquet.Compressed(node, new(fastSnappy))
		}
		if f.Repetitive {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
		if f.Nullable {
			node = parquet.Optional(node)
		}
		parent.fields = append(parent.fields, namedNode{node, name})
	}
	w := &Writer{out: &switchedWriter{out}}
	w.writer = parquet.NewGenericWriter[any](w.out, parquet.NewSchema("schema", root), parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain), parquet.Compression(new(smallZstd)), parquet.WriteBufferSize(0))
	w.group = w.writer.BeginRowGroup()
	w.previous = w.writer.BeginRowGroup()
	var uuids []string
	for i, f := range fields {
		w.columns = append(w.columns, columnWriter{field: f, index: i})
		if f.Type.Kind == column.UUID {
			uuids = append(uuids, strconv.Itoa(i))
		}
	}
	if uuids != nil {
		w.writer.SetKeyValueMetadata(uuidsKey, strings.Join(uuids, " "))
	}
	return w
}

// Write adds a copy of the rows, and ends the row group once that is full.
// It encodes them while the caller goes on, so an error may come from a later call. End with Close or Wait.
func (w *Writer) Write(columns []*column.Vector) error {
	if err := w.encoding.Wait(); err != nil {
		return err
	}
	for i, v := range columns {
		w.columns[i].rows.Reset(w.columns[i].field.Type)
		w.columns[i].rows.Append(v)
		w.bytes += sizeOf(&w.columns[i].rows)
	}
	w.rows += columns[0].Len()
	w.encoding.Go(w.encode)
	return nil
}

// encode adds the copied rows to the group.
func (w *Writer) encode() error {
	var each errgroup.Group
	for i, out := range w.group.ColumnWriters() {
		each.Go(func() error { return w.columns[i].write(out) })
	}
	if err := each.Wait(); err != nil {
		return err
	}
	if w.rows < GroupRows && w.bytes < groupBytes {
		return nil
	}
	return w.commit()
}

// commit starts to write the group to the output, and begins the next.
func (w *Writer) commit() error {
	if err := w.committing.Wait(); err != nil {
		return err
	}
	full := w.group
	w.group, w.previous = w.previous, full
	w.rows, w.bytes = 0, 0
	w.committing.Go(func() error {
		_, err := full.Commit()
		return err
	})
	return nil
}

func sizeOf(v *column.Vector) int {
	if v.Type.Depth > 0 {
		return sizeOf(v.Elems)
	}
	return 8*len(v.Words) + len(v.Data)
}

// Wait returns once the writer has stopped using its output.
func (w *Writer) Wait() error {
	encodingErr := w.encoding.Wait()
	committingErr := w.committing.Wait()
	return cmp.Or(encodingErr, committingErr)
}

// EndGroup ends the row group.
func (w *Writer) EndGroup() error {
	if err := w.Wait(); err != nil {
		return err
	}
	if err := w.commit(); err != nil {
		return err
	}
	return w.Wait()
}

// Close writes the footer with the metadata. If annex is not nil, it writes
// just before the footer, where nothing in the file points.
func (w *Writer) Close(metadata map[string]string, annex func(io.Writer) error) error {
	if err := w.EndGroup(); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		w.writer.SetKeyValueMetadata(key, metadata[key])
	}
	out := w.out.Writer
	ending := new(bytes.Buffer)
	w.out.Writer = ending
	if err := w.writer.Close(); err != nil {
		return err
	}
	footerSize := TrailerSize + int(binary.LittleEndian.Uint32(ending.Bytes()[ending.Len()-TrailerSize:]))
	_, err := out.Write(ending.Next(ending.Len() - footerSize)) // the page indexes
	if err == nil && annex != nil {
		err = annex(out)
	}
	if err == nil {
		_, err = ending.WriteTo(out)
	}
	return err
}

// orderedGroup keeps its fields in order, where parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) Fields() []parquet.Field { return g.fields }

type namedNode struct {
	parquet.Node
	name string
}

func (n namedNode) Name() string { return n.name }

// Value serves only parquet-go's writing of Go structs, which is not used.
func (namedNode) Value(reflect.Value) reflect.Value { return reflect.Value{} }

func nodeOf(t column.Type, nullElements bool) parquet.Node {
	if t.Depth > 0 && nullElements {
		return parquet.List(parquet.Optional(nodeOf(t.Elem(), true)))
	}
	if t.Depth > 0 {
		return parquet.List(nodeOf(t.Elem(), false))
	}
	unit := map[time.Duration]parquet.TimeUnit{time.Millisecond: parquet.Millisecond, time.Microsecond: parquet.Microsecond, time.Nanosecond: parquet.Nanosecond}[t.Unit]
	switch t.Kind {
	case column.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case column.Int, column.Uint:
		if t.Unsigned {
			return parquet.Uint(int(t.Bits))
		}
		return parquet.Int(int(t.Bits))
	case column.Float:
		if t.Bits == 32 {
			return parquet.Leaf(parquet.FloatType)
		}
		return parquet.Leaf(parquet.DoubleType)
	case column.Date:
		return parquet.Date()
	case column.Time:
		return parquet.TimeAdjusted(unit, false)
	case column.Timestamp:
		if t == column.Nanos { // it came from INT96 or from text, and Spark opens no other type with nanoseconds
			return parquet.Leaf(parquet.Int96Type)
		}
		return parquet.TimestampAdjusted(unit, t.Zone == column.ZoneUTC)
	case column.Text, column.UUID:
		return parquet.String()
	case column.Binary:
		return parquet.Leaf(parquet.ByteArrayType)
	case column.Decimal:
		return parquet.Decimal(int(t.Scale), int(t.Digits), parquet.FixedLenByteArrayType(column.DecimalSize))
	}
	return parquet.Int(32) // a column with no values has no type of its own
}

type columnWriter struct {
	field  column.Field
	index  int
	values []parquet.Value
	rows   column.Vector
	// text holds the UUIDs of values.
	text []byte
}

func (c *columnWriter) write(out *parquet.ColumnWriter) error {
	const batch = 1024 // small enough for the values to stay in the cache
	scalar := c.field.Type
	scalar.Depth = 0
	physical := nodeOf(scalar, false).Type().Kind()
	def := int(column.Bit(c.field.Nullable))
	for from := 0; from < c.rows.Len(); from += batch {
		rows := c.rows.Slice(from, min(from+batch, c.rows.Len()))
		c.values = column.Resize(c.values, rows.Len())
		if !c.convertFlat(&rows, physical) {
			c.values = c.values[:0]
			c.text = c.text[:0]
			for i := range rows.Len() {
				c.add(&rows, i, physical, 0, def, 0)
			}
		}
		if _, err := out.WriteRowValues(c.values); err != nil {
			return err
		}
	}
	return nil
}

// convertFlat sets the values of the commonest columns, several times as fast as add. It reports false for any other.
func (c *columnWriter) convertFlat(rows *column.Vector, physical parquet.Kind) bool {
	switch {
	case rows.Type.Depth > 0:
		return false
	case physical == parquet.Int64:
		for i, n := range rows.Ints() {
			c.values[i] = parquet.Int64Value(n)
		}
	case physical == parquet.Int32:
		for i, n := range rows.Ints() {
			c.values[i] = parquet.Int32Value(int32(n))
		}
	case physical == parquet.Double:
		for i, f := range rows.Floats() {
			c.values[i] = parquet.DoubleValue(f)
		}
	case rows.Type.Is(column.Text, column.Binary):
		for i := range rows.Words {
			c.values[i] = parquet.ByteArrayValue(rows.Bytes(i))
		}
	default:
		return false
	}
	for i := 0; c.field.Nullable && i < len(c.values); i++ {
		c.values[i].SetDefinitionLevel(int(column.Bit(!rows.IsNull(i))))
	}
	return true
}

// add appends value i, which lies inside depth lists, with its levels. Def is the definition level of a value that is there.
func (c *columnWriter) add(v *column.Vector, i int, physical parquet.Kind, rep, def, depth int) {
	v, i = v.At(i)
	var value parquet.Value
	switch word := v.Words[i]; {
	case v.IsNull(i):
		def -= int(column.Bit(c.field.Nullable))
	case v.Type.Depth > 0:
		from, to := column.Bounds(word)
		for at := from; at < to; at, rep = at+1, depth+1 {
			c.add(v.Elems, at, physical, rep, def+1+int(column.Bit(c.field.Nullable)), depth+1)
		}
		if from < to {
			return
		}
	case physical == parquet.Int64:
		value = parquet.Int64Value(int64(word))
	case physical == parquet.Double:
		value = parquet.DoubleValue(math.Float64frombits(word))
	case physical == parquet.Int32:
		value = parquet.Int32Value(int32(word))
	case physical == parquet.Float:
		value = parquet.FloatValue(float32(math.Float64frombits(word)))
	case physical == parquet.Boolean:
		value = parquet.BooleanValue(word != 0)
	case physical == parquet.Int96:
		value = parquet.Int96Value(int96(int64(word)))
	case v.Type.Kind == column.UUID:
		start := len(c.text)
		c.text = v.AppendText(c.text, i)
		value = parquet.ByteArrayValue(c.text[start:])
	case physical == parquet.ByteArray:
		value = parquet.ByteArrayValue(v.Bytes(i))
	default:
		value = parquet.FixedLenByteArrayValue(v.TwosComplement(i))
	}
	c.values = append(c.values, value.Level(rep, def, c.index))
}

func int96(nanos int64) deprecated.Int96 {
	days := nanos / day
	nanos %= day
	if nanos < 0 {
		days--
		nanos += day
	}
	return deprecated.Int96{uint32(nanos), uint32(nanos >> 32), uint32(days + unixEpoch)}
}
