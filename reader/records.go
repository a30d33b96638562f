package reader

import (
	"crypto/rand"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// recordSource is Arrow records in memory. A split is rows [From, To) of the record in its Data, and counts a row as a byte.
type recordSource struct {
	oneGroup
	schema *arrowio.Schema
	held   []arrow.Record
	// unread, if not nil, has the records after those that are held.
	unread array.RecordReader
}

// FromRecords returns the log that a reader of Arrow records holds. It retains
// the first of them, up to about that many bytes. If that is all, the log can be read again.
func FromRecords(records array.RecordReader, bytes int64) (*Log, error) {
	const name = "records"
	source := &recordSource{schema: arrowio.Flatten(records.Schema()), unread: records}
	for bytes > 0 {
		if !records.Next() {
			source.unread = nil
			break
		}
		record := records.Record()
		record.Retain()
		source.held = append(source.held, record)
		for _, c := range record.Columns() {
			bytes -= int64(c.Data().SizeInBytes())
		}
	}
	o := &Object{Entry: Entry{Entry: storage.Entry{Object: storage.Object{URL: "arrow:" + rand.Text()}, Path: name}, Name: name}}
	o.setSource(source)
	log := &Log{Objects: []*Object{o}, records: source}
	log.reconcile()
	return log, records.Err()
}

// Rereadable reports whether the log can be read again.
func (l *Log) Rereadable() bool { return l.records == nil || l.records.unread == nil }

// Close releases the records that the log holds.
func (l *Log) Close() {
	if l.records == nil {
		return
	}
	for _, record := range l.records.held {
		record.Release()
	}
}

func (s *recordSource) Fields() []column.Field { return s.schema.Fields }

func (s *recordSource) Splits(r Request) (splits []Split) {
	var heldRows int64
	for _, record := range s.held {
		splits = append(splits, recordSplits(record, heldRows, r.TaskRows)...)
		heldRows += record.NumRows()
	}
	if s.unread == nil {
		return splits
	}
	return append(splits, Split{FirstRow: heldRows, Stream: func(_ io.Reader, yield func(Split) bool) error {
		for firstRow := heldRows; s.unread.Next(); {
			record := s.unread.Record()
			for _, split := range recordSplits(record, firstRow, r.TaskRows) {
				record.Retain()
				split.Release = record.Release
				split.Bytes = 0 // the plan's total does not count it
				if !yield(split) {
					return nil
				}
			}
			firstRow += record.NumRows()
		}
		return s.unread.Err()
	}})
}

func recordSplits(record arrow.Record, firstRow, splitRows int64) (splits []Split) {
	for from := int64(0); from < record.NumRows(); from += splitRows {
		rows := min(splitRows, record.NumRows()-from)
		splits = append(splits, Split{FirstRow: firstRow + from, From: from, To: from + rows, Data: record, Values: rows, Bytes: rows})
	}
	return splits
}

func (*recordSource) NewDecoder() Decoder { return new(recordDecoder) }

type recordDecoder struct{ arrowio.Decoder }

func (d *recordDecoder) Decode(r Read, use BatchFunc) error {
	schema := r.Source.(*recordSource).schema
	for _, s := range r.Splits {
		if err := d.Scan(schema, s.Data.(arrow.Record).Columns(), int(s.From), int(s.To), r.Columns, use.numbered(s.FirstRow)); err != nil {
			return err
		}
	}
	return nil
}
