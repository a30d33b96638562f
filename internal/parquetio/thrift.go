package parquetio

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These structs are the parts of parquet.thrift that reading needs. Leaving
// out the rest is faster, and accepts files that bend it (a key with no value).

type fileMetaData struct {
	Schema    []format.SchemaElement `thrift:"2,required"`
	NumRows   int64                  `thrift:"3,required"`
	RowGroups []struct {
		Columns []struct {
			FilePath string         `thrift:"1,optional"`
			MetaData columnMetaData `thrift:"3,optional"`
		} `thrift:"1,required"`
		NumRows int64 `thrift:"3,required"`
	} `thrift:"4,required"`
	KeyValues []struct {
		Key   string `thrift:"1,required"`
		Value string `thrift:"2,optional"`
	} `thrift:"5,optional"`
	Encryption format.EncryptionAlgorithm `thrift:"8,optional"`
}

type columnMetaData struct {
	Codec            format.CompressionCodec `thrift:"4,required"`
	NumValues        int64                   `thrift:"5,required"`
	UncompressedSize int64                   `thrift:"6,required"`
	CompressedSize   int64                   `thrift:"7,required"`
	DataOffset       int64                   `thrift:"9,required"`
	DictionaryOffset int64                   `thrift:"11,optional"`
	Statistics       statistics              `thrift:"12,optional"`
}

// statistics has the bounds in two places. The older ones are in signed order.
type statistics struct {
	OldMax    string             `thrift:"1,optional"`
	OldMin    string             `thrift:"2,optional"`
	NullCount thrift.Null[int64] `thrift:"3,optional"`
	Max       string             `thrift:"5,optional"`
	Min       string             `thrift:"6,optional"`
}

type pageHeader struct {
	Type             format.PageType    `thrift:"1,required"`
	UncompressedSize int32              `thrift:"2,required"`
	CompressedSize   int32              `thrift:"3,required"`
	CRC              thrift.Null[int32] `thrift:"4,optional"`
	V1               struct {
		NumValues          int32           `thrift:"1,required"`
		Encoding           format.Encoding `thrift:"2,required"`
		DefinitionEncoding format.Encoding `thrift:"3,required"`
		RepetitionEncoding format.Encoding `thrift:"4,required"`
	} `thrift:"5,optional"`
	Dictionary struct {
		NumValues int32 `thrift:"1,required"`
	} `thrift:"7,optional"`
	V2 struct {
		NumValues      int32             `thrift:"1,required"`
		Encoding       format.Encoding   `thrift:"4,required"`
		DefinitionSize int32             `thrift:"5,required"`
		RepetitionSize int32             `thrift:"6,required"`
		IsCompressed   thrift.Null[bool] `thrift:"7,optional"`
	} `thrift:"8,optional"`
}

// maxThriftDepth is several times the nesting of any Parquet struct.
const maxThriftDepth = 32

var errThrift = errors.New("its metadata is malformed")

// thriftReader keeps damaged input from making the decoder allocate
// gigabytes or overflow the stack, neither of which can be recovered from.
type thriftReader struct {
	thrift.BytesReader
	size int
	// open has an entry for each struct being read: how many more follow it in its list.
	open []int32
}

func (r *thriftReader) decode(data []byte, into any) (used int, err error) {
	if r.BytesReader == nil {
		r.BytesReader = new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	}
	r.ResetBytes(data)
	r.size = len(data)
	r.open = append(r.open[:0], 0)
	if thrift.NewDecoder(r).Decode(into) != nil {
		return 0, errThrift
	}
	return r.BytesRead(), nil
}

func (r *thriftReader) ReadField() (thrift.Field, error) {
	field, err := r.BytesReader.ReadField()
	switch field.Type {
	case thrift.STRUCT:
		r.open = append(r.open, 0)
	case thrift.STOP:
		last := len(r.open) - 1
		if last >= 0 {
			r.open[last]--
			if r.open[last] < 0 {
				r.open = r.open[:last]
			}
		}
	case thrift.MAP, thrift.SET:
		return field, errThrift
	}
	if len(r.open) > maxThriftDepth {
		return field, errThrift
	}
	return field, err
}

func (r *thriftReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	if list.Size < 0 || int(list.Size) > r.size-r.BytesRead() || list.Type >= thrift.LIST && list.Type < thrift.STRUCT {
		return list, errThrift
	}
	if list.Type == thrift.STRUCT && list.Size > 0 {
		r.open = append(r.open, list.Size-1)
	}
	return list, err
}

// Discard is the decoder's quick way past a string.
func (r *thriftReader) Discard(n int) (int, error) {
	return r.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}
