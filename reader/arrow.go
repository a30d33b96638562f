package reader

import (
	"math"
	"slices"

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
	// memory is the size of the largest record batch that a worker reads whole.
	memory int64
}

func openArrow(c *candidate) (Source, error) {
	head, err := c.head()
	if err != nil || !arrowio.HasMagic(head) {
		return nil, err
	}
	file, err := arrowio.Open(c, c.Size)
	if err != nil {
		return nil, err
	}
	source := &arrowSource{oneGroup: oneGroup{c.Size}, fields: file.Schema.Fields, memory: c.memory / 2} // Arrow's reader copies a batch
	if !storage.Remote(c.URL) {
		source.batchRows, err = file.Sizes()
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
	source := r.Source.(*arrowSource)
	file, err := arrowio.Open(r.File, source.size)
	if err != nil {
		return err
	}
	first, last := r.Splits[0], r.Splits[len(r.Splits)-1]
	batches := arrowio.Batches{From: int(first.From), To: int(last.To), Fields: r.Columns, MaxBytes: source.memory, ReadAhead: r.ReadAhead}
	return file.Scan(&d.Decoder, batches, use.numbered(first.FirstRow))
}
