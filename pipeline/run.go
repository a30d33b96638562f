package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// Run computes the table of a log, and writes it to opts.Output if that is set.
func Run(ctx context.Context, opts Options) (*Result, error) {
	mode := episode.Finish
	if opts.Partial || opts.Shard.Count > 0 {
		mode = episode.Partial
	}
	j, ctx, err := newJob(ctx, opts, mode)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if err := cmp.Or(
		rule(mode == episode.Partial && (opts.NoAnnex || opts.Output == ""), "a partial result is only good for merging, so it needs --output and its annex"),
		rule(opts.Shard.Count > 0 && opts.Records != nil, "Records cannot be sharded; use Partial"),
		rule(opts.CarryAll && mode == episode.Finish, "--carry-all needs --partial or --shard"),
	); err != nil {
		return nil, err
	}
	if err := j.prepareLog(ctx); err != nil {
		return nil, err
	}
	return j.finish(ctx)
}

// prepareLog sets up a job whose only input is a log.
func (j *job) prepareLog(ctx context.Context) error {
	if err := settle(&j.header.Settings, j.mode); err != nil {
		return err
	}
	if err := j.createOutputs(ctx); err != nil {
		return err
	}
	if err := j.findLog(ctx); err != nil {
		return err
	}
	if err := j.bind(ctx); err != nil {
		return err
	}
	return j.numberSources()
}

func (j *job) findLog(ctx context.Context) (err error) {
	if j.opts.Records != nil {
		j.log, err = reader.FromRecords(j.opts.Records, j.budget.stored/2)
		return err
	}
	if j.listing, err = reader.List(ctx, j.store, j.opts.Inputs, j.outputURLs()); err != nil {
		return err
	}
	if err = j.listing.Select(ctx, j.store, j.opts.Where); err != nil {
		return err
	}
	if j.opts.Shard.Count > 0 {
		err = j.openShard(ctx)
	} else {
		err = j.openLog(ctx, j.listing.Entries)
	}
	if err == nil && len(j.log.Objects) == 0 {
		return j.listing.Empty(j.opts.Inputs)
	}
	return err
}

// openShard lays the listed files end to end, cuts their bytes into equal
// parts, and takes the row groups whose middle lies in its part. So it needs
// the footers of its own files only, and shards agree without talking. Those of
// the first and the last file tell it of columns that have come, gone or moved.
func (j *job) openShard(ctx context.Context) error {
	shard, entries := j.opts.Shard, j.listing.Entries
	var total int64
	var described []byte
	starts := make(map[string]int64, len(entries))
	for _, e := range entries {
		starts[e.URL], total = total, total+e.Size
		described = fmt.Appendf(described, "%q %d %q\n", e.Name, e.Size, e.Version)
	}
	j.header.Shares = []sink.Share{{Kind: sink.Shards, Of: sink.Checksum(described), Count: shard.Count, Have: []int{shard.Index}}}
	cut := func(i int) int64 {
		high, low := bits.Mul64(uint64(total), uint64(i))
		at, _ := bits.Div64(high, low, uint64(shard.Count))
		return int64(at)
	}
	from, to := cut(shard.Index), cut(shard.Index+1)
	own := slices.DeleteFunc(slices.Clone(entries), func(e reader.Entry) bool {
		return (starts[e.URL] >= to || starts[e.URL]+e.Size <= from) && e.URL != entries[0].URL && e.URL != entries[len(entries)-1].URL
	})
	err := j.openLog(ctx, own)
	// A shard without rows still needs a schema, for its result to merge with the others.
	for i := 0; err == nil && len(j.log.Objects) == 0 && i < len(entries); i++ {
		err = j.openLog(ctx, entries[i:i+1])
	}
	if err != nil {
		return err
	}
	for _, o := range j.log.Objects {
		o.Within(from-starts[o.URL], to-starts[o.URL])
	}
	return nil
}
