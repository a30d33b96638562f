package parquetio_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/logtest"
	"github.com/mcbatch/mcbatch/internal/parquetio"
)

type sample struct {
	Delta    int32     `parquet:"delta,delta"`
	Dict     string    `parquet:"dict,dict"`
	Prefixed string    `parquet:"prefixed,delta"`
	Split    float64   `parquet:"split,split"`
	Maybe    *int64    `parquet:"maybe,optional"`
	Flag     bool      `parquet:"flag"`
	Lists    [][]int64 `parquet:"lists,list"`
}

// sampleFile uses every encoding, and returns what it holds.
func sampleFile(t testing.TB, rows int, options ...parquet.WriterOption) ([]byte, leaves) {
	var samples []sample
	want := make(leaves, 7)
	for i := range rows {
		s := sample{Delta: int32(i * 2654435761), Dict: fmt.Sprint(i % 3), Prefixed: fmt.Sprint(1000 + i), Split: 1, Flag: i%3 == 0, Lists: [][]int64{{int64(i)}, {}}[:i%3]}
		var maybe any
		if i%4 > 0 {
			s.Maybe, maybe = new(int64(-i)), fmt.Sprint(-i)
		}
		samples = append(samples, s)
		for c, value := range []any{fmt.Sprint(s.Delta), fmt.Sprintf("%x", s.Dict), fmt.Sprintf("%x", s.Prefixed), "3ff0000000000000", maybe,
			[]string{"1", "0", "0"}[i%3], []any{[]any{fmt.Sprint(i)}, []any{}}[:i%3]} {
			want[c] = append(want[c], value)
		}
	}
	var out bytes.Buffer
	check(t, parquet.Write(&out, samples, options...))
	return out.Bytes(), want
}

var codecs = []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Brotli, &parquet.Lz4Raw, &parquet.Zstd}

func TestEveryEncodingAndCodec(t *testing.T) {
	for i, codec := range codecs {
		data, want := sampleFile(t, 9000, parquet.Compression(codec), parquet.DataPageVersion(1+i%2), parquet.PageBufferSize(1000), parquet.MaxRowsPerRowGroup(5000))
		got, err := readParquet(data)
		check(t, err)
		sameLeaves(t, codec.String(), got, want)
	}
}

func TestSliceOfARowGroup(t *testing.T) {
	data, want := sampleFile(t, 3000, parquet.PageBufferSize(500))
	file, err := parquetio.ReadFooter(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	for _, from := range []int64{0, 1, 64, 1777, 2999} {
		got, flat := newLeaves(file.Fields[:6])
		check(t, new(parquetio.Decoder).Scan(bytes.NewReader(data), 100, parquetio.Slice{File: file, Columns: flat, From: from, To: 3000}, got.add))
		for c := range got {
			sameLeaves(t, fmt.Sprint("row ", from), got[c:c+1], leaves{want[c][from:]})
		}
	}
}

// withoutChecksums returns files whose pages have none, so that damage reaches the decoders.
func withoutChecksums(t testing.TB) [][]byte {
	var files [][]byte
	for _, path := range []string{"rlds/episodes.parquet", "web_events/date=2026-03-01/events.parquet", "d4rl/dataset.parquet"} {
		files = append(files, readFile(t, logtest.Path("testdata", "recipes", path)))
	}
	return append(files, readFile(t, logtest.Path("testdata", "encodings.parquet")))
}

func mustNotCrash(t *testing.T, read func([]byte) (leaves, error), data []byte) {
	if _, err := read(data); err != nil && !errors.Is(err, fault.ErrData) {
		t.Errorf("damage gave an error that invites a retry: %v", err)
	}
}

func TestAnotherFormatIsNotCalledDamaged(t *testing.T) {
	for data, want := range map[string]string{"state,reward\n1,2\n": "not a Parquet file", "PAR1, and then cut off": "cut short"} {
		if _, err := readParquet([]byte(data)); !errors.Is(err, fault.ErrData) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", data, err)
		}
	}
}

// TestDamage changes each byte of some files in turn, and cuts them short.
func TestDamage(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	checked, want := sampleFile(t, 20, parquet.Compression(&parquet.Lz4Raw))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reads := uint64(0)
	for _, data := range append(withoutChecksums(t), checked) {
		for at := range data {
			damaged := bytes.Clone(data)
			damaged[at] ^= byte(1 + rng.IntN(255))
			mustNotCrash(t, readParquet, damaged)
			if _, err := readParquet(data[:at]); !errors.Is(err, fault.ErrData) {
				t.Fatalf("a file cut at byte %d gave %v", at, err)
			}
			reads++
		}
	}
	if runtime.ReadMemStats(&after); (after.TotalAlloc-before.TotalAlloc)/reads > 1<<20 {
		t.Errorf("reading small damaged files took %d bytes each", (after.TotalAlloc-before.TotalAlloc)/reads)
	}
	got, err := readParquet(checked)
	check(t, err)
	sameLeaves(t, "the undamaged file", got, want)
}

func TestDamagedArrowTakesLittleMemory(t *testing.T) {
	data := readFile(t, logtest.Path("testdata", "recipes", "minari", "data", "0", "part-0.arrow"))
	var before, after runtime.MemStats
	for at := range data {
		damaged := bytes.Clone(data)
		damaged[at] ^= 0x70
		runtime.ReadMemStats(&before)
		mustNotCrash(t, readArrow, damaged)
		mustNotCrash(t, readArrowInWindows, damaged)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 128<<20 {
			t.Fatalf("damage at byte %d of %d took %d bytes", at, len(data), after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func FuzzParquet(f *testing.F) {
	for _, codec := range codecs {
		data, _ := sampleFile(f, 20, parquet.Compression(codec))
		f.Add(data)
	}
	for _, data := range withoutChecksums(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { mustNotCrash(t, readParquet, data) })
}

func FuzzArrow(f *testing.F) {
	f.Add(readFile(f, logtest.Path("testdata", "recipes", "minari", "data", "0", "part-0.arrow")))
	f.Fuzz(func(t *testing.T, data []byte) {
		mustNotCrash(t, readArrow, data)
		mustNotCrash(t, readArrowInWindows, data)
	})
}

func TestArrowDamaged(t *testing.T) {
	data := readFile(t, logtest.Path("testdata", "recipes", "minari", "data", "0", "part-0.arrow"))
	got, err := readArrow(data)
	if check(t, err); len(got) != 4 || len(got[0]) != 5 {
		t.Fatalf("got %v", got)
	}
	for at := range data {
		// In the top byte of a length, this asks for more memory than there is.
		damaged := bytes.Clone(data)
		damaged[at] ^= 0x7f
		mustNotCrash(t, readArrow, damaged)
		mustNotCrash(t, readArrowInWindows, damaged)
		if _, err := readArrow(data[:at]); !errors.Is(err, fault.ErrData) {
			t.Fatalf("a file cut at byte %d gave %v", at, err)
		}
	}
}
