package reader

import (
	"context"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/parquetio"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// The least that one read of a column fetches.
const (
	localReadAhead  = 32 << 10
	remoteReadAhead = 4 << 20
)

// columnReader reads splits of any format as the log's columns, in the log's types.
type columnReader struct {
	layout  *Layout
	parquet parquetio.Decoder
	arrow   arrowio.Decoder
	buffer  []byte

	// These follow the log's fields. A column that an object lacks has a constant.
	columns   []*column.Vector
	casters   []column.Caster
	constants []*column.Vector
	repeated  []column.Vector
}

func newColumnReader(y *Layout) *columnReader {
	n := len(y.log.Fields)
	r := &columnReader{layout: y, columns: make([]*column.Vector, n), casters: make([]column.Caster, n),
		constants: make([]*column.Vector, n), repeated: make([]column.Vector, n)}
	for i, f := range y.log.Fields {
		r.casters[i].To = f.Type
	}
	return r
}

// scan gives use each batch of a split, with the number of its first row.
func (r *columnReader) scan(ctx context.Context, s *split, use func(first int64, rows int, columns []*column.Vector) error) error {
	o, log, first := s.object, r.layout.log, s.first
	for _, c := range r.layout.columns {
		r.constants[c] = nil
		if o.field(log.Fields[c].Name) < 0 {
			r.constants[c], _ = pathValue(o.Name, log.Fields[c])
		}
	}
	// An error of use is not the object's, and must not be blamed on it.
	var useErr error
	next := func(rows int, decoded []*column.Vector) error {
		if err := r.conform(rows, decoded, first == 0); err != nil {
			return err
		}
		if useErr = ctx.Err(); useErr == nil {
			useErr = use(first, rows, r.columns)
		}
		first += int64(rows)
		return useErr
	}
	err := r.decode(ctx, s, next)
	if useErr != nil {
		return useErr
	}
	return err
}

func (r *columnReader) decode(ctx context.Context, s *split, use func(int, []*column.Vector) error) error {
	o, fields := s.object, r.layout.columnsIn(s.object)
	if o.schema != nil {
		for _, p := range s.parts {
			if err := r.arrow.Scan(o.schema, p.record, int(p.from), int(p.to), fields, use); err != nil {
				return o.blame(err)
			}
		}
		return nil
	}
	return o.read(ctx, r.layout.log.store, s.ranges, func(source io.ReaderAt) error {
		if o.parquet != nil {
			return r.decodeParquet(source, s, fields, use)
		}
		file, err := arrowio.Open(source, o.Size)
		for i := 0; i < len(s.parts) && err == nil; i++ {
			err = file.Each(int(s.parts[i].from), int(s.parts[i].to), func(record arrow.Record) error {
				return r.arrow.Scan(file.Schema, record, 0, int(record.NumRows()), fields, use)
			})
		}
		return err
	})
}

func (r *columnReader) decodeParquet(source io.ReaderAt, s *split, fields []int, use func(int, []*column.Vector) error) error {
	readAhead := localReadAhead
	switch remote := storage.Remote(s.object.URL); {
	case remote && s.ranges == nil:
		readAhead = remoteReadAhead
	case !remote && s.bytes < int64(len(s.parts)*len(fields))*maxGap: // a system call for each chunk would cost more than its decoding
		r.buffer = r.buffer[:0]
		ranges := s.cover(fields, &r.buffer)
		for _, span := range ranges {
			if _, err := source.ReadAt(span.data, span.offset); err != nil {
				return err
			}
		}
		source = held{source, ranges}
	}
	for _, p := range s.parts {
		if err := r.parquet.Scan(source, readAhead, parquetio.Slice{File: s.object.parquet, Group: p.group, Columns: fields, From: p.from, To: p.to}, use); err != nil {
			return err
		}
	}
	return nil
}

// conform sets the columns from those that were decoded, which come in the same order.
func (r *columnReader) conform(rows int, decoded []*column.Vector, atStart bool) (err error) {
	for _, c := range r.layout.columns {
		if r.constants[c] != nil {
			r.repeated[c].Repeat(r.constants[c], rows)
			r.columns[c] = &r.repeated[c]
			continue
		}
		name := r.layout.log.Fields[c].Name
		if atStart {
			if err := checkNotPickled(name, decoded[0]); err != nil {
				return err
			}
		}
		if r.columns[c], err = r.casters[c].Cast(decoded[0]); err != nil {
			return fault.Data("column %s: %w, which it must take to go with %s", name, err, r.layout.log.widest[name].Path)
		}
		decoded = decoded[1:]
	}
	return nil
}
