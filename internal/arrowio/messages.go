package arrowio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/mcbatch/mcbatch/internal/column"
)

// messages feeds Arrow's reader, which would read any record batch whole. It hands over a large one without its rows.
type messages struct {
	file *io.SectionReader
	// buffered reads on from position.
	buffered *bufio.Reader
	position int64

	// schema is the first message, until it has been handed over.
	schema []byte
	// A file's footer lists where its messages start. In a stream, the next one starts at streamAt.
	dictionaries, batches []int64
	streamAt              int64
	bigEndian             bool

	wanted Batches
	fields *Schema
	// large is the last record batch, if its rows were left out.
	large      *largeBatch
	meta, body []byte
}

// message is the metadata of a message, and where its body lies.
type message struct {
	meta             []byte
	bodyAt, bodySize int64
}

func (m message) header() flatbuffers.Table { return member(root(m.meta), messageHeader) }

func (m message) isBatch() bool {
	table := root(m.meta)
	return ipc.MessageType(table.GetByteSlot(messageKind, 0)) == ipc.MessageRecordBatch
}

func (m message) rows() int64 {
	batch := m.header()
	rows := batch.GetInt64Slot(batchRowCount, 0)
	if uint64(rows) > 8*maxBuffer {
		panic("a record batch has an impossible number of rows")
	}
	return rows
}

func (s *messages) open(file *io.SectionReader) error {
	s.file = file
	s.buffered = bufio.NewReaderSize(nil, int(min(file.Size(), 16<<10)))
	s.position = -1
	tail := make([]byte, len(FileMagic)+4)
	if _, err := file.ReadAt(tail, file.Size()-int64(len(tail))); err != nil {
		return err
	}
	switch {
	case bytes.HasSuffix(tail, []byte(FileMagic)):
		footer := make([]byte, min(int64(binary.LittleEndian.Uint32(tail)), file.Size()))
		if _, err := file.ReadAt(footer, file.Size()-int64(len(tail)+len(footer))); err != nil {
			return err
		}
		s.schema = schemaMessage(footer)
		s.dictionaries = blockOffsets(root(footer), footerDictionaries)
		s.batches = blockOffsets(root(footer), footerBatches)
	case bytes.HasSuffix(tail, []byte(endOfStream)):
		first, err := s.read(0)
		if err != nil {
			return err
		}
		s.schema = bytes.Clone(first.meta)
		s.streamAt = first.bodyAt + first.bodySize
	default: // Arrow's reader would take a stream that was cut short for a whole one
		return io.ErrUnexpectedEOF
	}
	walkSchema(s.schema, messageHeader)
	schema := member(root(s.schema), messageHeader)
	s.bigEndian = schema.GetInt16Slot(schemaEndianness, 0) != 0
	return nil
}

