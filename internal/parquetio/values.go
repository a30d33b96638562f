package parquetio

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// values holds the values of one page that are not null. form says where
// they are. Plain values are widened only as they are
// taken, so that they are still in the cache when the caller reads them.
type values struct {
	leaf *leaf
	at   int

	form   form
	dict   *column.Vector
	index  levels
	words  []uint64
	plain  []byte // also the data that words span
	deltas deltas
	// streams, if not nil, has the values of a large page: plain in one, or a byte of each value in each.
	streams []*pageStream

	buffer, joined []byte
	out, converted column.Vector
	widened        []uint64
}

type form uint8

const (
	inIndex form = iota
	inWords
	inPlain
	inDeltas
	inStreams
)

// load decodes n values from src, which must stay as it is until they are taken.
func (v *values) load(encoding format.Encoding, src []byte, n int) (err error) {
	physical := v.leaf.physical
	isBytes := physical == format.ByteArray || physical == format.FixedLenByteArray
	v.at = 0
	v.form = inWords
	v.plain = src
	switch {
	case n == 0:
	case v.streams != nil:
		v.form = inStreams
		for i, stream := range v.streams {
			if err := stream.skip(i * n); err != nil {
				return err
			}
		}
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // writers still use the older name
		if v.dict == nil || len(src) == 0 {
			return damaged("a page lacks its dictionary")
		}
		v.form = inIndex
		return v.index.open(src[1:], uint(src[0]), v.dict.Len()-1, n)
	case encoding == format.Plain && physical == format.ByteArray:
		v.words = column.Resize(v.words, n)
		return decodePlainBytes(v.words, src)
	case encoding == format.Plain || encoding == format.ByteStreamSplit && v.leaf.size > 0:
		v.form = inPlain
		if len(src) < max(n*v.leaf.size, (n+7)/8) {
			return errShortPage
		}
		if encoding == format.ByteStreamSplit {
			v.buffer = joinStreams(v.buffer, src[:n*v.leaf.size], v.leaf.size)
			v.plain = v.buffer
		}
	case encoding == format.RLE && physical == format.Boolean && len(src) >= 4:
		v.words = column.Resize(v.words, n)
		if err := v.index.open(src[4:], 1, 2, n); err != nil {
			return err
		}
		return v.index.each(func(first int, bits []int32) { column.Extend(v.words[first:first+len(bits)], bits) })
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		v.form = inDeltas
		return v.deltas.open(src, n)
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		v.words = column.Resize(v.words, n)
		v.plain, err = decodeDeltaLengths(v.words, src)
	case encoding == format.DeltaByteArray && isBytes:
		v.words = column.Resize(v.words, n)
		v.buffer, err = decodeDeltaBytes(v.words, v.buffer, src)
		v.plain = v.buffer
		if physical == format.FixedLenByteArray {
			return v.load(format.Plain, v.buffer, n)
		}
	default:
		return fault.Data("the encoding %v of %v values is not supported; rewrite the file with default settings", encoding, physical)
	}
	return err
}

// narrow wraps sums of deltas to the column's width.
func (v *values) narrow(words []uint64) {
	if v.leaf.physical != format.Int32 {
		return
	}
	for i, word := range words {
		words[i] = uint64(int32(word))
		if v.leaf.value.Unsigned {
			words[i] = uint64(uint32(word))
		}
	}
}

// take returns the next n values.
func (v *values) take(n int) (_ *column.Vector, err error) {
	from := v.at
	v.at += n
	v.out = column.Vector{Type: v.leaf.value, Data: v.plain}
	switch {
	case n == 0:
		return &v.out, nil
	case v.form == inIndex:
		index, err := v.index.take(n)
		v.out.Dict = v.dict
		v.out.Index = index
		return &v.out, err
	case v.form == inWords:
		v.out.Words = v.words[from:v.at]
	case v.form == inDeltas:
		v.out.Words, err = v.deltas.take(n)
		v.narrow(v.out.Words)
	case v.form == inStreams:
		err = v.takeStreamed(n)
	default:
		err = v.takePlain(v.plain, from, n)
	}
	switch {
	case err != nil:
		return nil, err
	case v.leaf.isDecimal:
		return v.decimals()
	case v.leaf.value.Kind == column.UUID && v.leaf.physical == format.ByteArray:
		return v.uuids()
	}
	return &v.out, nil
}

