package parquetio

import (
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mcbatch/mcbatch/internal/column"
)

// A batch has about batchValues of each column, which keeps it in the processor's cache, and about batchBytes at most of long text.
const (
	batchValues = 4096
	batchBytes  = 2 << 20
)

// Slice is some rows and columns of a row group.
type Slice struct {
	File  *File
	Group int
	// Columns holds places in File.Fields.
	Columns []int
	// From and To bound the rows. From must be zero if any column holds lists.
	From, To int64
}

// Decoder reads row groups as batches of vectors, and keeps its buffers from one to the next.
type Decoder struct {
	assemblers []*assembler
	batch      []*column.Vector
	staging    []byte
}

// Scan gives each batch of the slice to use. A batch is valid only during that call.
// Reads from source are of at least readAhead bytes, within a column chunk.
func (d *Decoder) Scan(source io.ReaderAt, readAhead int, s Slice, use func(rows int, columns []*column.Vector) error) error {
	group := s.File.Groups[s.Group]
	if s.From == s.To {
		return nil
	}
	for len(d.assemblers) < len(s.Columns) {
		d.assemblers = append(d.assemblers, &assembler{pages: pages{staging: &d.staging}})
	}
	d.batch = column.Resize(d.batch, len(s.Columns))
	most := int64(batchValues)
	for i, c := range s.Columns {
		chunk := group.Chunks[c]
		d.assemblers[i].open(source, readAhead, &s.File.leaves[c], chunk)
		most = min(most, 2*batchValues/(chunk.Values/group.Rows)+1, batchBytes/max(chunk.Uncompressed/group.Rows, 1)+1)
	}
	for row, skip := s.From, s.From; row < s.To; skip = 0 {
		n, failed, err := d.decode(s, skip, int(min(most, s.To-row)))
		row += int64(n)
		if err == nil && row == group.Rows {
			failed, err = d.checkEnd(len(s.Columns))
		}
		if err != nil {
			return fmt.Errorf("row group %d, column %s: %w", s.Group, s.File.Fields[s.Columns[failed]].Name, err)
		}
		if err := use(n, d.batch); err != nil {
			return err
		}
	}
	return nil
}

// PageBytes estimates the memory that the pages of a slice take as it is scanned, by the first data page of each column. A streamed page takes next to none.
func PageBytes(source io.ReaderAt, s Slice) (total int64, err error) {
	defer recoverDamage(&err)
	var staging int64
	for _, c := range s.Columns {
		var p pages
		p.open(source, 0, &s.File.leaves[c], s.File.Groups[s.Group].Chunks[c])
		for first := true; first || p.header.Type == format.DictionaryPage; first = false {
			if err := p.readHeader(); err != nil {
				return 0, err
			}
			if p.streamCount() == 0 {
				total += int64(p.header.UncompressedSize)
				staging = max(staging, int64(p.header.CompressedSize))
			}
			p.discard(int(p.header.CompressedSize))
		}
	}
	return total + staging, nil
}

// decode fills the batch with up to n rows. It stops at the first page's end
// in any flat column, so that those need no copy.
func (d *Decoder) decode(s Slice, skip int64, n int) (rows, failed int, err error) {
	defer recoverDamage(&err)
	for failed = range s.Columns {
		a := d.assemblers[failed]
		if len(a.leaf.lists) > 0 {
			continue
		}
		if a.at == a.count {
			if err := a.seek(skip); err != nil {
				return 0, failed, err
			}
		}
		n = min(n, a.count-a.at)
	}
	for failed = range s.Columns {
		a := d.assemblers[failed]
		d.batch[failed], err = a.rows(n)
		if err == nil && s.File.Fields[s.Columns[failed]].Type.Is(column.Null) {
			d.batch[failed], err = asNulls(d.batch[failed])
		}
		if err != nil {
			return 0, failed, err
		}
	}
	return n, 0, nil
}

// asNulls drops the type that a writer gave to a column of nulls.
func asNulls(v *column.Vector) (*column.Vector, error) {
	if v.Nulls == nil || slices.Contains(v.Nulls, false) {
		return nil, damaged("its footer says that the column is all null, and it is not")
	}
	return &column.Vector{Words: make([]uint64, v.Len()), Nulls: v.Nulls}, nil
}

func (d *Decoder) checkEnd(columns int) (failed int, err error) {
	for i, a := range d.assemblers[:columns] {
		if a.at < a.count || a.unread > 0 {
			return i, damaged("a column has more rows than its row group")
		}
	}
	return 0, nil
}
