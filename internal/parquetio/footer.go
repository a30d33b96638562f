// Package parquetio moves vectors in and out of Parquet files.
//
// Writing is parquet-go's. Reading uses its metadata types and bit unpacking,
// but walks the pages here: the library's page reader misreads DuckDB's wide
// deltas, checks neither dictionary indexes nor dictionary checksums, and
// allocates whatever a damaged header asks for.
package parquetio

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// Magic starts and ends a Parquet file.
const Magic = "PAR1"

// TrailerSize is the length of what follows the footer: its size, and Magic.
const TrailerSize = 8

const maxFooterSize = 256 << 20

// ErrEncrypted says that a file uses Parquet's modular encryption.
var ErrEncrypted = fault.Data("it is an encrypted Parquet file; write a decrypted copy with the tool that holds its keys")

// File is a parsed footer.
type File struct {
	// Fields lists the leaf columns. One that is null in every row has the type Null.
	Fields   []column.Field
	Groups   []Group
	Metadata map[string]string
	// FooterOffset is where the footer starts.
	FooterOffset int64

	leaves []leaf
}

// Group is a row group, with a chunk for each field.
type Group struct {
	Rows   int64
	Chunks []Chunk
}

// Chunk is where one column of a row group lies.
type Chunk struct {
	Offset, Size int64
	// Values counts nulls and list elements too.
	Values       int64
	uncompressed int64
	codec        format.CompressionCodec
}

func damaged(format string, args ...any) error {
	return fault.Data("the file is damaged: "+format, args...)
}

// ReadFooter parses the footer of a file of that size.
func ReadFooter(r io.ReaderAt, size int64) (_ *File, err error) {
	defer recoverDamage(&err)
	if size < int64(len(Magic))+TrailerSize {
		return nil, damaged("it is too short to be Parquet")
	}
	trailer := make([]byte, TrailerSize)
	if _, err := r.ReadAt(trailer, size-TrailerSize); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	offset := size - TrailerSize - length
	switch {
	case string(trailer[4:]) == "PARE":
		return nil, ErrEncrypted
	case string(trailer[4:]) != Magic:
		return nil, damaged("it does not end as Parquet does, so it was cut short or is still being written")
	case offset < int64(len(Magic)):
		return nil, damaged("its footer is longer than the file")
	case length > maxFooterSize:
		return nil, fault.Data("its footer is over the limit of %d MiB; write fewer, larger row groups", maxFooterSize>>20)
	}
	footer := make([]byte, length)
	if _, err := r.ReadAt(footer, offset); err != nil {
		return nil, err
	}
	var meta fileMetaData
	if _, err := new(thriftReader).decode(footer, &meta); err != nil {
		return nil, damaged("%w", err)
	}
	if meta.Encryption.Value != nil {
		return nil, ErrEncrypted
	}
	file := &File{FooterOffset: offset, Metadata: map[string]string{}}
	for _, pair := range meta.KeyValues {
		file.Metadata[pair.Key] = pair.Value
	}
	if file.Fields, file.leaves, err = parseSchema(meta.Schema); err != nil {
		return nil, err
	}
	if err := file.addGroups(&meta); err != nil {
		return nil, err
	}
	arrowio.SetTicks(file.Fields, file.Metadata)
	return file, nil
}

func (f *File) addGroups(meta *fileMetaData) error {
	var rows int64
	nulls := make([]int64, len(f.Fields))
	for g, group := range meta.RowGroups {
		if len(group.Columns) != len(f.Fields) || group.NumRows < 0 {
			return damaged("row group %d does not match the schema", g)
		}
		chunks := make([]Chunk, len(f.Fields))
		for c, described := range group.Columns {
			if described.FilePath != "" {
				return fault.Data("it only points to other files, such as %s; give their folder", strings.Clone(described.FilePath))
			}
			m := described.MetaData
			chunk := Chunk{m.DataOffset, m.CompressedSize, m.NumValues, m.UncompressedSize, m.Codec}
			if m.DictionaryOffset > 0 && m.DictionaryOffset < m.DataOffset {
				chunk.Offset = m.DictionaryOffset
			}
			if group.NumRows > 0 && (chunk.Offset < 0 || chunk.Size <= 0 || chunk.Size > f.FooterOffset-chunk.Offset ||
				chunk.Values < group.NumRows || f.Fields[c].Type.Depth == 0 && chunk.Values != group.NumRows) {
				return damaged("the footer misdescribes column %s in row group %d", f.Fields[c].Name, g)
			}
			chunks[c] = chunk
			nulls[c] += m.Statistics.NullCount
		}
		rows += group.NumRows
		f.Groups = append(f.Groups, Group{group.NumRows, chunks})
	}
	// Some old writers leave the total at zero.
	if meta.NumRows != rows && meta.NumRows != 0 {
		return damaged("its row groups hold %d rows, and its footer says %d", rows, meta.NumRows)
	}
	// Writers give an all-null column an arbitrary type, which must not clash with other files'.
	for c := range f.Fields {
		if field := &f.Fields[c]; rows > 0 && nulls[c] == rows && field.Type.Depth == 0 && field.Nullable {
			field.Type = column.Nothing
		}
	}
	return nil
}

// ShareSchema makes f use other's schema if the two are the same, which saves memory over many wide files.
func (f *File) ShareSchema(other *File) bool {
	same := slices.Equal(f.Fields, other.Fields) && slices.EqualFunc(f.leaves, other.leaves, func(a, b leaf) bool {
		return a.physical == b.physical && a.size == b.size && a.value == b.value && a.maxDef == b.maxDef && slices.Equal(a.lists, b.lists)
	})
	if same {
		f.Fields, f.leaves = other.Fields, other.leaves
	}
	return same
}

// recoverDamage turns a panic in a decoder that was given damaged input into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("it cannot be decoded (%v)", cause)
	}
}
