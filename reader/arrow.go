package reader

import (
	"bytes"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mcbatch/mcbatch/internal/arrowio"
	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/storage"
)

// arrowSource is an Arrow IPC file or stream. A split is its record batches [From, To).
type arrowSource struct {
	oneGroup
	fields []column.Field
	// batchRows has the rows of each record batch, if workers can share the file.
	batchRows []int64
}

func openArrow(c *candidate) (Source, error) {
	head, err := c.head()
	if err != nil || !bytes.HasPrefix(head, []byte(arrowio.FileMagic)) && !bytes.HasPrefix(head, []byte(arrowio.StreamMagic)) {
		return nil, err
	}
	file, err := arrowio.Open(c, c.Size)
	if err != nil {
		return nil, err
	}
	source := &arrowSource{oneGroup: oneGroup{c.Size}, fields: file.Schema.Fields}
	if !storage.Remote(c.URL) {
		source.batchRows, err = file.Sizes(c.memory)
	}
	return source, err
}

func (a *arrowSource) Fields() []column.Field { return a.fields }

// Splits makes few, as each reads the footer and the dictionaries again.
func (a *arrowSource) Splits(r Request) (splits []Split) {
	if len(a.batchRows) == 0 {
		return []Split{{To: math.MaxInt, Values: r.TaskRows, Bytes: a.size}}
	}
	pieces := 4 * r.Workers
	batchBytes := a.size / int64(len(a.batchRows))
	var last Split
	for batches := range slices.Chunk(a.batchRows, (len(a.batchRows)+pieces-1)/pieces) {
		count := int64(len(batches))
		last = Split{FirstRow: last.FirstRow + last.Values, From: last.To, To: last.To + count, Bytes: batchBytes * count}
		for _, rows := range batches {
			last.Values += rows
		}
		splits = append(splits, last)
	}
	return splits
}

func (*arrowSource) NewDecoder() Decoder { return new(arrowDecoder) }

type arrowDecoder struct{ arrowio.Decoder }

func (d *arrowDecoder) Decode(r Read, use BatchFunc) error {
	file, err := arrowio.Open(r.File, r.Source.(*arrowSource).size)
	if err != nil {
		return err
	}
	next := use.numbered(r.Splits[0].FirstRow)
	return file.Each(int(r.Splits[0].From), int(r.Splits[len(r.Splits)-1].To), func(record arrow.Record) error {
		return d.Scan(file.Schema, record, 0, int(record.NumRows()), r.Columns, next)
	})
}
