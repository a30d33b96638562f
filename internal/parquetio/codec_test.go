package parquetio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// hadoopBlock frames data as Hadoop's BlockCompressorStream does.
func hadoopBlock(t *testing.T, data []byte, chunkSize int) []byte {
	block := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	for chunk := range slices.Chunk(data, chunkSize) {
		packed := make([]byte, lz4.CompressBlockBound(len(chunk)))
		n, err := lz4.CompressBlock(chunk, packed, nil)
		if err != nil {
			t.Fatal(err)
		}
		block = append(binary.BigEndian.AppendUint32(block, uint32(n)), packed[:n]...)
	}
	return block
}

func TestHadoopLZ4(t *testing.T) {
	want := bytes.Repeat([]byte("state,reward;"), 1000)
	emptyBlock := make([]byte, 4)
	for name, page := range map[string][]byte{
		"one chunk":              hadoopBlock(t, want, len(want)),
		"several chunks":         hadoopBlock(t, want, 3000),
		"a zero word at the end": slices.Concat(hadoopBlock(t, want, 3000), emptyBlock),
		"several blocks":         slices.Concat(hadoopBlock(t, want[:10], 3000), hadoopBlock(t, want[10:], 3000), emptyBlock),
	} {
		got := make([]byte, len(want))
		if err := decompress(format.Lz4, got, page); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got other bytes, or the error %v", name, err)
		}
		if err := decompress(format.Lz4, got, page[:len(page)-5]); !errors.Is(err, fault.ErrData) {
			t.Errorf("%s, cut short: got %v", name, err)
		}
	}
}

func FuzzSnappy(f *testing.F) {
	for _, repeats := range []int{1, 20, 12_000} {
		f.Add(snappy.Encode(nil, bytes.Repeat([]byte("state,reward;"), repeats)))
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		size, err := snappy.DecodedLen(block)
		if err != nil || size > 1<<20 {
			return
		}
		want, wantErr := snappy.Decode(nil, block)
		page := io.NewSectionReader(bytes.NewReader(block), 0, int64(len(block)))
		r, err := newSnappyReader(bufio.NewReaderSize(page, streamBuffer), page, size)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(r)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Errorf("got %d bytes, %v; want %d, %v", len(got), err, len(want), wantErr)
		}
	})
}
