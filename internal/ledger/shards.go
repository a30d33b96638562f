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

// dividedJob is a job that was divided into shards or stages, and the result that holds each of those.
type dividedJob struct {
	kind, of string
	count    int
	holders  map[int]*Prior
}

// firstHolder names the job in messages.
func (j *dividedJob) firstHolder() string {
	return j.holders[slices.Min(slices.Collect(maps.Keys(j.holders)))].Location
}

// JoinShards returns the sets of shards or stages that a merge of the priors leaves incomplete.
// Each must be there at most once and, unless the merge is partial, all must be there.
func JoinShards(priors []*Prior, partial bool) (sets []sink.ShardSet, err error) {
	jobs, err := dividedJobs(priors)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		set := sink.ShardSet{Kind: j.kind, Of: j.of, Count: j.count}
		for _, i := range slices.Sorted(maps.Keys(j.holders)) {
			if j.holders[i].Taken {
				set.Have = append(set.Have, i)
			}
		}
		if len(set.Have) > 0 && len(set.Have) < j.count {
			sets = append(sets, set)
		}
	}
	incomplete := slices.DeleteFunc(jobs, func(j *dividedJob) bool { return len(j.holders) >= j.count })
	if len(incomplete) > 0 && !partial {
		return nil, missingShard(incomplete)
	}
	return sets, nil
}

func dividedJobs(priors []*Prior) (jobs []*dividedJob, err error) {
	for _, p := range priors {
		for _, set := range p.Header.ShardSets {
			at := slices.IndexFunc(jobs, func(j *dividedJob) bool { return j.kind == set.Kind && j.of == set.Of && j.count == set.Count })
			if at < 0 {
				at = len(jobs)
				jobs = append(jobs, &dividedJob{set.Kind, set.Of, set.Count, map[int]*Prior{}})
			}
			holders := jobs[at].holders
			for _, i := range set.Have {
				if holders[i] != nil {
					return nil, fault.Data("%s and %s both hold %s %d/%d; leave one of them out", holders[i].Location, p.Location, set.Kind, i, set.Count)
				}
				holders[i] = p
			}
		}
	}
	// A missing stage also takes shards with it, so it is the one to name.
	slices.SortStableFunc(jobs, func(a, b *dividedJob) int { return cmp.Compare(b.kind, a.kind) })
	return jobs, nil
}

func missingShard(incomplete []*dividedJob) error {
	j := incomplete[0]
	if len(incomplete) > 1 && incomplete[1].kind == j.kind {
		return fault.Data("%s and %s are %ss that saw different listings of their input, or differ in number; run all %[3]ss again over input that does not change, or with one --snapshot of a table",
			j.firstHolder(), incomplete[1].firstHolder(), j.kind)
	}
	missing := 0
	for j.holders[missing] != nil {
		missing++
	}
	return fault.Data("%s %d/%d is missing: only %d of the %[1]ss that go with %[5]s are here; run the rest, remove it if it is left from another job, or merge with --partial",
		j.kind, missing, j.count, len(j.holders), j.firstHolder())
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
	r.from = border(index)
	r.to = border(index + 1)
	r.Set = sink.ShardSet{Kind: sink.Shards, Of: sink.Checksum(described), Count: count, Have: []int{index}}
	for i, e := range entries {
		start := r.starts[e.URL]
		if i == 0 || i == len(entries)-1 || start < r.to && start+e.Size > r.from {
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