// schemaMessage returns a message whose header is the schema in a footer. Offsets in a flatbuffer are
// relative, so the footer can be embedded as it is. Not every writer starts a file with a valid copy of that message.
func schemaMessage(footer []byte) []byte {
	table := root(footer)
	b := flatbuffers.NewBuilder(len(footer) + 64)
	b.Prep(8, len(footer))
	const lengthSize = 4
	schema := b.CreateByteVector(footer) - lengthSize - member(table, footerSchema).Pos
	b.StartObject(3)
	b.PrependInt16Slot(0, table.GetInt16Slot(footerVersion, 0), 0)
	b.PrependByteSlot(1, byte(ipc.MessageSchema), 0)
	b.PrependUOffsetTSlot(2, schema, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

func blockOffsets(footer flatbuffers.Table, field flatbuffers.VOffsetT) (offsets []int64) {
	for _, block := range entries(footer, field, blockSize) {
		offsets = append(offsets, footer.GetInt64(block))
	}
	return offsets
}

func (s *messages) want(b Batches, fields *Schema) {
	s.wanted = b
	s.fields = fields
	s.batches = s.batches[min(b.From, len(s.batches)):min(b.To, len(s.batches))]
}

// fill reads size bytes at an offset into a buffer.
func (s *messages) fill(buffer *[]byte, offset, size int64) error {
	if offset < 0 || size < 0 || size > s.file.Size()-offset || size > maxBuffer {
		panic("a message runs past the end of the file, or is over the limit of 4 GiB")
	}
	if offset != s.position {
		s.buffered.Reset(io.NewSectionReader(s.file, offset, s.file.Size()-offset))
	}
	s.position = offset + size
	*buffer = column.Resize(*buffer, int(size))
	_, err := io.ReadFull(s.buffered, *buffer)
	return err
}

// read returns the message at an offset, which is valid until the next call. At the end of a stream it returns io.EOF.
func (s *messages) read(offset int64) (message, error) {
	size := uint32(math.MaxUint32)
	// The marker before the size came with Arrow 0.15.
	for end := offset + messagePrefix; size == math.MaxUint32 && offset < end; offset += 4 {
		if err := s.fill(&s.meta, offset, 4); err != nil {
			return message{}, err
		}
		size = binary.LittleEndian.Uint32(s.meta)
	}
	if size == 0 && s.streamAt > 0 {
		return message{}, io.EOF
	}
	if err := s.fill(&s.meta, offset, int64(size)); err != nil {
		return message{}, err
	}
	table := root(s.meta)
	m := message{meta: s.meta, bodyAt: offset + int64(size), bodySize: table.GetInt64Slot(messageBodySize, 0)}
	if m.bodySize < 0 || m.bodySize > s.file.Size()-m.bodyAt {
		panic("a message runs past the end of the file")
	}
	return m, nil
}

func (s *messages) next() (message, error) {
	if s.streamAt > 0 {
		m, err := s.read(s.streamAt)
		s.streamAt = max(s.streamAt, m.bodyAt+m.bodySize)
		return m, err
	}
	for _, queue := range []*[]int64{&s.dictionaries, &s.batches} {
		if len(*queue) > 0 {
			offset := (*queue)[0]
			*queue = (*queue)[1:]
			m, err := s.read(offset)
			if err == nil && m.isBatch() != (queue == &s.batches) {
				panic("the footer points to a message of another kind")
			}
			return m, err
		}
	}
	return message{}, io.EOF
}

// Message implements ipc.MessageReader.
func (s *messages) Message() (*ipc.Message, error) {
	if s.schema != nil {
		first := newMessage(s.schema, nil)
		s.schema = nil
		return first, nil
	}
	m, err := s.next()
	if err != nil {
		return nil, err
	}
	s.large = nil
	var body io.ReaderAt = io.NewSectionReader(s.file, m.bodyAt, m.bodySize)
	isSmall := m.bodySize <= s.wanted.MaxBytes
	if isSmall {
		if err := s.fill(&s.body, m.bodyAt, m.bodySize); err != nil {
			return nil, err
		}
		body = bytes.NewReader(s.body)
	}
	if m.isBatch() && !s.bigEndian && (!isSmall || isCompressed(m.header())) {
		s.large = newLargeBatch(m, body, s.file.Size(), s.fields, s.wanted)
	}
	if s.large != nil {
		return newMessage(withoutRows(m), nil), nil
	}
	if !isSmall {
		err = s.fill(&s.body, m.bodyAt, m.bodySize)
	}
	return newMessage(m.meta, s.body), err
}

// Retain implements ipc.MessageReader.
func (*messages) Retain() {}

// Release implements ipc.MessageReader.
func (*messages) Release() {}

func newMessage(meta, body []byte) *ipc.Message {
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body))
}

func isCompressed(batch flatbuffers.Table) bool { return batch.Offset(batchCompression) != 0 }

// withoutRows returns the metadata of a record batch with all its lengths set to zero.
func withoutRows(m message) []byte {
	m.meta = bytes.Clone(m.meta)
	batch := m.header()
	batch.MutateInt64Slot(batchRowCount, 0)
	for _, at := range slices.Concat(entries(batch, batchNodes, nodeSize), entries(batch, batchBuffers, bufferSize)) {
		clear(m.meta[at : at+nodeSize])
	}
	return m.meta
}