func (v *values) takeStreamed(n int) (err error) {
	if v.leaf.physical == format.ByteArray {
		return v.takeStreamedBytes(n)
	}
	v.buffer = v.buffer[:0]
	for _, stream := range v.streams {
		v.buffer, err = stream.read(v.buffer, n*v.leaf.size/len(v.streams))
		if err != nil {
			return err
		}
	}
	if len(v.streams) == 1 {
		return v.takePlain(v.buffer, 0, n)
	}
	v.joined = joinStreams(v.joined, v.buffer, v.leaf.size)
	return v.takePlain(v.joined, 0, n)
}

func (v *values) takeStreamedBytes(n int) (err error) {
	v.buffer, err = v.streams[0].readSized(v.buffer[:0], n)
	if err != nil {
		return err
	}
	v.widened = column.Resize(v.widened, n)
	v.out.Words = v.widened
	v.out.Data = v.buffer
	return decodePlainBytes(v.widened, v.buffer)
}

// takePlain widens n values of a fixed size, from that index of plain on.
func (v *values) takePlain(plain []byte, from, n int) error {
	size := v.leaf.size
	src := plain[from*size:]
	v.out.Data = plain
	v.widened = column.Resize(v.widened, n)
	words := v.widened
	v.out.Words = words
	physical := v.leaf.physical
	switch {
	case physical == format.Int64 || physical == format.Double:
		copy(unsafecast.Slice[byte](words), src) // in the page they may not be aligned, as vector code needs them
	case physical == format.Boolean:
		column.UnpackBits(words, src, from)
	case physical == format.Int32 && v.leaf.value.Unsigned:
		column.Extend(words, unsafecast.Slice[uint32](src))
	case physical == format.Int32:
		column.Extend(words, unsafecast.Slice[int32](src))
	case physical == format.Float:
		column.Extend(v.out.Floats(), unsafecast.Slice[float32](src))
	case physical == format.Int96:
		return int96Nanos(words, src)
	case v.leaf.value.Kind == column.Float && !v.leaf.isDecimal:
		for i := range words {
			words[i] = column.HalfWord(binary.LittleEndian.Uint16(src[2*i:]))
		}
	default:
		for i := range words {
			words[i] = column.Span((from+i)*size, (from+i+1)*size)
		}
	}
	return nil
}

// An INT96 is the nanoseconds of a day, and then its Julian number.
const (
	unixEpoch = 2_440_588
	day       = int64(24 * time.Hour)
)

func int96Nanos(dst []uint64, src []byte) error {
	for i := range dst {
		days := int64(int32(binary.LittleEndian.Uint32(src[12*i+8:]))) - unixEpoch
		if max(days, -days) >= math.MaxInt64/day {
			return fault.Data("an INT96 timestamp lies outside the years 1678 to 2262; rewrite the column as TIMESTAMP_MICROS")
		}
		dst[i] = uint64(days*day) + binary.LittleEndian.Uint64(src[12*i:])
	}
	return nil
}

func (v *values) decimals() (*column.Vector, error) {
	v.converted.Reset(v.leaf.value)
	isInt := v.leaf.physical == format.Int32 || v.leaf.physical == format.Int64
	for i, word := range v.out.Words {
		if isInt {
			v.converted.AppendDecimalWords(uint64(int64(word)>>63), word)
		} else if err := v.converted.AppendScaled(v.out.Bytes(i), v.leaf.scale); err != nil {
			return nil, err
		}
	}
	return &v.converted, nil
}

// uuids parses UUIDs that are stored as text.
func (v *values) uuids() (*column.Vector, error) {
	v.converted.Reset(v.leaf.value)
	for i := range v.out.Words {
		id, err := uuid.ParseBytes(v.out.Bytes(i))
		if err != nil {
			return nil, damaged("a UUID is malformed")
		}
		v.converted.AppendBytes(id[:])
	}
	return &v.converted, nil
}
