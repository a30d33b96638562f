package pipeline

import (
	"errors"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/estimate"
	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/keys"
	"github.com/mcbatch/mcbatch/internal/spill"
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
		c.tableKey, c.unlabelledKey = c.rowKey, c.rowKey
		for _, f := range h.Extra {
			c.extra = append(c.extra, keys.NewCodec([]column.Type{f.Type}))
		}
		return c
	}
	c.tableKey, c.unlabelledKey = p.layout.Codec, p.layout.Codec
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

// ofKeys returns the distinct codecs that number keys, with or without their labels.
func (c *codecs) ofKeys() []*keys.Codec {
	return slices.Compact([]*keys.Codec{c.tableKey, c.unlabelledKey})
}

// allowOverflow lets keys that do not fit in memory go to disk, if the estimator only adds up what it sees of each.
func (c *codecs) allowOverflow(ws *workspace, p *plan) {
	if p.header.Kind != sink.Values || !estimate.OnlyAdds(p.settings()) {
		return
	}
	for _, codec := range c.ofKeys() {
		if !codec.Overflows() { // as it does in a second pass
			file := &spill.File{Dir: ws.spillDir}
			ws.onClose(file.Close)
			codec.Overflow(ws.budget.overflow, file)
		}
	}
}

// err returns a failure of the disk that keys have overflowed to.
func (c *codecs) err() error { return errors.Join(c.tableKey.Err(), c.unlabelledKey.Err()) }

// checkKeyMemory refuses more distinct values than there is memory for, in the codecs that cannot overflow.
func checkKeyMemory(p *pass) error {
	var count, size int64
	for _, codec := range append(p.codecs.ofKeys(), p.codecs.extra...) {
		if !codec.Overflows() {
			values, bytes := codec.Load()
			count, size = count+values, size+bytes
		}
	}
	if size <= p.ws.budget.keys {
		return p.codecs.err()
	}
	return fault.Usage("there are over %s of text, lists or several parts, and this job must keep them in a quarter of the %s of memory; use fewer, or raise --memory",
		Count(count, "distinct value"), humanize.IBytes(uint64(p.ws.budget.memory)))
}
