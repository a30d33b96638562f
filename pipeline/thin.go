package pipeline

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/sink"
)

// countLoneKeys has every scan of a table of values count the rows that rest on one episode.
func countLoneKeys(table *sink.Table, count *int64) {
	if table.Header.Kind != sink.Values {
		return
	}
	scan := table.Scan
	table.Scan = func(ctx context.Context, use func([]*column.Vector) error) error {
		*count = 0
		return scan(ctx, func(columns []*column.Vector) error {
			for _, episodes := range columns[len(table.Header.Key)+sink.EpisodeCount].Words {
				*count += int64(column.Bit(episodes == 1))
			}
			return use(columns)
		})
	}
}

// noteThinEvidence says when most keys rest on one episode. That is no news of a shard, or of a log of a few rows.
func noteThinEvidence(p *pass) {
	h := &p.header
	if h.Summary.Rows.Counted < 100 || 2*p.loneKeys <= h.Summary.Keys || h.Partial && h.Nightly == nil {
		return
	}
	p.ws.note("%s of %s rest on one episode, so their values are mostly noise; %s, or fit values that generalise, with --features",
		humanize.Comma(p.loneKeys), Count(h.Summary.Keys, "key"), coarserState(p.plan.layout))
}
