package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/sink"
)

// codecs holds the codecs of the rows' key and extra columns, and of the table's key.
type codecs struct {
	// unlabelledKey is that of the table less its labels. Rows carry it too, unless their key is deferred or opaque.
	rowKey, unlabelledKey, tableKey *keys.Codec
	extra                           []*keys.Codec
	// late has those of the columns that a transformer adds.
	late []*keys.Codec
}

func (p *plan) codecs() codecs {
	h := &p.header
	c := codecs{rowKey: keys.NewCodec(h.RowKey())}
	if p.layout == nil {
		c.tableKey = c.rowKey
		c.unlabelledKey = c.rowKey
		for _, f := range h.Extra {
			c.extra = append(c.extra, keys.NewCodec([]column.Type{f.Type}))
		}
		return c
	}
	c.tableKey = p.layout.Codec
	c.unlabelledKey = p.layout.Codec
	c.extra = p.layout.ExtraCodecs
	c.late = p.layout.LateCodecs
	if !h.OpaqueKeys && !h.DeferredKey {
		c.rowKey = p.layout.Codec
	}
	if h.Labels > 0 {
		c.tableKey = keys.NewCodec(column.Types(h.Key))
	}
	return c
}

// limit has the values that do not fit in the budget go to disk.
func (c *codecs) limit(b *budget, overflow *keys.Overflow) {
	c.tableKey.Limit(b.keys, overflow)
	c.unlabelledKey.Limit(b.keys, overflow)
	columns := slices.DeleteFunc(slices.Concat(c.extra, c.late), (*keys.Codec).Direct)
	for _, codec := range columns {
		copies := int64(b.workers + 1) // each worker's decoder has one
		codec.Limit(2*b.keys/copies/int64(len(columns)), overflow)
	}
}

// checkScans has each scan of a table end with a failure of the disk that keys have overflowed to, as that may have spoiled its rows.
func checkScans(table *sink.Table, overflow *keys.Overflow) {
	scan := table.Scan
	table.Scan = func(ctx context.Context, use func([]*column.Vector) error) error {
		err := scan(ctx, use)
		return cmp.Or(overflow.Err(), err)
	}
}
