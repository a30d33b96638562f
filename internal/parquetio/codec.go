package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/mcbatch/mcbatch/internal/fault"
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false))
})

var errWrongSize = errors.New("it has the wrong size")

func unsupportedCodec(codec format.CompressionCodec) error {
	return fault.Data("its codec %v is not supported; rewrite it with snappy or zstd", codec)
}

func undecompressible(cause error) error {
	return damaged("a page does not decompress: %s", cause.Error())
}

// decompress fills dst exactly, and never allocates more than that.
func decompress(codec format.CompressionCodec, dst, src []byte) (err error) {
	if len(dst) == 0 {
		return nil
	}
	var n int
	switch codec {
	case format.Snappy:
		n, err = snappy.DecodedLen(src)
		if n == len(dst) {
			_, err = snappy.Decode(dst, src)
		}
	case format.Zstd:
		var decoder *zstd.Decoder
		decoder, err = zstdDecoder()
		if err == nil {
			var out []byte
			out, err = decoder.DecodeAll(src, dst[:0])
			n = len(out)
		}
	case format.Gzip:
		var r io.Reader
		r, err = gzip.NewReader(bytes.NewReader(src))
		if err == nil {
			n, err = readExactly(r, dst)
		}
	case format.Brotli:
		n, err = readExactly(brotli.NewReader(bytes.NewReader(src)), dst)
	case format.Lz4:
		// Writers disagree on this codec: Hadoop frames its blocks, and others wrote one raw block.
		if hadoopLZ4(dst, src) {
			return nil
		}
		fallthrough
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(src, dst)
	default:
		return unsupportedCodec(codec)
	}
	if err == nil && n != len(dst) {
		err = errWrongSize
	}
	if err != nil {
		return undecompressible(err)
	}
	return nil
}

// readExactly reads on to the end of the stream, where its checksum is.
func readExactly(r io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(more), err
}

// hadoopLZ4 reads blocks that each have their decompressed length, and then chunks with their compressed lengths.
// Hadoop cuts a block into chunks at its buffer's size, and may end with an empty block.
func hadoopLZ4(dst, src []byte) bool {
	const lengthSize = 4
	unfilled := 0
	for len(src) >= lengthSize {
		length := int(binary.BigEndian.Uint32(src))
		src = src[lengthSize:]
		if unfilled == 0 {
			unfilled = length
			continue
		}
		if unfilled > len(dst) || length > len(src) {
			return false
		}
		n, err := lz4.UncompressBlock(src[:length], dst[:unfilled])
		if err != nil {
			return false
		}
		unfilled -= n
		dst = dst[n:]
		src = src[length:]
	}
	return unfilled == 0 && len(dst) == 0 && len(src) == 0
}
