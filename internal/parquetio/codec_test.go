package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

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
