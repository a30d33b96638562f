package pipeline

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
)

// codecs holds the codecs of the rows' key and extra columns, and of the table's key.
type codecs struct {
	rowKey, tableKey *keys.Codec
	extra            []*keys.Codec
	// late has those of the columns that a transformer adds.
	late []*keys.Codec
}

func (p *plan) codecs() codecs {
	h := &p.header
	c := codecs{rowKey: keys.NewCodec(h.RowKey())}
	if p.layout == nil {
		c.tableKey = c.rowKey
		for _, f := range h.Extra {
			c.extra = append(c.extra, keys.NewCodec([]column.Type{f.Type}))
		}
		return c
	}
	c.tableKey, c.extra = p.layout.Codec, p.layout.ExtraCodecs
	c.late = p.layout.LateCodecs
	if !h.OpaqueKeys && !h.DeferredKey {
		c.rowKey = p.layout.Codec
	}
	if h.Labels > 0 {
		c.tableKey = keys.NewCodec(column.Types(h.Key))
	}
	return c
}

// checkKeyMemory refuses more distinct values than the codecs have memory for.
func checkKeyMemory(p *pass) error {
	var count, size int64
	for _, codec := range slices.Compact(append([]*keys.Codec{p.codecs.tableKey, p.plan.layout.Codec}, p.codecs.extra...)) {
		values, bytes := codec.Load()
		count, size = count+values, size+bytes
	}
	if size <= p.ws.budget.keys {
		return nil
	}
	return fault.Usage("there are over %s of text, lists or several parts, and those must fit in a quarter of the %s of memory; group them with bin(), or raise --memory",
		Count(count, "distinct key"), humanize.IBytes(uint64(p.ws.budget.memory)))
}
