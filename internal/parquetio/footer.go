// Package parquetio moves vectors in and out of Parquet files.
//
// Writing is parquet-go's. Reading uses its metadata types and bit unpacking,
// but walks the pages here: the library's page reader misreads DuckDB's wide
// deltas, checks neither dictionary indexes nor dictionary checksums, and
// allocates whatever a damaged header asks for.
package parquetio

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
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
	Uncompressed int64
	codec        format.CompressionCodec
	// The statistics of a column of signed integers.
	hasBounds, mayBeNull bool
	min, max             int64
}

func (c *Chunk) setBounds(s statistics, l *leaf) {
	if l.physical != format.Int32 && l.physical != format.Int64 || l.value.Unsigned {
		return
	}
	low := cmp.Or(s.Min, s.OldMin)
	high := cmp.Or(s.Max, s.OldMax)
	if len(low) != l.size || len(high) != l.size {
		return
	}
	c.min = signedInteger(low)
	c.max = signedInteger(high)
	c.hasBounds = c.min <= c.max
	c.mayBeNull = l.maxDef > 0 && (!s.NullCount.Valid || s.NullCount.V != 0)
}

func signedInteger(plain string) int64 {
	if len(plain) == 4 {
		return int64(int32(binary.LittleEndian.Uint32([]byte(plain))))
	}
	return int64(binary.LittleEndian.Uint64([]byte(plain)))
}

// Bounds returns the range of a flat column of signed integers or times in a row group, if the footer has it.
func (f *File) Bounds(group, field int) (column.Range, bool) {
	chunk := f.Groups[group].Chunks[field]
	t := f.Fields[field].Type
	known := chunk.hasBounds && t.Is(column.Int, column.Date, column.Time, column.Timestamp)
	return column.Range{Type: t, Min: chunk.min, Max: chunk.max, MayBeNull: chunk.mayBeNull}, known
}

// FieldIDs returns the field id of each part of a column's dotted name, with 0 for a part that has none.
// It returns nil if no part has one.
func (f *File) FieldIDs(field int) []int32 { return f.leaves[field].ids }

// All lists the index of every column.
func (f *File) All() []int {
	all := make([]int, len(f.Fields))
	for i := range all {
		all[i] = i
	}
	return all
}

// Rows is the number of rows.
func (f *File) Rows() (rows int64) {
	for _, group := range f.Groups {
		rows += group.Rows
	}
	return rows
}

// Annotate makes a column of plain bytes read as text or as UUIDs, where a table's schema knows
// what its writer left out of the file. It does nothing to a column that cannot be of that kind.
func (f *File) Annotate(field int, kind column.Kind) {
	const uuidSize = 16
	fits := kind == column.Text || kind == column.UUID && f.leaves[field].size == uuidSize
	if f.Fields[field].Type.Kind != column.Binary || !fits {
		return
	}
	// Other files may share the schema.
	f.Fields = slices.Clone(f.Fields)
	f.leaves = slices.Clone(f.leaves)
	f.Fields[field].Type.Kind = kind
	f.leaves[field].value.Kind = kind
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
		return nil, explainWrongEnd(r)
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
	file.Fields, file.leaves, err = parseSchema(meta.Schema)
	if err != nil {
		return nil, err
	}
	file.restoreUUIDs()
	if err := file.addGroups(&meta); err != nil {
		return nil, err
	}
	arrowio.SetTicks(file.Fields, file.Metadata)
	return file, nil
}

func explainWrongEnd(r io.ReaderAt) error {
	start := make([]byte, len(Magic))
	if _, err := r.ReadAt(start, 0); err != nil {
		return err
	}
	if !strings.HasPrefix(string(start), "PAR") { // an encrypted file starts with PARE
		return fault.Data("it is not a Parquet file")
	}
	return damaged("it does not end as Parquet does, so it was cut short or is still being written")
}

// restoreUUIDs gives their type back to the UUIDs that a Writer wrote as text.
func (f *File) restoreUUIDs() {
	for index := range strings.FieldsSeq(f.Metadata[uuidsKey]) {
		c, err := strconv.Atoi(index)
		if err == nil && c >= 0 && c < len(f.leaves) && f.leaves[c].physical == format.ByteArray {
			f.leaves[c].value = column.Type{Kind: column.UUID}
			f.Fields[c].Type = column.Type{Kind: column.UUID, Depth: f.Fields[c].Type.Depth}
		}
	}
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
			chunk := Chunk{Offset: m.DataOffset, Size: m.CompressedSize, Values: m.NumValues, Uncompressed: m.UncompressedSize, codec: m.Codec}
			chunk.setBounds(m.Statistics, &f.leaves[c])
			if m.DictionaryOffset > 0 && m.DictionaryOffset < m.DataOffset {
				chunk.Offset = m.DictionaryOffset
			}
			if group.NumRows > 0 && (chunk.Offset < 0 || chunk.Size <= 0 || chunk.Size > f.FooterOffset-chunk.Offset ||
				chunk.Values < group.NumRows || f.Fields[c].Type.Depth == 0 && chunk.Values != group.NumRows) {
				return damaged("the footer misdescribes column %s in row group %d", f.Fields[c].Name, g)
			}
			chunks[c] = chunk
			nulls[c] += m.Statistics.NullCount.V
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
		field := &f.Fields[c]
		if rows > 0 && nulls[c] == rows && field.Type.Depth == 0 && field.Nullable {
			field.Type = column.Nothing
		}
	}
	return nil
}

// ShareSchema makes f use other's schema if the two are the same, which saves memory over many wide files.
func (f *File) ShareSchema(other *File) {
	same := slices.Equal(f.Fields, other.Fields) && slices.EqualFunc(f.leaves, other.leaves, func(a, b leaf) bool {
		return a.physical == b.physical && a.size == b.size && a.value == b.value && a.scale == b.scale && a.maxDef == b.maxDef &&
			slices.Equal(a.lists, b.lists) && slices.Equal(a.ids, b.ids)
	})
	if same {
		f.Fields = other.Fields
		f.leaves = other.leaves
	}
}

// recoverDamage turns a panic in a decoder that was given damaged input into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("it cannot be decoded (%v)", cause)
	}
}
