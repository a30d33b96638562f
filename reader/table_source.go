package reader

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mcbatch/mcbatch/internal/catalog"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// tableSource is a Parquet file as its table sees it: with the table's columns, and without
// the deleted rows. Rows are numbered as if those had never been there.
type tableSource struct {
	*parquetSource
	*columnMapping
	partition *catalog.Partition
	// deleted is nil if no row is.
	deleted *roaring64.Bitmap
}

// columnMapping says where a table's columns come from. Files of one schema share it.
type columnMapping struct {
	table  *catalog.Table
	fields []column.Field
	// For each field: its index among the table's columns, and among the file's, or -1 for a constant.
	inTable, inFile []int
}

func openInTable(ctx context.Context, c *candidate) (Source, error) {
	previous, _ := c.previous.(*tableSource)
	if previous != nil {
		c.previous = previous.parquetSource
	}
	opened, err := openParquet(c)
	if err != nil {
		return nil, err
	}
	if opened == nil {
		return nil, fault.Data("its table lists it as Parquet, and it is not; restore it")
	}
	s := &tableSource{parquetSource: opened.(*parquetSource), partition: c.inTable.Partition}
	if previous != nil && previous.table == c.inTable.Table && s.mapsLike(previous) {
		s.columnMapping = previous.columnMapping
	} else if err := s.mapColumns(c.inTable.Table); err != nil {
		return nil, err
	}
	s.deleted, err = c.inTable.Deleted(ctx)
	if err != nil {
		return nil, err
	}
	if s.deleted != nil && s.deleted.Maximum() >= uint64(s.file.Rows()) {
		return nil, fault.Data("its table deletes row %d, and it has only %d; restore it", s.deleted.Maximum()+1, s.file.Rows())
	}
	return s, nil
}

// mapsLike reports whether two files share their schema, and have the same columns from their partitions.
func (s *tableSource) mapsLike(other *tableSource) bool {
	ours, theirs := s.file.Fields, other.file.Fields
	return len(ours) > 0 && len(theirs) > 0 && &ours[0] == &theirs[0] &&
		maps.EqualFunc(s.partition.Values, other.partition.Values, func(_, _ *column.Vector) bool { return true })
}

func (s *tableSource) mapColumns(table *catalog.Table) error {
	matches, err := table.Match(s.file.Fields, s.file.FieldIDs)
	if err != nil {
		return err
	}
	s.columnMapping = &columnMapping{table: table}
	for i, c := range table.Columns {
		field := c.Field
		switch {
		case s.partition.Values[i] != nil:
			matches[i] = -1
		case matches[i] >= 0:
			s.file.Annotate(matches[i], c.Type.Kind)
			field.Type = readType(s.file.Fields[matches[i]].Type, c.Type)
		case c.Default == nil:
			continue
		}
		s.fields = append(s.fields, field)
		s.inTable = append(s.inTable, i)
		s.inFile = append(s.inFile, matches[i])
	}
	return nil
}

// readType is the table's type for a column, unless that cannot hold what the file has, such as INT96's nanoseconds.
func readType(stored, declared column.Type) column.Type {
	if stored.Kind == column.Timestamp && declared.Kind == column.Timestamp {
		stored.Zone = declared.Zone
	}
	if wide, ok := column.Widen(stored, declared); ok && wide == declared {
		return declared
	}
	return stored
}

func (s *tableSource) Fields() []column.Field { return s.fields }

func (s *tableSource) Groups() []int64 {
	if s.deleted != nil && s.deleted.GetCardinality() == uint64(s.file.Rows()) {
		return nil
	}
	return s.parquetSource.Groups()
}

func (s *tableSource) Bounds(group, field int) (column.Range, bool) {
	stored := s.inFile[field]
	if stored < 0 || !column.SameWords(s.file.Fields[stored].Type, s.fields[field].Type) {
		return column.Range{}, false
	}
	return s.parquetSource.Bounds(group, stored)
}

// storedColumns returns the file's indexes of those columns that come from the file.
func (s *tableSource) storedColumns(columns []int) (stored []int) {
	for _, c := range columns {
		if s.inFile[c] >= 0 {
			stored = append(stored, s.inFile[c])
		}
	}
	return stored
}

func (s *tableSource) constant(field int) *column.Vector {
	c := s.inTable[field]
	if value := s.partition.Values[c]; value != nil {
		return value
	}
	return s.table.Columns[c].Default
}

// liveBefore counts the rows before a position in the file that are not deleted.
func (s *tableSource) liveBefore(position int64) int64 {
	if s.deleted == nil || position == 0 {
		return position
	}
	return position - int64(s.deleted.Rank(uint64(position-1)))
}

