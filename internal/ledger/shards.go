package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/reader"
	"github.com/mcbatch/mcbatch/sink"
)

// SameMerge reports whether two results are one, or are stages of one merge, and so have been checked against each other.
func (p *Prior) SameMerge(other *Prior) bool {
	return p == other || slices.ContainsFunc(p.Header.ShardSets, func(mine sink.ShardSet) bool {
		return mine.Kind == sink.Stages && slices.ContainsFunc(other.Header.ShardSets, func(theirs sink.ShardSet) bool { return theirs.Of == mine.Of })
	})
}

// JoinShards returns the sets of shards or stages that a merge of the priors leaves incomplete.
// Each must be there at most once and, unless the merge is partial, all must be there.
func JoinShards(priors []*Prior, partial bool) (sets []sink.ShardSet, err error) {
	type divided struct {
		kind, of string
		count    int
	}
	var jobs []divided
	holders := map[divided]map[int]*Prior{}
	for _, p := range priors {
		for _, set := range p.Header.ShardSets {
			d := divided{set.Kind, set.Of, set.Count}
			if holders[d] == nil {
				jobs, holders[d] = append(jobs, d), map[int]*Prior{}
			}
			for _, i := range set.Have {
				if other := holders[d][i]; other != nil {
					return nil, fault.Data("%s and %s both hold %s %d/%d; leave one of them out", other.Location, p.Location, d.kind, i, d.count)
				}
				holders[d][i] = p
			}
		}
	}
	// A missing stage also takes shards with it, so it is the one to name.
	slices.SortStableFunc(jobs, func(a, b divided) int { return cmp.Compare(b.kind, a.kind) })
	var incomplete []divided
	for _, d := range jobs {
		set := sink.ShardSet{Kind: d.kind, Of: d.of, Count: d.count}
		for _, i := range slices.Sorted(maps.Keys(holders[d])) {
			if holders[d][i].Taken {
				set.Have = append(set.Have, i)
			}
		}
		if len(set.Have) > 0 && len(set.Have) < d.count {
			sets = append(sets, set)
		}
		if len(holders[d]) < d.count {
			incomplete = append(incomplete, d)
		}
	}
	if len(incomplete) == 0 || partial {
		return sets, nil
	}
	d := incomplete[0]
	holder := func(d divided) string { return holders[d][slices.Min(slices.Collect(maps.Keys(holders[d])))].Location }
	if len(incomplete) > 1 && incomplete[1].kind == d.kind {
		return nil, fault.Data("%s and %s are %ss that saw different listings of their input, or differ in number; run all %[3]ss again over input that does not change, or with one --snapshot of a table", holder(d), holder(incomplete[1]), d.kind)
	}
	missing := 0
	for holders[d][missing] != nil {
		missing++
	}
	return nil, fault.Data("%s %d/%d is missing: only %d of the %[1]ss that go with %[5]s are here; run the rest, remove it if it is left from another job, or merge with --partial",
		d.kind, missing, d.count, len(holders[d]), holder(d))
}

// ByteRange is one shard's part of a listing, whose files are laid end to end and cut into equal parts.
// A shard reads the row groups whose middle lies in its part. So it needs only the footers of its own files, and shards agree without talking.
type ByteRange struct {
	// Set names the shard, and the listing on which all shards must agree.
	Set sink.ShardSet
	// Entries holds the shard's files, and the first and the last of all, which show columns that have come, gone or moved.
	Entries []reader.Entry

	from, to int64
	starts   map[string]int64
}

// CutShard returns shard index of count.
func CutShard(entries []reader.Entry, index, count int) *ByteRange {
	r := &ByteRange{starts: make(map[string]int64, len(entries))}
	var total int64
	var described []byte
	for _, e := range entries {
		r.starts[e.URL] = total
		total += e.Size
		described = fmt.Appendf(described, "%q %d %q\n", e.Name, e.Size, e.Version)
	}
	border := func(i int) int64 {
		high, low := bits.Mul64(uint64(total), uint64(i))
		at, _ := bits.Div64(high, low, uint64(count))
		return int64(at)
	}
	r.from, r.to = border(index), border(index+1)
	r.Set = sink.ShardSet{Kind: sink.Shards, Of: sink.Checksum(described), Count: count, Have: []int{index}}
	for i, e := range entries {
		if start := r.starts[e.URL]; i == 0 || i == len(entries)-1 || start < r.to && start+e.Size > r.from {
			r.Entries = append(r.Entries, e)
		}
	}
	return r
}

// Narrow leaves each object of a log only the row groups of the shard.
func (r *ByteRange) Narrow(log *reader.Log) {
	for _, o := range log.Objects {
		o.Within(r.from-r.starts[o.URL], r.to-r.starts[o.URL])
	}
}
