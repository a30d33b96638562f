package pipeline

import (
	"context"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/ledger"
	"github.com/mcbatch/mcbatch/internal/spec"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Run computes the table of a log, and writes it to opts.Output if that is set.
func Run(ctx context.Context, opts Options) (*Result, error) {
	return readLog(ctx, spec.Run, opts, run)
}

func run(ctx context.Context, ws *workspace, opts Options) (*Result, error) {
	p, err := planLog(ctx, ws, sink.Values, &opts)
	if err != nil {
		return nil, err
	}
	return compute(ctx, ws, p)
}

// planLog plans a job whose only input is a log. With an error, it still returns the plan so far.
func planLog(ctx context.Context, ws *workspace, kind string, opts *Options) (*plan, error) {
	mode := episode.Finish
	if opts.forMerging() {
		mode = episode.Partial
	}
	p := newPlan(kind, mode, opts)
	if err := p.settings().Resolve(mode); err != nil {
		return p, err
	}
	if err := p.createOutputs(ctx, ws, opts); err != nil {
		return p, err
	}
	if err := p.findLog(ctx, ws, opts); err != nil {
		return p, err
	}
	if err := p.bind(ctx, ws); err != nil {
		return p, err
	}
	return p, p.numberFiles()
}

func (p *plan) findLog(ctx context.Context, ws *workspace, opts *Options) (err error) {
	if opts.Records != nil {
		p.log, err = reader.FromRecords(opts.Records, ws.budget.stored/2)
		ws.onClose(p.log.Close)
		return err
	}
	p.listing, err = reader.ListAt(ctx, ws.store, opts.Inputs, p.outputURLs(), opts.Snapshot)
	if err != nil {
		return err
	}
	noteSnapshots(ws, p.listing)
	if err := p.listing.Select(ctx, ws.store, opts.Where); err != nil {
		return err
	}
	if opts.Shard.Count > 0 {
		err = p.openShard(ctx, ws, opts.Shard)
	} else {
		p.log, err = p.openLog(ctx, ws, p.listing.Entries)
	}
	if err == nil && len(p.log.Objects) == 0 {
		return p.listing.Empty(opts.Inputs)
	}
	return err
}

func (p *plan) openShard(ctx context.Context, ws *workspace, shard Shard) (err error) {
	entries := p.listing.Entries
	own := ledger.CutShard(entries, shard.Index, shard.Count)
	p.header.ShardSets = []sink.ShardSet{own.Set}
	p.log, err = p.openLog(ctx, ws, own.Entries)
	// A shard without rows still needs a schema, for its result to merge with the others.
	for i := 0; err == nil && len(p.log.Objects) == 0 && i < len(entries); i++ {
		p.log, err = p.openLog(ctx, ws, entries[i:i+1])
	}
	if err != nil {
		return err
	}
	own.Narrow(p.log)
	return nil
}
