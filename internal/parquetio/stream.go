package parquetio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// streamBuffer is the least size of a read of a streamed page.
const streamBuffer = 256 << 10

// streamCount is how many streams the current page is read through as its values are taken, or 0 if it is held whole.
// DuckDB writes pages of up to 100 MB. BYTE_STREAM_SPLIT needs a stream for each byte of a value.
func (p *pages) streamCount() int {
	const widestNumber = 8
	h := &p.header
	switch {
	case h.UncompressedSize < largePage || h.Type != format.DataPage || p.chunk.codec == format.Lz4 || p.chunk.codec == format.Lz4Raw:
		return 0
	case h.V1.Encoding == format.Plain && p.leaf.physical != format.Boolean:
		return 1
	case h.V1.Encoding == format.ByteStreamSplit && p.leaf.size <= widestNumber:
		return p.leaf.size
	}
	return 0
}

// streamLevels opens the streams of the current page, and returns the levels at its start.
func (p *pages) streamLevels() ([]byte, error) {
	count := p.streamCount()
	sections := column.Bit(len(p.leaf.lists) > 0) + column.Bit(p.leaf.maxDef > 0)
	for range count {
		stream, err := p.openStream(max(p.readAhead/count, streamBuffer))
		if err != nil {
			return nil, err
		}
		p.page, err = stream.readSized(p.page[:0], int(sections))
		if err != nil {
			return nil, err
		}
		p.values.streams = append(p.values.streams, stream)
	}
	p.discard(int(p.header.CompressedSize))
	return p.page, nil
}

// pageStream reads the decompressed bytes of a page in order.
type pageStream struct {
	header pageHeader
	source fault.WatchedFile
	crc    hash.Hash32
	// stored gives the page as the file has it, and plain the left bytes that it still decompresses to.
	stored, plain *bufio.Reader
	left          int
}

func (p *pages) openStream(bufferSize int) (*pageStream, error) {
	s := &pageStream{header: p.header, source: fault.WatchedFile{ReaderAt: p.source}, crc: crc32.NewIEEE(), left: int(p.header.UncompressedSize)}
	page := io.NewSectionReader(&s.source, p.offset, int64(p.header.CompressedSize))
	s.stored = bufio.NewReaderSize(io.TeeReader(page, s.crc), bufferSize)
	plain, err := newDecompressor(p.chunk.codec, s.stored, page, s.left)
	s.plain = bufio.NewReader(plain)
	return s, s.explain(err)
}

// newDecompressor reads a page through stored. It decompresses to that size.
func newDecompressor(codec format.CompressionCodec, stored *bufio.Reader, page *io.SectionReader, size int) (io.Reader, error) {
	const usualZstdWindow = 128 << 20
	switch codec {
	case format.Uncompressed:
		return stored, nil
	case format.Snappy:
		return newSnappyReader(stored, page, size)
	case format.Zstd:
		return zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(max(size, usualZstdWindow))))
	case format.Gzip:
		return gzip.NewReader(stored)
	case format.Brotli:
		return brotli.NewReader(stored), nil
	}
	return nil, unsupportedCodec(codec)
}

func (s *pageStream) skip(n int) error {
	if n > s.left {
		return errShortPage
	}
	s.left -= n
	_, err := s.plain.Discard(n)
	return s.explain(err)
}

// read appends the next n bytes to dst.
func (s *pageStream) read(dst []byte, n int) ([]byte, error) {
	if n > s.left {
		return dst, errShortPage
	}
	s.left -= n
	dst = column.Room(dst, n+padding)
	_, err := io.ReadFull(s.plain, dst[len(dst):][:n])
	return dst[:len(dst)+n], s.explain(err)
}

// readSized appends count runs of bytes that each start with their length, as levels and plain strings do.
func (s *pageStream) readSized(dst []byte, count int) (_ []byte, err error) {
	const lengthSize = 4
	for range count {
		dst, err = s.read(dst, lengthSize)
		if err != nil {
			return dst, err
		}
		dst, err = s.read(dst, int(binary.LittleEndian.Uint32(dst[len(dst)-lengthSize:])))
		if err != nil {
			return dst, err
		}
	}
	return dst, nil
}

// finish checks the size and the checksums of a page whose values have all been read.
func (s *pageStream) finish() error {
	if err := s.skip(s.left); err != nil {
		return err
	}
	_, err := s.plain.ReadByte()
	if err == nil {
		err = errWrongSize
	}
	if !errors.Is(err, io.EOF) {
		return s.explain(err)
	}
	if _, err := io.Copy(io.Discard, s.stored); err != nil {
		return s.explain(err)
	}
	return s.header.checkCRC(s.crc.Sum32)
}

func (s *pageStream) explain(err error) error {
	switch {
	case err == nil || errors.Is(err, fault.ErrData):
		return err
	case s.source.Err != nil:
		return s.source.Err
	}
	return undecompressible(err)
}