// Splits keeps in Data where each split starts in the file.
func (s *tableSource) Splits(r Request) []Split {
	r.Columns = s.storedColumns(r.Columns)
	splits := s.parquetSource.Splits(r)
	for i := range splits {
		splits[i].Data = splits[i].FirstRow
		splits[i].FirstRow = s.liveBefore(splits[i].FirstRow)
	}
	return slices.DeleteFunc(splits, func(split Split) bool {
		return s.liveBefore(split.Data.(int64)+split.To-split.From) == split.FirstRow
	})
}

func (*tableSource) NewDecoder() Decoder { return new(tableDecoder) }

type tableDecoder struct {
	parquet parquetDecoder
	// live has the rows of a batch that are not deleted.
	live    []rowRun
	buffers []tableColumn
	batch   []*column.Vector
}

// tableColumn holds the memory for one column of a batch.
type tableColumn struct {
	caster                column.Caster
	kept, lists, repeated column.Vector
	words                 []uint64
	index                 []int32
	nulls                 []bool
}

// rowRun is rows [from, to) of a batch.
type rowRun struct{ from, to int }

func (d *tableDecoder) Decode(r Read, use BatchFunc) error {
	s := r.Source.(*tableSource)
	columns := r.Columns
	d.batch = column.Resize(d.batch, len(columns))
	for len(d.buffers) < len(columns) {
		d.buffers = append(d.buffers, tableColumn{})
	}
	for i, c := range columns {
		t := s.fields[c].Type
		if d.buffers[i].caster.To != t {
			d.buffers[i].caster = column.Caster{To: t}
		}
	}
	r.Source = s.parquetSource
	r.Columns = s.storedColumns(columns)
	r.Splits = slices.Clone(r.Splits)
	for i := range r.Splits {
		r.Splits[i].FirstRow = r.Splits[i].Data.(int64)
	}
	return d.parquet.Decode(r, func(position int64, rows int, decoded []*column.Vector) error {
		live := d.findLive(s.deleted, position, rows)
		if live == 0 {
			return nil
		}
		for i, c := range columns {
			buffer := &d.buffers[i]
			if s.inFile[c] < 0 {
				buffer.repeated.Repeat(s.constant(c), live)
				d.batch[i] = &buffer.repeated
				continue
			}
			v := decoded[0]
			decoded = decoded[1:]
			if live < rows {
				v = buffer.keep(v, d.live)
			}
			var err error
			d.batch[i], err = buffer.caster.Cast(v)
			if err != nil {
				return fault.Data("column %s: %w, which its table gives it", s.fields[c].Name, err)
			}
		}
		return use(s.liveBefore(position), live, d.batch)
	})
}

// findLive counts the rows of a batch that are not deleted. If that is not all of them, it sets d.live.
func (d *tableDecoder) findLive(deleted *roaring64.Bitmap, position int64, rows int) (live int) {
	if deleted == nil {
		return rows
	}
	d.live = d.live[:0]
	gaps := deleted.Iterator()
	gaps.AdvanceIfNeeded(uint64(position))
	for from := 0; from < rows; {
		gap := rows
		if gaps.HasNext() {
			gap = int(min(gaps.Next()-uint64(position), uint64(rows)))
		}
		if gap > from {
			d.live = append(d.live, rowRun{from, gap})
			live += gap - from
		}
		from = gap + 1
	}
	return live
}

// keep returns some rows of v. The elements of lists are copied too, as their readers expect no gaps between them.
func (b *tableColumn) keep(v *column.Vector, runs []rowRun) *column.Vector {
	if v.Type.Depth > 0 {
		b.lists.Reset(v.Type)
		for _, run := range runs {
			b.lists.Append(new(v.Slice(run.from, run.to)))
		}
		return &b.lists
	}
	b.kept = *v
	if v.Dict != nil {
		b.kept.Index = joinRuns(&b.index, v.Index, runs)
	} else {
		b.kept.Words = joinRuns(&b.words, v.Words, runs)
	}
	if v.Nulls != nil {
		b.kept.Nulls = joinRuns(&b.nulls, v.Nulls, runs)
	}
	return &b.kept
}

// joinRuns copies whole runs, which is several times as fast as a gather when few rows are deleted.
func joinRuns[T any](buffer *[]T, values []T, runs []rowRun) []T {
	joined := (*buffer)[:0]
	for _, run := range runs {
		joined = append(joined, values[run.from:run.to]...)
	}
	*buffer = joined
	return joined
}

// zonelessPartitions names the columns of the log's tables whose time zone is unknown.
func (l *Log) zonelessPartitions() (names []string) {
	var last *catalog.Table
	for _, o := range l.Objects {
		if o.inTable == nil || o.inTable.Table == last {
			continue
		}
		last = o.inTable.Table
		for _, c := range last.Columns {
			if c.ZoneUnknown {
				names = append(names, c.Name)
			}
		}
	}
	return names
}
