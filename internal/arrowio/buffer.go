package arrowio

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/apache/arrow/go/v17/arrow/bitutil"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/mcbatch/mcbatch/internal/column"
)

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
		// Only options can make this fail. Without concurrency it starts no goroutine, so it needs no Close.
		decoder, _ := zstd.NewReader(from(sizeSize), zstd.WithDecoderConcurrency(1))
		return decoder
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
