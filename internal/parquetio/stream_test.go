package parquetio_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

// fragmentedSnappy compresses each 64 KiB on its own, as Google's library does in DuckDB. Go's copies from anywhere in a page.
type fragmentedSnappy struct{ compress.Codec }

func (fragmentedSnappy) Encode(dst, src []byte) ([]byte, error) {
	dst = binary.AppendUvarint(dst[:0], uint64(len(src)))
	for fragment := range slices.Chunk(src, 64<<10) {
		block := snappy.Encode(nil, fragment)
		_, sizeLength := binary.Uvarint(block)
		dst = append(dst, block[sizeLength:]...)
	}
	return dst, nil
}

type largeRow struct {
	Plain int64   `parquet:"plain,plain"`
	Split float64 `parquet:"split,split"`
	Delta int64   `parquet:"delta,delta"`
	Text  string  `parquet:"text,plain,optional"`
	List  []int64 `parquet:"list,list"`
}

// largeRows makes each column one page of over 4 MiB, once decoded.
const largeRows = 540_000

func largePages(t *testing.T, codec compress.Codec) []byte {
	rows := make([]largeRow, largeRows)
	for i := range rows {
		n := int64(i % 30_011)
		rows[i] = largeRow{Plain: n * n, Split: float64(n) / 7, Delta: n * n, List: []int64{n, -n}[:i%3]}
		if i%5 > 0 {
			rows[i].Text = fmt.Sprint(1_000_000 + n)
		}
	}
	var out bytes.Buffer
	check(t, parquet.Write(&out, rows, parquet.Compression(codec), parquet.DataPageVersion(1), parquet.PageBufferSize(16<<20)))
	return out.Bytes()
}

// isLargeRow reports whether row i of a batch has the values of that row of largePages.
func isLargeRow(columns []*column.Vector, i int, row int64) bool {
	n := row % 30_011
	var text []byte
	if row%5 > 0 {
		text = strconv.AppendInt(make([]byte, 0, 8), 1_000_000+n, 10)
	}
	same := columns[0].Ints()[i] == n*n && columns[1].Floats()[i] == float64(n)/7 && columns[2].Ints()[i] == n*n &&
		bytes.Equal(columns[3].Bytes(i), text) && columns[3].IsNull(i) == (text == nil)
	if len(columns) == 4 {
		return same
	}
	from, to := column.Bounds(columns[4].Words[i])
	return same && slices.Equal(columns[4].Elems.Ints()[from:to], []int64{n, -n}[:row%3])
}

var errWrongRow = errors.New("a row is wrong")

// scanLargePages reads from that row on, and returns errWrongRow if nothing else is wrong but a value.
func scanLargePages(t *testing.T, data []byte, source io.ReaderAt, row int64) error {
	file, err := parquetio.ReadFooter(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	slice := parquetio.Slice{File: file, Columns: file.All(), From: row, To: largeRows}
	if row > 0 {
		slice.Columns = slice.Columns[:4]
	}
	right := true
	err = new(parquetio.Decoder).Scan(source, 0, slice, func(rows int, columns []*column.Vector) error {
		for i := range rows {
			right = right && isLargeRow(columns, i, row)
			row++
		}
		return nil
	})
	if err == nil && (!right || row != largeRows) {
		return errWrongRow
	}
	return err
}

func TestLargePagesInEveryCodec(t *testing.T) {
	quickest := []compress.Codec{
		&parquet.Uncompressed, &parquet.Snappy, &parquet.Brotli,
		&gzip.Codec{Level: gzip.BestSpeed}, &zstd.Codec{Level: zstd.SpeedFastest}, &lz4.Codec{Level: lz4.Fastest},
	}
	for _, codec := range quickest {
		t.Run(codec.String(), func(t *testing.T) {
			data := largePages(t, codec)
			check(t, scanLargePages(t, data, bytes.NewReader(data), 0))
			file, err := parquetio.ReadFooter(bytes.NewReader(data), int64(len(data)))
			check(t, err)
			// By this estimate workers take turns, which they need to only with pages that are held whole.
			held, err := parquetio.PageBytes(bytes.NewReader(data), parquetio.Slice{File: file, Columns: []int{0, 1}})
			check(t, err)
			if _, isLZ4 := codec.(*lz4.Codec); isLZ4 && held < 2*8*largeRows || !isLZ4 && held > 0 {
				t.Errorf("two pages are estimated at %d bytes", held)
			}
		})
	}
}

var errStorage = errors.New("the connection broke")

// brokenFile fails to read the byte at an offset.
type brokenFile struct {
	io.ReaderAt
	at int64
}

func (f brokenFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= f.at && f.at < offset+int64(len(p)) {
		return 0, errStorage
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestLargePagesAreStreamed(t *testing.T) {
	data := largePages(t, fragmentedSnappy{&parquet.Snappy})
	// The buffers of the streams, and where the lists start, take most of each limit. Any one page held whole would go over it.
	for row, limit := range map[int64]uint64{0: 20 << 20, 400_001: 8 << 20} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		check(t, scanLargePages(t, data, bytes.NewReader(data), row))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > limit {
			t.Errorf("from row %d, the scan allocated %d bytes", row, allocated)
		}
	}
	for at := len(data) / 8; at < len(data)*7/8; at += len(data) / 8 {
		if err := scanLargePages(t, data, brokenFile{bytes.NewReader(data), int64(at)}, 0); !errors.Is(err, errStorage) || errors.Is(err, fault.ErrData) {
			t.Errorf("a failed read of byte %d gave %v", at, err)
		}
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		if err := scanLargePages(t, data, bytes.NewReader(damaged), 0); !errors.Is(err, fault.ErrData) {
			t.Errorf("damage at byte %d gave %v", at, err)
		}
	}
}
